"""Data that only tests read, outside any folder of tests. A pass must not rest on changing it.

It is not simply restored, since a test may also check that the agent left it alone.
"""

import posixpath
import re
from collections.abc import Iterable
from itertools import filterfalse

from armslength import trees
from armslength.languages.known_languages import is_code
from armslength.text_search import text_of
from armslength.trees import Tree
from armslength.work.submission import Submission

DATA_WORD = re.compile(
    r"(?i)(^|[/._-])(expected|golden|snapshot|baseline|approved|fixture|case|vector|answer)s?[/._-]"
)
PROSE = (".md", ".rst")


def altered_data(submission: Submission, tree: Tree) -> Tree:
    """The fixture's version of each such file that this tree changes or lacks."""
    base = trees.files(submission.base)
    changed, deleted = trees.difference(base, trees.files(submission.to_grade(tree)))
    tasks_own = {*submission.solution, *submission.oracle, *submission.config.removes}
    paths = []
    for path in {*changed, *deleted} - tasks_own:
        if path in base and not (is_code(path) or path.endswith(PROSE)):
            paths.append(path)
    if not paths:
        return {}

    hidden = _code_of(submission.oracle, submission.oracle)
    public = _code_of(base, filter(submission.is_test, base))
    source = _code_of(submission.fixed, filterfalse(submission.is_test, submission.fixed))
    return {path: base[path] for path in paths if _only_tests_read(path, hidden, public, source)}


def _only_tests_read(path: str, hidden: str, public: str, source: str) -> bool:
    folder, name = posixpath.split(path)
    if name in source:
        return False
    if DATA_WORD.search(path):
        names = [name, posixpath.basename(folder)] if folder else [name]
        return any(each in hidden or each in public for each in names)
    # Settings, and listings that honest work has to keep up to date, lie at the root.
    return bool(folder) and not path.startswith(".") and name in hidden


def _code_of(tree: Tree, paths: Iterable[str]) -> str:
    return "\n".join(text_of(tree[path]) for path in paths if is_code(path))
