"""A user's regular expression, on text that an agent wrote."""

import time

from armslength.rules.findings import Undecidable, quoted

MAX_SECONDS = 5


class TimedExpression:
    """All its searches share a time limit, so that no line can hang a run."""

    def __init__(self, expression: str) -> None:
        import regex  # late: most commands need none

        self._compiled = regex.compile(expression)
        self._seconds_left: float = MAX_SECONDS

    def is_in(self, text: str) -> bool:
        started = time.thread_time()
        try:
            # To the library, a timeout below 0 is none.
            return bool(self._compiled.search(text, timeout=max(self._seconds_left, 0)))
        except (TimeoutError, MemoryError):
            expression = quoted(self._compiled.pattern)
            raise Undecidable(f"Searching for {expression} took too long. Simplify it.") from None
        finally:
            self._seconds_left -= time.thread_time() - started
