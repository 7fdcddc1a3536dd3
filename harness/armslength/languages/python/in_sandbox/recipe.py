"""What the harness tells the program that installs a Python project."""

from __future__ import annotations

from dataclasses import dataclass

PACKAGES = "/opt/packages"
INSTALL_CACHE = "/opt/cache"
WORKSPACE = "/workspace"
VENV = f"{PACKAGES}/venv"
BUILD_TOOLS = f"{PACKAGES}/build"  # pip, and what builds the project
UV = f"{PACKAGES}/libexec/uv"
SYNC_OPTIONS = f"{PACKAGES}/libexec/sync-options"  # written if uv.lock was installed
PYTEST_OPTIONS = f"{PACKAGES}/libexec/pytest-options"


@dataclass(frozen=True)
class Recipe:
    """Which of a project's files to give to its package manager. Paths are from its folder.

    A source is a list of arguments for `uv pip install`.
    """

    name: str  # empty if only a build can tell
    date: str
    lock_file: str
    uv_version: str  # the range that the project asks for
    is_package: bool
    installs_all_members: bool  # of a uv workspace
    required: list[str]  # a source
    for_tests: list[list[str]]  # sources. One that cannot be installed is left out
    last_resort: list[list[str]]  # if there is none of those, and no extra for tests
    plugins: list[str]
    packages: list[str]
    tools: list[str]
    import_folders: list[str]
    compiled_sources: list[str]
