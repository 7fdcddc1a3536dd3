"""The user's own Go: its settings, its toolchain and the tools that they installed."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from armslength.languages.ecosystem import DependenciesUnavailable, Registries
from armslength.languages.go.go_mod import Version, version_in
from armslength.sandbox.toolchains import LocalToolchain

# Go's own, for a machine that has no Go to ask.
DEFAULT_SETTINGS = {
    "GOPROXY": "https://proxy.golang.org,direct",
    "GOSUMDB": "sum.golang.org",
    "GOTOOLCHAIN": "auto",
}
FOR_DOWNLOADS = (*DEFAULT_SETTINGS, "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE")
USERS_FOLDERS = ("GOPATH", "GOMODCACHE", "GOCACHE")
NAMES = (*FOR_DOWNLOADS, *USERS_FOLDERS, "GOFLAGS", "GOBIN", "GOROOT", "GOVERSION")
FIRST_TO_SWITCH = (1, 21)  # earlier versions cannot fetch another
TIMEOUT_S = 120


def _output_of_go(*arguments: str) -> str:
    """Empty if there is no Go. It runs outside any project, whose go.mod could choose another."""
    try:
        done = subprocess.run(["go", *arguments], cwd="/", capture_output=True, timeout=TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")


def read_settings() -> dict[str, str]:
    answer = _output_of_go("env", "-json", *NAMES)
    if answer:
        return {name: value for name, value in json.loads(answer).items() if value}
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    file = Path(os.environ.get("GOENV") or Path(folder, "go/env"))
    written = dict(re.findall(r"(?m)^(\w+)=(.*)", file.read_text())) if file.is_file() else {}
    settings = dict(DEFAULT_SETTINGS)
    for name in (*FOR_DOWNLOADS, "GOFLAGS"):
        if value := os.environ.get(name) or written.get(name):
            settings[name] = value
    return settings


def go_registries(settings: dict[str, str]) -> Registries:
    places = re.split("[,|]", settings.get("GOPROXY", ""))
    # It is a name, perhaps with a key, and perhaps then an address.
    places += [word.partition("+")[0] for word in settings.get("GOSUMDB", "").split()[-1:]]
    hosts = [place.strip() for place in places if place.strip() not in ("", "direct", "off")]
    urls = [host if "://" in host else f"https://{host}" for host in hosts]
    return Registries(urls, {name: settings[name] for name in FOR_DOWNLOADS if name in settings})


def too_old(needed: str, found: str) -> DependenciesUnavailable:
    return DependenciesUnavailable(
        "it needs a newer Go",
        f"It needs Go {needed}, and this is Go {found}, which is not set to fetch another. Install "
        "a newer Go, or set GOTOOLCHAIN=auto, or use --sandbox docker with no --image.",
    )


def local_go(
    settings: dict[str, str], needed: Version, tools: Sequence[str], own_modules: Collection[str]
) -> LocalToolchain:
    if "GOROOT" not in settings:
        raise DependenciesUnavailable(
            "Go is not installed",
            "`go env` does not work here. Install Go and put it on PATH, or use --sandbox docker.",
        )
    root = Path(settings["GOROOT"]).resolve()
    version = version_in(settings.get("GOVERSION", ""))
    may_switch = settings.get("GOTOOLCHAIN", "").endswith("auto") and version >= FIRST_TO_SWITCH
    if version < needed and not may_switch:
        raise too_old(_spelt(needed), _spelt(version))

    programs = [path for name in tools if (path := _own_tool(name, settings, own_modules))]
    # These may hold a later release of the project.
    hidden: list[Path] = []
    for name in USERS_FOLDERS:
        for folder in map(Path, filter(None, settings.get(name, "").split(os.pathsep))):
            is_shown = folder.is_relative_to(root) or folder.is_relative_to("/usr")
            if is_shown and not any(path.is_relative_to(folder) for path in (root, *hidden)):
                hidden.append(folder)
    return LocalToolchain(
        description=f"Go {_spelt(version)}",
        programs=list(dict.fromkeys([root / "bin", *(path.parent for path in programs)])),
        shown=[root, *programs],
        hidden=hidden,
    )


def _own_tool(name: str, settings: dict[str, str], own_modules: Collection[str]) -> Path | None:
    """Only a program in Go, which needs no other file, and one that has none of the project."""
    folders = [os.environ.get("PATH", ""), settings.get("GOBIN", "")]
    folders += [f"{folder}/bin" for folder in settings.get("GOPATH", "").split(os.pathsep)]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if not found:
        return None
    path = Path(found).resolve()
    modules = re.findall(r"(?m)^\t(?:mod|dep)\t(\S+)", _output_of_go("version", "-m", str(path)))
    if modules and path.name == name and set(modules).isdisjoint(own_modules):
        return path
    return None


def _spelt(version: Version) -> str:
    return ".".join(map(str, version))
