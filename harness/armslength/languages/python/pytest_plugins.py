"""The plugins without which pytest would refuse a project's settings, or ignore them."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.utils import canonicalize_name

from armslength.languages.python.python_project import PythonProject, read_toml, table

# By how an option starts, in `addopts`.
OPTIONS = {
    "pytest-asyncio": r"--asyncio",
    "pytest-benchmark": r"--benchmark",
    "pytest-codspeed": r"--codspeed",
    "pytest-cov": r"--cov|--no-cov|pytest_cov",
    "pytest-django": r"--ds\b|--(reuse|create)-db|--no-?migrations",
    "pytest-doctestplus": r"--doctest-(plus|rst)",
    "pytest-html": r"--html",
    "pytest-instafail": r"--instafail",
    "pytest-mypy": r"--mypy(\s|$)",
    "pytest-randomly": r"--randomly",
    "pytest-rerunfailures": r"--reruns",
    "pytest-socket": r"--(disable|allow-unix)-socket|--allow-hosts",
    "pytest-timeout": r"--timeout",
    "pytest-xdist": r"-n(\s|=|\d|auto|logical)|--numprocesses|--dist",
    "inline-snapshot": r"--inline-snapshot",
    "syrupy": r"--snapshot-",
}
# By the name of a setting.
SETTINGS = {
    "pytest-asyncio": r"asyncio_\w+",
    "pytest-django": r"django_\w+",
    "pytest-env": r"env",
    "pytest-mock": r"mock_\w+",
    "pytest-timeout": r"timeout(_\w+)?",
    "pytest-trio": r"trio_\w+",
}


def plugins_named(project: PythonProject) -> list[str]:
    settings = {key.lower(): _as_text(value) for key, value in _pytest_settings(project).items()}
    required = re.findall(r"(?:^|\s)([a-zA-Z][\w.-]*)", settings.get("required_plugins", ""))
    plugins: set[str] = set(map(canonicalize_name, required))
    for plugin, option in OPTIONS.items():
        if re.search(rf"(^|\s)({option})", settings.get("addopts", "")):
            plugins.add(plugin)
    for plugin, setting in SETTINGS.items():
        if any(re.fullmatch(setting, key) for key in settings):
            plugins.add(plugin)
    return sorted(plugins)


def _pytest_settings(project: PythonProject) -> Mapping[str, Any]:
    """From the file that pytest would choose."""
    return (
        table(read_toml(project.text("pytest.toml")), "pytest")
        or project.ini_section("pytest.ini", "pytest")
        or project.ini_section(".pytest.ini", "pytest")
        or project.tool("pytest", "ini_options")
        or project.tool("pytest")
        or project.ini_section("tox.ini", "pytest")
        or project.ini_section("setup.cfg", "tool:pytest")
    )


def _as_text(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
