"""Where the user's cargo gets its crates."""

import json
import os
import re
import urllib.request
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any

from armslength.languages.ecosystem import Registries
from armslength.languages.rust.cargo_manifests import read_toml, table
from armslength.trees import Entry

# Stable cargo cannot be asked for its defaults: the index, the crates, and rustup's components.
PUBLIC_URLS = (
    "https://index.crates.io",
    "https://static.crates.io",
    "https://static.rust-lang.org",
)
INDEX_VARIABLE = re.compile(r"CARGO_REGISTRIES_(\w+)_INDEX")
LOGIN = re.compile(r"(?<=://)[^/\s]*@")
ASKING_TIMEOUT_S = 10


def cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _settings() -> dict[str, Any]:
    for name in ("config", "config.toml"):
        if (cargo_home() / name).is_file():
            return read_toml(Entry.of((cargo_home() / name).read_bytes()))
    return {}


def _indexes() -> dict[str, str]:
    """Of the user's named registries."""
    indexes = {}
    registries = table(_settings(), "registries")
    for name in registries:
        indexes[name] = table(registries, name).get("index")
    for variable, index in os.environ.items():
        if match := INDEX_VARIABLE.fullmatch(variable):
            indexes[match[1].lower().replace("_", "-")] = index
    return {name: LOGIN.sub("", str(index)) for name, index in indexes.items() if index}


def _mirror() -> str | None:
    """The index that stands in for the public one. A folder on this machine cannot."""
    sources = table(_settings(), "source")
    name = "crates-io"
    for _ in sources:
        name = str(table(sources, name).get("replace-with", name))
    index = table(sources, name).get("registry") or _indexes().get(name)
    return LOGIN.sub("", str(index)) if index and name != "crates-io" else None


def sandbox_settings() -> bytes:
    """A config.toml with those registries, and none of the user's tokens or other settings."""
    lines = []
    for name, index in sorted(_indexes().items()):
        lines.append(f"registries.{json.dumps(name)}.index = {json.dumps(index)}")
    if mirror := _mirror():
        lines.append('source.crates-io.replace-with = "mirror"')
        lines.append(f"source.mirror.registry = {json.dumps(mirror)}")
    return "".join(f"{line}\n" for line in lines).encode()


def registries() -> Registries:
    public_index, public_crates, public_rustup = PUBLIC_URLS
    mirror = _mirror()
    rustup = os.environ.get("RUSTUP_DIST_SERVER") or public_rustup
    urls = [rustup] if mirror else [rustup, public_index, public_crates]
    for index in filter(None, [mirror, *_indexes().values()]):
        urls.append(index.removeprefix("sparse+"))
        if index.startswith("sparse+http"):
            urls += _download_urls(index.removeprefix("sparse+"))
    certificate = table(_settings(), "http").get("cainfo")
    certificates = [cargo_home().parent / str(certificate)] if certificate else []
    return Registries(urls, {"RUSTUP_DIST_SERVER": rustup}, certificates)


@cache
def _download_urls(index: str) -> list[str]:
    """An index says where its crates are. If it cannot be asked, the install will say why."""
    try:
        url = f"{index.rstrip('/')}/config.json"
        with urllib.request.urlopen(url, timeout=ASKING_TIMEOUT_S) as answer:
            return [str(json.loads(answer.read(1 << 16))["dl"])]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return []
