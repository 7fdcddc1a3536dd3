"""Projects that need nothing but pytest. The default sandbox has that, so they get no install."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from armslength.languages.python.interpreters import USUAL_MINOR, WantedPython
from armslength.languages.python.pytest_plugins import plugins_named
from armslength.languages.python.python_project import PythonProject, strings, table

ANY_PYTEST = re.compile(r"pytest\s*(>=?[\d. ]+)?")
BUILD_SETTINGS = ("hatch", "setuptools", "setuptools_scm", "poetry", "pdm", "uv", "flit", "tox")


def python_table(project: PythonProject, folder: str) -> dict[str, Any] | None:
    """The [python] table of task.toml, or None if the project needs more than that can give."""
    if not _is_plain(project):
        return None
    declared = table(project.pyproject, "project")
    path = [posixpath.join(folder, name) for name in project.import_folders]
    settings = {
        "path": [*path, folder] if folder else path,
        "project": f"{project.name}=={_version(declared)}" if project.name else "",
        "entry_points": _entry_points_text(declared),
    }
    return {key: value for key, value in settings.items() if value}


def _is_plain(project: PythonProject) -> bool:
    declared = table(project.pyproject, "project")
    if project.lock_file or project.compiled_sources or plugins_named(project):
        return False
    if "setup.py" in project.files or project.ini_section("setup.cfg", "options"):
        return False
    if declared.get("dynamic") or any(map(project.tool, BUILD_SETTINGS)):
        return False
    if f"3.{USUAL_MINOR}.99" not in WantedPython.of(project).allowed:
        return False

    needs = strings(declared.get("dependencies"))
    for source in (project.required, *project.for_tests, *project.for_test_runners):
        for argument in source:
            needs += _listed_by(argument, project)
    return all(ANY_PYTEST.fullmatch(need) for need in needs)


def _listed_by(argument: str, project: PythonProject) -> list[str]:
    option, _, name = argument.partition("=")
    if option == "--requirement":
        return project.text(name).split()
    if option == "--group":
        return list(map(str, table(project.pyproject, "dependency-groups")[name]))
    if option == "--extra":
        return strings(table(project.pyproject, "project", "optional-dependencies")[name])
    return [argument]


def _version(declared: Mapping[str, Any]) -> str:
    version = str(declared.get("version"))
    return version if re.fullmatch(r"\d[\w.!+]*", version) else "0.0.0"


def _entry_points_text(declared: Mapping[str, Any]) -> str:
    """As entry_points.txt has them."""
    groups = {**table(declared, "entry-points"), "console_scripts": declared.get("scripts")}
    lines = []
    for group in groups:
        entries = table(groups, group)
        if entries:
            lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    return "".join(f"{line}\n" for line in lines)
