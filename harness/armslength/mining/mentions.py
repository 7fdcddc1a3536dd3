"""Signs in the text of code, beside a file's name, of whether the file is a test or source."""

import posixpath
import re
from collections.abc import Iterable

from armslength.languages.names import STRING

DEFINES_TEST = re.compile(
    r"(?m)^\s*((async +)?def +test|class +\w*Test|(describe|it|test)[.(]|func +Test)"
)
CHECKS_SOMETHING = re.compile(r"assert|pytest|unittest|expect|should|\btesting\b|node:test")
IMPORT = re.compile(
    r"(?m)^[ \t]*from [\w. ]+ import +\([^)]*|^[ \t]*(?:from|import) .*"
    r"|\b(?:from |require\(|import\()[\"'].*"
)


def holds_tests(text: str) -> bool:
    return bool(DEFINES_TEST.search(text) and CHECKS_SOMETHING.search(text))


class Mentions:
    """What some code imports, and the names of files and folders in its strings."""

    def __init__(self, texts: Iterable[str]) -> None:
        imports: list[str] = []
        self._names: set[str] = set()
        for text in texts:
            imports += IMPORT.findall(text)
            for _, string in STRING.findall(text):
                self._add_names(string)
        self._imports = "\n".join(imports)

    def _add_names(self, string: str) -> None:
        for part in re.split(r"[/\\]", string):
            self._names.add(part)
            # A command line may hold a file's name among other words.
            self._names.update(word for word in part.split() if "." in word)

    def imports(self, path: str) -> bool:
        module = posixpath.splitext(posixpath.basename(path))[0]
        return bool(re.search(rf"(?<![\w-]){re.escape(module)}(?![\w-])", self._imports))

    def exactness(self, path: str) -> int:
        """How exactly the strings name this file: from 0, not at all, to 3, with its folder."""
        folder, name = posixpath.split(path)
        exactness = 0
        if name in self._names:
            exactness = 2
        elif posixpath.splitext(name)[0] in self._names:
            exactness = 1
        if folder and posixpath.basename(folder) in self._names:
            exactness += 1
        return exactness
