"""What is installed in the environment that this program runs in."""

from __future__ import annotations

import json
import sysconfig
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .uv_commands import normalised

SITE_PACKAGES = Path(sysconfig.get_paths()["purelib"])


def installed() -> dict[str, metadata.Distribution]:
    folders = SITE_PACKAGES.glob("*.dist-info")  # importlib's own search remembers its answers
    found = [metadata.PathDistribution(folder) for folder in folders]
    return {normalised(each.metadata["Name"]): each for each in found}


def own_folders(editable: bool = True) -> dict[str, str]:
    """The folder of each package that was installed from the project's files, by its name."""
    folders = {}
    for name, distribution in installed().items():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "dir_info" in origin and origin["dir_info"].get("editable", False) == editable:
            folders[name] = unquote(urlsplit(origin["url"]).path).rstrip("/")
    return folders


def files_of(name: str) -> list[Path]:
    return [SITE_PACKAGES / file for file in installed()[name].files or ()]
