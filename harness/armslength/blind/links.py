"""Which file an address in an output leads to, and which files an output needs."""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from armslength import trees
from armslength.sandbox.base import WORKSPACE
from armslength.trees import Entry, Tree

MAX_LINKS_IN_A_ROW = 20
MAX_SEARCHED_BYTES = 4 << 20
# The kinds of file that load others when they are shown.
LINKING = (".html", ".htm", ".css", ".js", ".mjs", ".md", ".svg", ".json", ".webmanifest")
QUOTED = re.compile(r"""(?<=["'`(])[^"'`()<>\n?#]{1,300}""")
UNQUOTED = re.compile(r"[\w@%+~./-]+")
# Web frameworks serve these at the root of a site.
PUBLIC_FOLDERS = ("public", "static")


def candidates(address: str, source: str) -> Iterator[str]:
    """The paths that `address` can mean in the file `source`, the likeliest first."""
    if not address.startswith("/"):
        yield posixpath.normpath(posixpath.join(posixpath.dirname(source), address))
        return
    path = address.lstrip("/")
    yield path
    if address.startswith(f"{WORKSPACE}/"):
        yield address.removeprefix(f"{WORKSPACE}/")
    # The root of a site can be any folder above its page.
    for root in (*reversed(trees.parents(source)), ""):
        yield posixpath.join(root, path)
        for public in PUBLIC_FOLDERS:
            yield posixpath.join(root, public, path)


def follow_links(tree: Tree, path: str) -> Entry | None:
    """The regular file at this path. Symbolic links are followed within the tree only."""
    for _ in range(MAX_LINKS_IN_A_ROW):
        steps = (*trees.parents(path), path)
        link = next((step for step in steps if step in tree and tree[step].kind == "link"), None)
        if link is None:
            entry = tree.get(path)
            return entry if entry and entry.kind == "file" else None
        target = posixpath.join(posixpath.dirname(link), os.fsdecode(tree[link].read()))
        path = posixpath.normpath(target + path.removeprefix(link)).removeprefix(f"{WORKSPACE}/")
    return None


def linked_files(answer: str, files: Tree, workspace: Tree) -> dict[str, Entry]:
    """The other files of the workspace that `files` load, directly or through one another."""
    linked: dict[str, Entry] = {}
    images = " ".join(re.findall(r"!\[[^\]\n]*\](\([^)\n]*\))", answer))
    pending = [("answer.md", Entry.of(images.encode(errors="replace"))), *files.items()]
    while pending:
        source, entry = pending.pop()
        for address in _addresses(source, entry):
            for path in candidates(address, source):
                if found := follow_links(workspace, path):
                    if path not in files and path not in linked:
                        linked[path] = found
                        pending.append((path, found))
                    break
    return dict(sorted(linked.items()))


def _addresses(path: str, entry: Entry) -> set[str]:
    """Whatever in the file looks like the name of another, other than a skill's instructions."""
    if not path.lower().endswith(LINKING) or entry.size > MAX_SEARCHED_BYTES:
        return set()
    text = entry.read().decode(errors="replace")
    words = {*QUOTED.findall(text), *UNQUOTED.findall(text)}
    return {unquote(word) for word in words if "." in word and not word.endswith("SKILL.md")}
