"""Importing the tests once, so that the dependencies that they use are byte-compiled."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys

from .bytecode_cache import keep_bytecode, restore_bytecode
from .recipe import WORKSPACE
from .uv_commands import CommandFailed, Uv
from .venv_contents import SITE_PACKAGES

# That takes a fraction of the time of compiling them all, and covers the plugins that pytest
# compiles in its own way.
COLLECT = ["timeout", "--kill-after=5", "600", sys.executable, "-m", "pytest", "--collect-only"]
FOUND_TESTS = re.compile(r"::|<\w*(Function|Case\w*) |\b[1-9]\d* tests? collected|\.py: \d+")
TEST_MODULE = re.compile(r".*/(test_[^/]*|[^/]*_test)\.py")
MOST_MODULES = 60
MOST_IGNORED = 5000  # a command has a limit to its length
NO_MODULE = re.compile(r"No module named .*")


def import_the_tests(uv: Uv) -> None:
    """Raise if no test can be imported for lack of something that was left out."""
    before = _workspace_paths()
    restore_bytecode(uv.own_names)
    command = [*COLLECT, "-q", "-p", "no:cacheprovider", "--color=no", "--maxfail=0"]
    command += [f"--ignore={path}" for path in _beyond_sample(before)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    output = done.stdout + done.stderr
    if not FOUND_TESTS.search(output):
        missing = NO_MODULE.search(output)
        if missing and uv.faults:
            raise CommandFailed(f"No test can be imported: {missing[0]}\n{uv.faults[-1]}")
        compile_all = [sys.executable, "-m", "compileall", "-qq", "-j0", str(SITE_PACKAGES)]
        subprocess.run(compile_all, capture_output=True)
    keep_bytecode(uv.own_names)

    # All sources have one time, so Python could take this commit's bytecode for a later one's.
    for path in sorted(_workspace_paths(), reverse=True):
        if path not in before or os.path.basename(path) == "__pycache__":
            _remove(path)


def _beyond_sample(paths: set[str]) -> list[str]:
    """Test modules import much the same, so in a large project an even spread of them will do."""
    inside = f"{os.getcwd()}/"
    modules = sorted(p for p in paths if p.startswith(inside) and TEST_MODULE.fullmatch(p))
    step = len(modules) // MOST_MODULES + 1
    return [path for index, path in enumerate(modules) if index % step][:MOST_IGNORED]


def _workspace_paths() -> set[str]:
    paths: set[str] = set()
    for folder, folders, files in os.walk(WORKSPACE):
        folders[:] = [name for name in folders if name != ".git"]
        paths.update(os.path.join(folder, name) for name in (*folders, *files))
    return paths


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)
