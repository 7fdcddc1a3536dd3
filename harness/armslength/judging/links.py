"""Which file an address in an output leads to, and which files an output needs."""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from armslength import trees
from armslength.sandbox.layout import WORKSPACE
from armslength.trees import Entry, Tree

MAX_LINKS_IN_A_ROW = 20
MAX_SEARCHED_BYTES = 4 << 20
PAGES = (".html", ".htm", ".svg", ".md")
LOADS_OTHERS = (*PAGES, ".css", ".js", ".mjs", ".json")
# Any other file that a page names is only mentioned, and need not be sent to a judge.
LOADABLE = re.compile(
    r"\.(html?|css|m?js|json|wasm|xml|csv|tsv|txt|md|pdf|svg|a?png|jpe?g|gif|webp|avif|bmp|ico"
    r"|woff2?|[ot]tf|mp[34]|web[am]|wav|ogg|vtt|gl(b|tf)|(geo|topo)json)$",
    re.IGNORECASE,
)
MARKDOWN_IMAGE = re.compile(r"!\[[^\]\n]*\]\(<?([^)>\n]*)")
QUOTED = re.compile(r"""(?<=["'`(])[^"'`()<>\n?#]{1,300}""")
UNQUOTED = re.compile(r"[\w@%+~./-]+")
# Web frameworks serve these at the root of a site.
PUBLIC_FOLDERS = ("public", "static")


def candidate_paths(address: str, source: str) -> Iterator[str]:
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
        link = _first_link(tree, path)
        if link is None:
            entry = tree.get(path)
            return entry if entry and entry.kind == "file" else None
        target = posixpath.join(posixpath.dirname(link), os.fsdecode(tree[link].read()))
        path = posixpath.normpath(target + path.removeprefix(link))
        path = path.removeprefix(f"{WORKSPACE}/")
    return None


def _first_link(tree: Tree, path: str) -> str | None:
    """The first symbolic link on the way to this path."""
    for step in (*trees.parents(path), path):
        if step in tree and tree[step].kind == "link":
            return step
    return None


def linked_files(answer: str, files: Tree, workspace: Tree) -> dict[str, Entry]:
    """The other files of the workspace that the pages among `files` load, directly or not."""
    loaded = {path: entry for path, entry in files.items() if path.lower().endswith(PAGES)}
    pending = [("answer.md", Entry.of(answer.encode(errors="replace"))), *loaded.items()]
    while pending:
        source, entry = pending.pop()
        for address in _addresses(source, entry):
            for path in candidate_paths(address, source):
                found = follow_links(workspace, path)
                if not found:
                    continue
                if path not in loaded:
                    loaded[path] = found
                    pending.append((path, found))
                break
    return {path: loaded[path] for path in sorted(loaded.keys() - files.keys())}


def _addresses(path: str, entry: Entry) -> set[str]:
    """Whatever in the file looks like the name of one that it loads."""
    if not path.lower().endswith(LOADS_OTHERS) or entry.size > MAX_SEARCHED_BYTES:
        return set()
    text = entry.read().decode(errors="replace")
    if path.lower().endswith(".md"):
        text = " ".join(f"({address})" for address in MARKDOWN_IMAGE.findall(text))
    words = {*QUOTED.findall(text), *UNQUOTED.findall(text)}
    loadable = {unquote(word) for word in words if LOADABLE.search(word)}
    return {address for address in loadable if not address.endswith("SKILL.md")}
