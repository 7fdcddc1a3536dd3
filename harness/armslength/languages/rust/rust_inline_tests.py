"""A Rust file's test part: its `#[cfg(test)]` items and its `#[test]` functions.

A field, a statement or a trait's method under `#[cfg(test)]` cannot stand alone, and is source.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from armslength.languages.inline_tests import InlineTests
from armslength.languages.rust.rust_imports import with_imports_in_tests
from armslength.languages.rust.rust_items import RustItem, RustOutline, Scope, outline_of
from armslength.trees import Tree

ASKS_IF_TESTED = re.compile(rb"\bcfg(_attr|!)?\s*\([^\]\n]*\btest\b")

Edit = tuple[int, int, bytes]  # from where to where, and what is put there


class RustInlineTests(InlineTests):
    """A test part keeps the modules and `impl` blocks around its items, so it is Rust itself."""

    suffixes = (".rs",)

    def tests_in(self, code: bytes) -> bytes:
        if b"test" not in code:
            return b""
        outline = outline_of(code)
        if outline.is_all_tests:
            return code
        pieces = []
        for scope, items in groupby(outline.for_tests, key=lambda item: item.scope):
            pieces.append(_inside(scope, _text_of(list(items), code)) + b"\n")
        return b"\n".join(pieces)

    def hidden_tests_in(self, code: bytes) -> bytes:
        return self.tests_in(with_imports_in_tests(code))

    def with_tests(self, code: bytes, tests: bytes) -> bytes:
        if self.tests_in(code) == tests:
            return code
        own = outline_of(code)
        given = outline_of(tests)
        if own.is_all_tests or given.is_all_tests:
            return tests
        waiting = _by_name(given.for_tests, own)
        needs_helpers = _needs_helpers(code, own)

        edits: list[Edit] = []
        replaced = set()
        for item in own.for_tests:
            key = item.scope, item.name
            if key in waiting:
                edits.append((item.start, item.end, _text_of(waiting.pop(key), tests)))
                replaced.add(key)
            elif item.role == "test" or key in replaced or not needs_helpers:
                edits.append(_removal(item, code))
        for items in waiting.values():
            edits += _addition(items, tests, own)
        edits.append((len(code), len(code), _last_comment(tests)))
        return _edited(code, edits)

    def other_names(self, path: str) -> list[str]:
        if not path.endswith(".rs"):
            return []
        if path.endswith("/mod.rs"):
            return [path.removesuffix("/mod.rs") + ".rs"]
        return [path.removesuffix(".rs") + "/mod.rs"]

    def is_only_for_tests(self, path: str, project: Tree) -> bool:
        if not self.can_split(path, project.get(path)):
            return False
        code = project[path].read()
        if b"#![cfg(" in code and outline_of(code).is_all_tests:
            return True
        module = path.removesuffix(".rs").removesuffix("/mod")
        while module:
            folder, name = posixpath.split(module)
            parents = [posixpath.join(folder, root) for root in ("mod.rs", "lib.rs", "main.rs")]
            for parent in (f"{folder}.rs", *parents):
                if self._declares_for_tests(parent, name, project):
                    return True
            module = folder
        return False

    def _declares_for_tests(self, parent: str, name: str, project: Tree) -> bool:
        if not self.can_split(parent, project.get(parent)):
            return False
        code = project[parent].read()
        declaration = f"mod {name};".encode(errors="replace")
        return code.count(declaration) == 1 and declaration in self.tests_in(code)


def _by_name(
    given: Sequence[RustItem], own: RustOutline
) -> dict[tuple[Scope, bytes], list[RustItem]]:
    """Without the helpers that the source now has for itself, which would clash."""
    always_there = set()
    for item in own.items:
        has_condition = any(each.startswith(b"#[cfg(") for each in item.attributes)
        if item.role == "source" and not has_condition and not item.name.startswith(b"impl_item"):
            always_there.add((item.scope, item.name))
    named = defaultdict(list)
    for item in given:
        if item.role == "test" or (item.scope, item.name) not in always_there:
            named[item.scope, item.name].append(item)
    return dict(named)


def _last_comment(tests: bytes) -> bytes:
    """Such as a canary. It belongs to no item."""
    last_line = tests.rstrip().rpartition(b"\n")[2]
    return b"\n" + last_line + b"\n" if re.fullmatch(rb"// [\w-]+", last_line) else b""


def _needs_helpers(code: bytes, own: RustOutline) -> bool:
    """Whether the source itself differs in tests, as with a clock that has a stand-in there."""
    source = _edited(code, [(item.start, item.end, b"") for item in own.for_tests])
    return bool(ASKS_IF_TESTED.search(source))


def _removal(item: RustItem, code: bytes) -> Edit:
    """With the blank lines above it. The line break that ends a comment there must stay."""
    above = code[: item.start].rstrip()
    if code[item.end : item.end + 1] in (b"\n", b"\r"):
        return len(above), item.end, b""
    return item.start, item.end, b""


def _addition(items: Sequence[RustItem], tests: bytes, own: RustOutline) -> list[Edit]:
    """None if their module is gone."""
    scope = items[0].scope
    text = _text_of(items, tests)
    if scope not in own.bounds and re.search(rb"(^| )impl\b", scope[-1]):
        text = _inside(scope[-1:], text)
        scope = scope[:-1]
    if scope not in own.bounds:
        return []
    first, last = own.bounds[scope]
    place = first if items[0].defines_macros else last
    return [(place, place, b"\n" + text + b"\n")]


def _text_of(items: Sequence[RustItem], code: bytes) -> bytes:
    return b"\n\n".join(code[item.start : item.end] for item in items)


def _inside(scope: Scope, text: bytes) -> bytes:
    for opening in reversed(scope):
        text = opening + b" {\n" + text + b"\n}"
    return text


def _edited(code: bytes, edits: Sequence[Edit]) -> bytes:
    pieces = []
    done = 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [code[done:start], text]
        done = max(done, end)
    return b"".join([*pieces, code[done:]])
