"""Which lines of a layer name a commit's code, and whether they were written after it."""

import posixpath
import re
from collections import defaultdict

from armslength.mining.candidate import Candidate
from armslength.mining.hindsight import DEFINITION, SEVERAL_WORDS
from armslength.mining.history import History
from armslength.study.model import Study
from armslength.text_search import lines_of, text_of

NAME_OR_PATH = re.compile(r"[\w.-]+(?:/[\w.-]+)*")


class LayerLines:
    """The lines of all arms' files. A file is blamed only once a commit's code is named in it."""

    def __init__(self, history: History, study: Study) -> None:
        self._history = history
        self._lines: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by what they name
        self._times: dict[str, dict[str, int]] = {}  # by file, and then by line
        for arm in study.arms.values():
            for path, entry in study.trees[arm.files].items():
                for line in lines_of(text_of(entry)):
                    for name in _names_in(line):
                        self._lines[name].add((path, line))

    def speaks_later_of(self, candidate: Candidate) -> bool:
        """Such a line may have been written with the commit's change in mind."""
        committed = candidate.change.commit.committed_date
        for name in _names_of(candidate):
            for path, line in self._lines.get(name, ()):
                if path not in self._times:
                    self._times[path] = self._history.line_times(path)
                written = self._times[path].get(line)
                if written is None or written > committed:  # None: it is not committed yet
                    return True
        return False


def _names_in(line: str) -> set[str]:
    names = set(re.findall(r"\w+", line))
    for word in NAME_OR_PATH.findall(line):
        names.add(word.removeprefix("./").rstrip("."))
    return names


def _names_of(candidate: Candidate) -> set[str]:
    """Its source files, by any end of their paths, and the definitions that it adds or edits."""
    sources = candidate.roles.sources
    names: set[str] = set()
    for path in sources:
        parts = path.split("/")
        names.update(posixpath.join(*parts[start:]) for start in range(len(parts)))
    for line in candidate.change.added_lines(sources):
        defined = ["".join(groups) for groups in DEFINITION.findall(line)]
        names.update(filter(SEVERAL_WORDS.search, defined))
    return names
