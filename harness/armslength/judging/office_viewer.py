"""The libraries that draw docx, xlsx and pptx files. They run in the browser, in a sandboxed frame.

So no untrusted office file is parsed by armslength itself.
"""

import posixpath
from collections.abc import Callable, Iterable
from pathlib import Path

from armslength.builds.npm_packages import NpmPackage
from armslength.errors import SetupError
from armslength.results.judgements import Pair
from armslength.storage import cached_directory

OFFICE_KINDS = ("docx", "xlsx", "pptx")
ANY = "any"  # architecture


def _library(name: str, version: str, path: str, sha256: str) -> NpmPackage:
    into = f"{name.rpartition('/')[2]}.js"
    return NpmPackage(name, version, {ANY: sha256}, folder=f"package/{path}", into=into)


LIBRARIES = (
    _library(
        "jszip",
        "3.10.2",
        "dist/jszip.min.js",
        "4ee15dcb3f5433b736a41d091bcad37facee4a4aa96f9e21194789da886ac226",
    ),
    _library(
        "docx-preview",
        "0.4.1",
        "dist/docx-preview.min.js",
        "b5c34d9fb04b3d70ba8cde8a71e2d361325993652ea917817654ed9431750432",
    ),
    _library(
        "exceljs",
        "4.4.0",
        "dist/exceljs.bare.min.js",
        "8adac13d192ce80e11304732d3ab96708b2c64bb54771b5da4f946e5eea55a18",
    ),
    _library(
        "ssf",
        "0.11.2",
        "ssf.js",
        "ab5cc4472a2eb956098b549223cee3a003f9ea26256d2d6b2aae962839e49ba6",
    ),
    _library(
        "@aiden0z/pptx-renderer",
        "1.3.0",
        "dist/aiden0z-pptx-renderer.browser.es.js",
        "f867ce7e814454ac048c3857b0db689f884dea633a66e73648860a44cacf0422",
    ),
)


def office_kind(path: str) -> str:
    """Empty for any other file."""
    extension = posixpath.splitext(path)[1].removeprefix(".").lower()
    return extension if extension in OFFICE_KINDS else ""


def office_libraries(pairs: Iterable[Pair], warn: Callable[[str], None]) -> dict[str, Path]:
    """By file name. Empty if no pair needs them, or if they cannot be fetched."""
    paths = []
    for pair in pairs:
        for outputs in (pair.inputs, *pair.sides.values()):
            paths += [file.path for file in outputs.files]
    if not any(map(office_kind, paths)):
        return {}
    try:
        return {library.into: _fetched(library) for library in LIBRARIES}
    except SetupError as error:
        warn(f"office files cannot be shown, so download them to judge them. {error}")
        return {}


def _fetched(library: NpmPackage) -> Path:
    name = f"{library.into}-{library.version}"
    return cached_directory(name, lambda folder: library.unpack(ANY, folder)) / library.into
