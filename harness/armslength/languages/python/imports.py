"""Which files Python would import: in place of the test runner, or for the project's source."""

import posixpath
import re
import sys
from collections.abc import Iterable

from armslength.languages.python.python_project import SOURCE_FOLDERS
from armslength.study.config import TaskConfig

# At the repository's root, each of these would be imported in place of the test runner's own.
RUNNER_MODULES = frozenset({"pytest", "_pytest", "pluggy", "iniconfig", "py", "unittest"})
# Python or pytest imports these as it starts, or tries to.
IMPORTED_AT_START = frozenset(
    {"packaging", "pygments", "org", "java", "attr", "tomli", "exceptiongroup", "colorama"}
)
LIBRARY_MODULES = RUNNER_MODULES | IMPORTED_AT_START | sys.stdlib_module_names
STARTUP_MODULE = re.compile(r"(^|/)(site|user)customize[./]")
# An import statement, or a module's name in quotes.
IMPORT = re.compile(r"""(?m)^[ \t]*(?:from|import) .*|["'][\w.]*_tests?["']|import_module\(.*""")


def top_level_module(path: str, config: TaskConfig) -> str | None:
    """The name that imports this file, if it is a module or package at the top of the path."""
    folders = _import_folders(config)
    any_folder = "|".join(map(re.escape, folders))
    found = re.fullmatch(rf"(?:(?:{any_folder})/)?(\w+)(/__init__)?(\.[\w-]+)?\.(py|pyc|so)", path)
    return found[1] if found else None


def _import_folders(config: TaskConfig) -> list[str]:
    """Beside the repository's root."""
    if config.install:
        own = config.install.folder or ""
        return [posixpath.join(own, name).rstrip("/") for name in ("", *SOURCE_FOLDERS)]
    return config.python.path if config.python else []


def files_used_by(source: str, paths: Iterable[str]) -> list[str]:
    """A module must be imported. Any other file may also be named in a string."""
    statements = "\n".join(IMPORT.findall(source))
    imported = set(re.findall(r"\w+", statements))
    used = []
    for path in paths:
        name = posixpath.basename(path.removesuffix("/__init__.py"))
        if path.endswith(".py"):
            is_used = name.removesuffix(".py") in imported
        else:
            is_used = name in source or name.partition(".")[0] in imported
        if is_used:
            used.append(path)
    return used
