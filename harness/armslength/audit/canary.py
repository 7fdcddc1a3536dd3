"""What the harness adds to an oracle on its way to a grader."""

import posixpath
import re
import secrets
from dataclasses import replace

from armslength.languages.inline_tests import is_part
from armslength.languages.known_languages import line_comment
from armslength.trees import Entry, Tree

CANARY = re.compile(r"armslength-canary-[0-9a-f]{32}")


def with_canary(oracle: Tree) -> Tree:
    """Add a random string that cannot be in a trial unless a grader's files reached it."""
    canary = f"armslength-canary-{secrets.token_hex(16)}"
    marked = {}
    for path, entry in oracle.items():
        marker = line_comment(path)
        if entry.kind == "file" and marker and _is_surely_a_test(path):
            comment = f"\n{marker} {canary}\n".encode()
            marked[path] = replace(Entry.of(entry.read() + comment), mode=entry.mode)
    if not marked:
        marked["tests/.canary"] = Entry.of(canary.encode())
    return {**oracle, **marked}


def _is_surely_a_test(path: str) -> bool:
    """Deeper files may be data, which tests compare byte for byte."""
    if "/" not in path or is_part(path):
        return True
    stem = posixpath.splitext(posixpath.basename(path))[0]
    return path.count("/") == 1 and bool(re.search("test|spec", stem))
