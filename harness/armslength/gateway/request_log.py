"""requests.jsonl, in which a request leaves out what an earlier one had.

Each request repeats its whole conversation, so storing all of them whole would grow with the
square of the turns. A line's `body` has what is new. Its `base` names the earlier request, and
its `reuse` says what to take from that one, in the shape of the body:

    "same"              the base's value
    "append"            the base's text, followed by the text in `body`
    {key: reuse}        for an object. A key that is not listed has its value in `body`
    [step, ...]         for a list. [START, STOP] takes those items of the base's list, null the
                        next item in `body`, and {"like": N, "reuse": reuse} that next item
                        completed from the base's item N
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armslength.errors import Abort
from armslength.gateway.untrusted_json import json_object

REQUESTS = "requests.jsonl"
MOST_BASES = 8  # conversations that may run side by side
DEEPEST = 8
SHORTEST_SHARED = 200  # anything shorter is left in place, to be read


@dataclass(frozen=True)
class _Base:
    """An earlier request, which later ones may refer to."""

    request: str
    body: dict[str, Any]
    sizes: dict[bytes, int]  # of its messages, tools and other large parts, by hash


class RequestLog:
    """Makes the lines of one attempt's requests."""

    def __init__(self) -> None:
        self._bases: list[_Base] = []  # the newest first

    def line(self, request: str, facts: dict[str, Any], body: dict[str, Any]) -> str:
        hashes = _Hashes()
        new = _Base(request, body, hashes.of_parts(body))
        entry = {"request": request, **facts, "body": body}
        base = max(self._bases, key=lambda base: _shared_size(base, new), default=None)
        if base:
            rest, reuse = _split(body, base.body, hashes, DEEPEST)
            if reuse is not None:
                entry |= {"body": rest, "base": base.request, "reuse": reuse}
            if _shared_size(base, new) > 0.9 * sum(base.sizes.values()):
                self._bases.remove(base)  # its conversation has gone on
        self._bases = [new, *self._bases][:MOST_BASES]
        # A lone surrogate has no UTF-8, and this writes the escape that JSON has for it.
        return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace").decode()


class _Hashes:
    """The hashes of JSON values, each worked out once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[bytes, int]] = {}

    def of(self, value: object) -> tuple[bytes, int]:
        """Its hash and its size."""
        if id(value) not in self._known:
            text = json.dumps(value).encode()
            self._known[id(value)] = hashlib.sha256(text).digest(), len(text)
        return self._known[id(value)]

    def of_parts(self, body: dict[str, Any]) -> dict[bytes, int]:
        sizes = {}
        for value in body.values():
            parts = value if isinstance(value, list) else [value]
            for part in parts:
                digest, size = self.of(part)
                sizes[digest] = size
        return sizes


def _shared_size(base: _Base, new: _Base) -> int:
    return sum(size for digest, size in base.sizes.items() if digest in new.sizes)


def _split(new: Any, old: Any, hashes: _Hashes, depth: int) -> tuple[Any, Any]:
    """What `old` lacks, and how to reuse `old`. That is None if it has nothing to give."""
    if isinstance(new, str) and isinstance(old, str):
        if len(old) >= SHORTEST_SHARED and new.startswith(old):
            return new[len(old) :], "same" if new == old else "append"
    elif isinstance(new, dict) and isinstance(old, dict) and depth:
        return _split_object(new, old, hashes, depth - 1)
    elif isinstance(new, list) and isinstance(old, list) and depth:
        return _split_list(new, old, hashes, depth - 1)
    return new, None


def _split_object(
    new: dict[str, Any], old: dict[str, Any], hashes: _Hashes, depth: int
) -> tuple[Any, Any]:
    rest = {}
    reuse = {}
    for key, value in new.items():
        rest[key], reused = _split(value, old.get(key), hashes, depth)
        if reused is not None:
            reuse[key] = reused
    return rest, reuse or None


def _split_list(new: list[Any], old: list[Any], hashes: _Hashes, depth: int) -> tuple[Any, Any]:
    old_hashes = [hashes.of(item)[0] for item in old]
    first_places: dict[bytes, int] = {}
    for place, digest in enumerate(old_hashes):
        first_places.setdefault(digest, place)
    rest: list[Any] = []
    steps: list[Any] = []
    expected = 0  # the old item that would come next
    for item in new:
        digest = hashes.of(item)[0]
        is_next = old_hashes[expected : expected + 1] == [digest]
        if is_next and steps and isinstance(steps[-1], list):
            steps[-1][1] += 1
        elif is_next:
            steps.append([expected, expected + 1])
        elif digest in first_places:
            expected = first_places[digest]
            steps.append([expected, expected + 1])
        else:
            alike = old[expected] if expected < len(old) else None
            own, reuse = _split(item, alike, hashes, depth)
            rest.append(own)
            steps.append(None if reuse is None else {"like": expected, "reuse": reuse})
        expected += 1
    if all(step is None for step in steps):
        return new, None
    return rest, steps


def _join(rest: Any, reuse: Any, old: Any) -> Any:
    if reuse == "same":
        return old
    if reuse == "append":
        return old + rest
    if isinstance(reuse, dict):
        return rest | {key: _join(rest[key], inner, old[key]) for key, inner in reuse.items()}
    items = []
    unused = list(reversed(rest))
    for step in reuse:
        if isinstance(step, list):
            items += old[step[0] : step[1]]
        elif step is None:
            items.append(unused.pop())
        else:
            items.append(_join(unused.pop(), step["reuse"], old[step["like"]]))
    return items


def read_requests(folder: Path) -> Iterator[dict[str, Any]]:
    """Each stored request, with its whole body."""
    uses = Counter(entry.get("base") for entry in _entries(folder))
    bases: dict[str, Any] = {}
    for entry in _entries(folder):
        base = entry.pop("base", None)
        if base:
            try:
                entry["body"] = _join(entry["body"], entry.pop("reuse"), bases[base])
            except (LookupError, TypeError):
                raise Abort("no_verdict", f"its {REQUESTS} is damaged") from None
            uses[base] -= 1
            if not uses[base]:
                del bases[base]
        if uses[entry["request"]]:
            bases[entry["request"]] = entry["body"]
        yield entry


def _entries(folder: Path) -> Iterator[dict[str, Any]]:
    if (folder / REQUESTS).exists():
        with (folder / REQUESTS).open("rb") as file:
            yield from filter(None, map(json_object, file))
