"""Making sure that the project can be built again offline, and that no stale build is used."""

from __future__ import annotations

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from . import rebuild_on_import
from .recipe import BUILD_TOOLS, UV, Recipe
from .uv_commands import Uv, run
from .venv_contents import SITE_PACKAGES, files_of, installed, own_folders

# Each prints what a build needs. The second asks the backend, which the first has installed.
BUILDER = "import build, json; builder = build.ProjectBuilder('.'); "
NEEDS = ("builder.build_system_requires", "builder.get_requires_for_build('editable')")
NEEDS_FILE = Path("/tmp/build-needs.json")


def link_copied_modules(recipe: Recipe) -> None:
    """Some backends copy modules into the environment even for an editable install."""
    for name, folder in own_folders().items():
        roots = [Path(folder, "src"), Path(folder), *map(Path, recipe.import_folders)]
        for copy in files_of(name):
            if copy.suffix != ".py" or not copy.is_file():
                continue
            originals = [root / copy.relative_to(SITE_PACKAGES) for root in roots]
            original = next(filter(Path.is_file, originals), None)
            if original:
                copy.unlink()
                copy.symlink_to(original.absolute())


def prepare_offline_builds(uv: Uv, recipe: Recipe) -> None:
    uv.attempt(partial(uv.install_tools, f"--target={BUILD_TOOLS}", "pip", "build"))
    compiled = []
    for name, folder in own_folders().items():
        libraries = _built_libraries(name, folder) if recipe.compiled_sources else []
        if libraries:
            _install_build_needs(uv, folder)
            version = installed()[name].version
            compiled.append({"folder": folder, "version": version, "libraries": libraries})
        elif folder == os.getcwd():
            uv.attempt(partial(_install_build_needs, uv, folder))
    if not compiled:
        return

    hook = SITE_PACKAGES / "_rebuild_on_import.py"
    shutil.copy(rebuild_on_import.__file__, hook)
    sources = [os.path.abspath(path) for path in recipe.compiled_sources]
    state = {"uv": UV, "tools": BUILD_TOOLS, "packages": compiled, "failure": ""}
    digests = rebuild_on_import.digests(sources)
    hook.with_suffix(".json").write_text(json.dumps({**state, "sources": digests}))
    hook.with_suffix(".pth").write_text(f"import {hook.stem}; {hook.stem}.watch()\n")


def _built_libraries(name: str, folder: str) -> list[str]:
    untracked = run("git", "ls-files", "-z", "--others", "*.so", "*.so.*", cwd=folder)
    libraries = [os.path.join(folder, path) for path in untracked.split("\0") if path]
    libraries += [str(path) for path in files_of(name) if ".so" in path.suffixes]
    return libraries


def _install_build_needs(uv: Uv, folder: str) -> None:
    for needs in NEEDS:
        script = f"{BUILDER}open({str(NEEDS_FILE)!r}, 'w').write(json.dumps(sorted({needs})))"
        run(sys.executable, "-Ic", script, cwd=folder)  # the project may have a folder named build
        wanted = json.loads(NEEDS_FILE.read_text())
        if wanted:
            uv.install_tools(f"--target={BUILD_TOOLS}", *wanted)
