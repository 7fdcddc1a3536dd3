"""Fixtures that share their files: each content is stored once, under its SHA-256."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel

from armslength import trees
from armslength.errors import InputError
from armslength.study.parsing import parse_json
from armslength.trees import Entry, Tree

STORE_NAME = ".store"
STORE = f"benchmarks/{STORE_NAME}"


class Listing(BaseModel):
    """A folder: the kind and the hash of each name in it."""

    format: Literal[1] = 1
    entries: dict[str, tuple[Literal["file", "executable", "link", "directory"], str]]


def _place(sha256: str) -> str:
    return f"{STORE}/{sha256[:2]}/{sha256}"


def pack(fixture: Tree) -> tuple[str, dict[str, Entry]]:
    """The fixture's hash, and the study's files that hold it."""
    stored = {f"{STORE}/.gitattributes": Entry.of(b"* -text\n")}
    folders: dict[str, dict[str, tuple[str, str]]] = {}

    def keep(content: Entry) -> str:
        stored[_place(content.sha256)] = content
        return content.sha256

    def listed(folder: str) -> str:
        listing = {"format": 1, "entries": folders.get(folder, {})}
        return keep(Entry.of(json.dumps(listing, sort_keys=True).encode()))

    for path, entry in sorted(trees.overlay(fixture).items(), reverse=True):  # folders last
        if entry.kind == "directory":
            sha256 = listed(path)
        else:
            sha256 = keep(_with_mode(entry, 0o644))
        folder, _, name = path.rpartition("/")
        kind = "executable" if entry.executable else entry.kind
        folders.setdefault(folder, {})[name] = (kind, sha256)
    return listed(""), stored


def unpack(sha256: str, inputs: Tree) -> dict[str, Entry]:
    fixture: dict[str, Entry] = {}
    listing = _listing(sha256, _stored(sha256, inputs).read())
    for name, (kind, inner) in listing.entries.items():
        if "/" in name or name in ("", ".", "..", ".git") or len(fixture) > trees.MAX_ENTRIES:
            raise InputError(f"{_place(sha256)} is no folder's listing. Mine the task again.")
        if kind == "directory":
            fixture |= trees.under(name, unpack(inner, inputs))
        elif kind == "link":
            fixture[name] = replace(_stored(inner, inputs), kind="link", mode=0o777)
        elif kind == "executable":
            fixture[name] = _with_mode(_stored(inner, inputs), 0o755)
        else:
            fixture[name] = _with_mode(_stored(inner, inputs), 0o644)
    return fixture


@lru_cache(maxsize=20_000)  # a study's fixtures have most folders in common
def _listing(sha256: str, content: bytes) -> Listing:
    return parse_json(_place(sha256), content, Listing)


def _with_mode(entry: Entry, mode: int) -> Entry:
    """As a plain file. An entry that needs no change is kept, with its cached hash."""
    if entry.mode == mode:
        return entry
    return replace(entry, kind="file", mode=mode)


def _stored(sha256: str, inputs: Tree) -> Entry:
    entry = inputs.get(_place(sha256))
    if not entry or entry.sha256 != sha256:
        raise InputError(
            f"{_place(sha256)} is {'changed' if entry else 'missing'}, and a fixture needs it. "
            "Restore it. To change a fixture, put files in the task's base/."
        )
    return entry
