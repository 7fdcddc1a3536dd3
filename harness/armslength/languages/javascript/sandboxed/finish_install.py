"""What follows a package manager's install, in the project's folder."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from .js_packages import NodePackage, own_packages
from .workspace_builds import WorkspaceBuilds

INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")
SCRIPT_TIMEOUT_S = 600


def _installed(modules: Path) -> Iterator[NodePackage]:
    """The packages in a node_modules folder, the innermost first. Links are not followed."""
    for store in modules.glob(".pnpm/*/node_modules"):
        yield from _installed(store)
    for folder in (*modules.glob("[!.@]*"), *modules.glob("@*/*")):
        if folder.is_dir() and not folder.is_symlink():
            yield from _installed(folder / "node_modules")
            yield NodePackage.at(folder)


def _run_scripts(package: NodePackage, names: Sequence[str]) -> None:
    for name in names:
        is_addon = name == "install" and (package.folder / "binding.gyp").exists()
        if name in package.scripts or is_addon:
            argv = ["timeout", str(SCRIPT_TIMEOUT_S), "npm", "run", "--ignore-scripts", name]
            if subprocess.run(argv, cwd=package.folder).returncode:
                print(f"Going on without the {name} script of {package.name}.", flush=True)


def _link_copies(own: Sequence[NodePackage], installed: Sequence[NodePackage]) -> None:
    """pnpm and Yarn copy a `file:` dependency, so tests would not see changes to its source."""
    by_path = set()
    for package in own:
        for name, version in package.dependencies.items():
            if version.startswith("file:"):
                by_path.add(name)
    for copy in installed:
        if copy.name in by_path or "file+" in str(copy.folder):
            sources = [package for package in own if package.manifest == copy.manifest]
            if sources and copy.folder.is_dir():
                shutil.rmtree(copy.folder)
                copy.folder.symlink_to(os.path.relpath(sources[0].folder, copy.folder.parent))


def main(arguments: Sequence[str]) -> int:
    """With `--scripts`, it runs each install script by itself, so that one may fail alone."""
    root = Path.cwd()
    own = own_packages(root)
    installed = [each for package in own for each in _installed(package.folder / "node_modules")]
    for package in installed:
        if package.manifest.get("isLeftOut"):
            (package.folder / "package.json").unlink()
    if "--scripts" in arguments:
        for package in installed:
            _run_scripts(package, INSTALL_SCRIPTS)
        for package in own:
            if (package.folder / "node_modules").is_dir():
                _run_scripts(package, ("postinstall", "prepare"))
    _link_copies(own, installed)
    WorkspaceBuilds(Path(arguments[0]), own)
    return 0
