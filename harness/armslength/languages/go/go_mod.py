"""Reading go.mod and go.work."""

import posixpath
import re

from armslength.languages.go.sandboxed.run_go_tests import is_ignored
from armslength.text_search import squeeze, text_of
from armslength.trees import Tree

Version = tuple[int, ...]


def directives(text: str) -> list[tuple[str, str]]:
    """Each as its verb and the rest, whether or not it stands in a block."""
    found = []
    block = ""
    for line in text.splitlines():
        code = squeeze(re.sub(r"(^|\s)//.*", "", line)).replace('"', "")
        if code.endswith("("):
            block = code.removesuffix("(").strip()
        elif code == ")":
            block = ""
        elif code:
            verb, _, rest = f"{block} {code}".strip().partition(" ")
            found.append((verb, rest))
    return found


def values_of(verb: str, tree: Tree, path: str) -> list[str]:
    text = text_of(tree[path]) if path in tree else ""
    return [rest for each, rest in directives(text) if each == verb]


def version_in(text: str) -> Version:
    """As (1, 24, 3). A release candidate counts as 1.24, which Go too puts before 1.24.0."""
    found = re.search(r"\d+(\.\d+){1,2}", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def go_needed(files: Tree) -> Version:
    lines = [*values_of("go", files, "go.mod"), *values_of("go", files, "go.work")]
    return max(map(version_in, lines), default=())


def module_folders(tree: Tree) -> list[str]:
    """The outermost first."""
    paths = [path for path in tree if posixpath.basename(path) == "go.mod" and not is_ignored(path)]
    return sorted(map(posixpath.dirname, paths), key=lambda path: (path.count("/"), path))


def module_paths(tree: Tree) -> set[str]:
    """What the repository's modules are imported as."""
    paths = set()
    for folder in module_folders(tree):
        paths.update(values_of("module", tree, posixpath.join(folder, "go.mod")))
    return paths


def workspace_members(files: Tree) -> list[str]:
    """The folders that go.work uses, from its own."""
    return [posixpath.normpath(folder) for folder in values_of("use", files, "go.work")]
