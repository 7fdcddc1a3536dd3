"""Packages of the project that are imported through built files, such as dist/index.js.

Those files are removed before tests run, so none can be older than its source. A package is built
again only if a test needs it: most projects' tests use the source, and builds are slow.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .js_packages import NodePackage, owners_of, project_files
from .js_runners import run_shown
from .js_test_files import NEVER_TESTS

ENTRY_FIELDS = ("main", "module", "browser", "bin", "exports", "imports", "types")
USUAL_OUTPUT = "dist/index.js"  # a private package may point to nothing
BUILD_SCRIPTS = ("build", "compile", "prepare", "prepack", "pretest")
NOT_FOUND = re.compile(
    r"(?i).*(cannot find (module|package)|(failed to|could not) (resolve|load|locate)|ENOENT).*"
)
OWN_FOLDER = re.compile(r"""["']\.\.?(/\.\.)*/?["']""")  # as in require("..")


class WorkspaceBuilds:
    """Creating it removes what was built."""

    def __init__(self, root: Path, packages: Sequence[NodePackage]) -> None:
        self._packages = packages
        self._unbuilt: dict[NodePackage, list[Path]] = {}  # with the outputs of each
        self._have_run: set[NodePackage] = set()
        self._builders: dict[NodePackage, NodePackage] = {}
        for package in packages:
            manifest = package.folder / "package.json"
            builders = list(filter(_script_of, owners_of(manifest, packages)))
            if builders and not NEVER_TESTS.fullmatch(str(manifest.relative_to(root))):
                self._builders[package] = builders[0]  # a root may build all of its workspace
        entries = {package: _entry_paths(package) for package in self._builders}
        ignored = _ignored(root, [path for paths in entries.values() for path in paths])
        for package, paths in entries.items():
            outputs = [path for path in paths if path in ignored]
            if outputs:
                self._unbuilt[package] = outputs
                _remove(package, outputs)

    def build_named_in(self, test_text: str, owner: NodePackage) -> None:
        """A test may start dist/cli.js as a program, and never say that it is missing."""
        for name in self._output_names(owner):
            if re.search(rf"""["'`](\.\.?/)*{re.escape(name)}/""", test_text):
                self._build(owner)

    def build_missing(self, output: str, owners: Sequence[NodePackage]) -> bool:
        """Build what a run could not find. False if it missed nothing that can be built."""
        errors = "\n".join(match[0] for match in map(NOT_FOUND.match, output.splitlines()) if match)
        missing = [each for each in self._unbuilt if self._is_missed(each, errors, each in owners)]
        for package in missing:
            self._build(package)
        return bool(missing)

    def _is_missed(self, package: NodePackage, errors: str, is_owner: bool) -> bool:
        name = re.escape(package.name)
        if name and re.search(rf"""(["']|node_modules/){name}["'/]""", errors):
            return True
        if any(str(output) in errors for output in self._unbuilt[package]):
            return True
        if is_owner and OWN_FOLDER.search(errors):
            return True
        before = r"\." if is_owner else re.escape(package.folder.name)
        names = map(re.escape, self._output_names(package))
        return any(re.search(rf"{before}/{each}\b", errors) for each in names)

    def _output_names(self, package: NodePackage) -> list[str]:
        return [str(path.relative_to(package.folder)) for path in self._unbuilt.get(package, ())]

    def _build(self, package: NodePackage, dependents: Sequence[NodePackage] = ()) -> None:
        is_unbuilt = self._unbuilt.pop(package, None) is not None
        for other in self._packages:
            if other.name in package.dependencies and other not in (package, *dependents):
                self._build(other, [package, *dependents])
        if is_unbuilt and self._builders[package] not in self._have_run:
            builder = self._builders[package]
            self._have_run.add(builder)
            run_shown(["npm", "run", _script_of(builder)], builder.folder, {})


def _script_of(package: NodePackage) -> str:
    return next((name for name in BUILD_SCRIPTS if name in package.scripts), "")


def _entry_paths(package: NodePackage) -> list[Path]:
    """The files that its package.json points to, and their folders."""
    paths: set[Path] = set()
    entries = [package.manifest.get(name) for name in ENTRY_FIELDS]
    for entry in _strings([*entries, USUAL_OUTPUT]):
        parts = Path(entry.partition("*")[0]).parts
        if {"..", "/", "node_modules"}.isdisjoint(parts):
            paths.update(package.folder.joinpath(*parts[: end + 1]) for end in range(len(parts)))
    return sorted(paths)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _ignored(root: Path, paths: Sequence[Path]) -> set[Path]:
    """By the project's .gitignore files. A sandbox may have no repository."""
    if not paths:
        return set()
    names = set(map(str, paths))
    # A pattern such as `dist/` matches only what git takes for a folder.
    names |= {f"{folder}/" for path in paths for folder in path.parents if folder in paths}
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "init", "--quiet", "--bare", scratch], check=True)
        git = ["git", f"--git-dir={scratch}", f"--work-tree={root}"]
        found = subprocess.run(
            [*git, "check-ignore", "--no-index", "--stdin", "-z"],
            input=os.fsencode("\0".join(sorted(names))),
            stdout=subprocess.PIPE,
            cwd=root,
        )
    return {Path(name) for name in os.fsdecode(found.stdout).split("\0") if name}


def _remove(package: NodePackage, outputs: Sequence[Path]) -> None:
    for path in outputs:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    # With its record of the last build, TypeScript would write nothing.
    for file in project_files(package.folder):
        if file.suffix == ".tsbuildinfo":
            file.unlink()
