"""gitignore patterns that remember their answers: a large project's paths come up many times."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    return _matcher(tuple(patterns))


@lru_cache(maxsize=16)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return lru_cache(maxsize=100_000)(GitIgnoreSpec.from_lines(patterns).match_file)
