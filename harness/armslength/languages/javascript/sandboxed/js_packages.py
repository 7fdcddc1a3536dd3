"""The project's own packages, as they lie on disk."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LEFT_OUT = Path("/opt/packages/left-out")  # the packages that the registry did not have


def parse_manifest(content: bytes) -> dict[str, Any]:
    """Empty if it is no package.json, as a test's sample may not be."""
    try:
        manifest = json.loads(content)
    except ValueError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def table_in(manifest: dict[str, Any], name: str) -> dict[str, str]:
    table = manifest.get(name)
    if not isinstance(table, dict):
        return {}
    return {key: value for key, value in table.items() if isinstance(value, str)}


@dataclass(frozen=True, eq=False)
class NodePackage:
    """A folder with a package.json."""

    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def at(cls, folder: Path) -> NodePackage:
        file = folder / "package.json"
        return cls(folder, parse_manifest(file.read_bytes()) if file.is_file() else {})

    @property
    def name(self) -> str:
        return str(self.manifest.get("name", ""))

    @property
    def scripts(self) -> dict[str, str]:
        return table_in(self.manifest, "scripts")

    @property
    def dependencies(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in DEPENDENCY_FIELDS:
            found.update(table_in(self.manifest, name))
        return found


def project_files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in ("node_modules", ".git"))
        for name in sorted(names):
            yield Path(folder, name)


def own_packages(root: Path) -> list[NodePackage]:
    manifests = [file for file in project_files(root) if file.name == "package.json"]
    return [NodePackage.at(file.parent) for file in manifests]


def owners_of(file: Path, packages: Sequence[NodePackage]) -> list[NodePackage]:
    """The packages around a file, from the innermost."""
    around = [package for package in packages if package.folder in file.parents]
    return sorted(around, key=lambda package: -len(package.folder.parts))
