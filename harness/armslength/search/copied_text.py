"""Finding the words of a task, its solution or its tests in other files, however laid out."""

import re
from collections.abc import Iterable, Sequence

from armslength.study.model import Task, TreeStore
from armslength.text_search import text_of
from armslength.trees import Tree

COPIED_WORDS = 12  # this many in a row are a copy
FEWEST_WORDS = 5  # so is a shorter prompt of at least this many, if it is there whole
Phrase = tuple[str, ...]


def find_copy(files: Tree, tasks: Iterable[Task], store: TreeStore, allowed: Tree) -> str | None:
    """The path of the first file that copies from one of the tasks, and not from `allowed`."""
    words_by_path = {path: _words(text_of(entry)) for path, entry in files.items()}
    phrases_by_path = {path: _phrases(words) for path, words in words_by_path.items()}
    allowed_phrases = _phrases_in(allowed)
    for task in tasks:
        prompt = _words(task.issue)
        private = _phrases(prompt) | _phrases_in(store[task.solution], store[task.oracle])
        private -= allowed_phrases
        for path, phrases in phrases_by_path.items():
            shared = phrases & private
            if shared:
                # The fixture is no secret, but the prompt is, even where the fixture has it too.
                public = _phrases_in(store[task.base]) - _phrases(prompt)
                if shared - public:
                    return path
            if _has_short_prompt(words_by_path[path], prompt):
                return path
    return None


def _has_short_prompt(words: Sequence[str], prompt: Sequence[str]) -> bool:
    if not FEWEST_WORDS <= len(prompt) < COPIED_WORDS:
        return False
    return tuple(prompt) in _phrases(words, len(prompt))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _phrases(words: Sequence[str], length: int = COPIED_WORDS) -> set[Phrase]:
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


def _phrases_in(*places: Tree) -> set[Phrase]:
    phrases: set[Phrase] = set()
    for tree in places:
        for entry in tree.values():
            phrases |= _phrases(_words(text_of(entry)))
    return phrases
