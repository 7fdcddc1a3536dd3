"""The bound on reading one script, which may loop, call itself or double a variable."""

MAX_WORK = 2_000_000  # in characters that are parsed or expanded
WORD_COST = 100
MAX_DEPTH = 40


class WorkLimit:
    """Counts work and not time, so a script is read alike each time. `with` goes one level in."""

    def __init__(self) -> None:
        self._work = 0
        self._depth = 0
        self.was_reached = False

    def allows_more(self) -> bool:
        allows = self._work <= MAX_WORK and self._depth <= MAX_DEPTH
        self.was_reached |= not allows
        return allows

    def spend(self, work: int) -> None:
        self._work += work

    def __enter__(self) -> None:
        self._work += 10
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
