"""Writing a paper into a folder that may also hold its owner's notes."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from armslength.errors import InputError, first_few
from armslength.study.parsing import read_document, write_document

INDEX = "generated.json"
# Narrow, since the index says what may be deleted and may come from someone else.
GeneratedPath = Annotated[str, Field(pattern=r"^((charts|data)/)?[a-z][a-z-]*\.[a-z]+$")]


class Index(BaseModel):
    """The hash of each file that the last paper wrote."""

    format: Literal[1] = 1
    sha256: dict[GeneratedPath, str]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_paper(folder: Path, files: Mapping[str, bytes]) -> None:
    """It replaces only files that are, byte for byte, as an earlier paper left them."""
    index = folder / INDEX
    earlier = {}
    if os.path.lexists(index):
        earlier = read_document(index, Index).sha256
    now = {name: sha256(content) for name, content in sorted(files.items())}
    taken = []
    for name in sorted(earlier.keys() | now.keys()):
        if not _is_free(folder, name, ours=(earlier.get(name), now.get(name))):
            taken.append(name)
    if taken:
        raise InputError(
            f"{folder} has {first_few(taken, 5)}, which `armslength paper` did not write, or which "
            "changed since. Nothing was written. Move that away, or name another --output."
        )
    # In this order, each file is absent or matches the index, wherever the writing stops.
    for name in earlier:
        (folder / name).unlink(missing_ok=True)
    write_document(index, Index(sha256=now))
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        try:
            path.write_bytes(content)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
    for inner in {Path(name).parent for name in earlier} - {Path()}:
        with suppress(OSError):  # it is not empty
            (folder / inner).rmdir()


def _is_free(folder: Path, name: str, ours: tuple[str | None, ...]) -> bool:
    path = folder / name
    if path.parent != folder and (path.parent.is_symlink() or path.parent.is_file()):
        return False
    if not os.path.lexists(path):
        return True
    return path.is_file() and not path.is_symlink() and sha256(path.read_bytes()) in ours
