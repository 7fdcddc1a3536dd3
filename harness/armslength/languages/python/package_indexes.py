"""The package indexes that the user's uv, or else their pip, is set to."""

import ast
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from armslength.languages.ecosystem import Registries
from armslength.languages.python.python_project import read_toml, strings, table


def users_indexes() -> Registries:
    from pip._internal.models.index import PyPI

    pip = _pip_settings()
    default, extra = _indexes_of_uv()
    default = default or pip.get("index-url") or PyPI.simple_url
    extra = extra or pip.get("extra-index-url", "").split()
    urls = [default, *extra]
    if any(url.startswith(PyPI.url) for url in urls):
        urls.append(f"https://{PyPI.file_storage_domain}")
    variables = {"UV_DEFAULT_INDEX": default, "PIP_INDEX_URL": default}
    if extra:
        variables |= dict.fromkeys(("UV_INDEX", "PIP_EXTRA_INDEX_URL"), " ".join(extra))
    return Registries(urls, variables, [Path(pip["cert"])] if "cert" in pip else [])


def _indexes_of_uv() -> tuple[str, list[str]]:
    default = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or ""
    extra = f"{os.environ.get('UV_INDEX', '')} {os.environ.get('UV_EXTRA_INDEX_URL', '')}".split()
    for file in _uv_settings_files():
        settings: Mapping[str, object] = {}
        with suppress(OSError, UnicodeError):
            settings = read_toml(file.read_text("utf-8"))
        indexes = settings.get("index")
        for index in indexes if isinstance(indexes, list) else ():
            if index.get("default"):
                default = default or index.get("url", "")
            elif not index.get("explicit"):
                extra.append(index.get("url", ""))
        for older in (settings, table(settings, "pip")):
            default = default or str(older.get("index-url", ""))
            extra += strings(older.get("extra-index-url"))
    return _without_name(default), [_without_name(each) for each in extra if each]


def _without_name(index: str) -> str:
    """One may be written as NAME=URL."""
    name, _, url = index.partition("=")
    return url if url and "/" not in name else index


def _uv_settings_files() -> list[Path]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [Path(folder, "uv/uv.toml"), Path("/etc/uv/uv.toml")]


def _pip_settings() -> dict[str, str]:
    command = [sys.executable, "-Im", "pip", "config", "list"]
    listed = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    settings = {}
    for section in ("global.", "install.", ":env:."):  # each overrides the one before
        for line in listed:
            key, _, value = line.partition("=")
            if key.startswith(section):
                settings[key.removeprefix(section)] = ast.literal_eval(value)
    return settings
