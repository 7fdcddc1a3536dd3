"""Adds the addresses that npm's lock file may lack.

Without them, npm first fetches each package's list of releases, does not use the archives that it
has cached, and finds only one missing package in each try.
"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json")


def add_addresses(lock: dict[str, Any], settings: dict[str, Any]) -> None:
    registry = settings["registry"].rstrip("/")
    for folder, entry in lock.get("packages", {}).items():
        is_fetched = "node_modules/" in folder and "version" in entry and not entry.get("inBundle")
        if "resolved" in entry or not is_fetched:
            continue
        name = entry.get("name") or folder.rpartition("node_modules/")[2]
        scope, _, bare_name = name.rpartition("/")
        if f"{scope}:registry" not in settings:  # such a registry may have a layout of its own
            entry["resolved"] = f"{registry}/{name}/-/{bare_name}-{entry['version']}.tgz"


def main(arguments: Sequence[str]) -> int:
    for path in filter(Path.is_file, map(Path, LOCK_FILES)):
        lock = json.loads(path.read_bytes())
        add_addresses(lock, json.loads(subprocess.check_output(["npm", "config", "ls", "--json"])))
        path.write_text(json.dumps(lock), "utf-8")
    return 0
