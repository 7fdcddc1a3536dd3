"""Packages that a lock file names, and that the registry does not have.

A withdrawn nightly build, or a tool for the documentation that a mirror lacks, must not stop tests
that never load it. No package manager can skip one, so the lock file is pointed to a folder
that is not there, or to an empty package that is removed once the rest is installed.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .js_packages import LEFT_OUT

NOT_FOUND = re.compile(r"(?m)^.*(?:\b404|FETCH_404)\b.*$")
TARBALL = re.compile(r"/((?:@[\w.-]+/)?([\w.-]+))/-/\2-(\d[\w.+-]*)\.tgz")
# From npm, if its lock file has no addresses.
NO_SUCH_VERSION = re.compile(r"No matching version found for (\S+@\d[\w.+-]*\w)")
MOST_LEFT_OUT = 20  # with more, it is the wrong registry
EARLIER = Path("/opt/cache/missing-packages")  # a failed install may take minutes


def releases_not_found(log: str) -> set[str]:
    lines = "\n".join(NOT_FOUND.findall(log))
    releases = {f"{name}@{version}" for name, _, version in TARBALL.findall(lines)}
    return releases | set(NO_SUCH_VERSION.findall(log))


def _listed(file: Path) -> set[str]:
    return set(file.read_text().split()) if file.exists() else set()


def _empty_package(name: str, version: str) -> tuple[str, str]:
    """Its address and its checksum."""
    manifest = json.dumps({"name": name, "version": version, "isLeftOut": True}).encode()
    member = tarfile.TarInfo("package/package.json")
    member.size = len(manifest)
    file = Path(tempfile.mkdtemp(), "empty.tgz")
    with tarfile.open(file, "w:gz") as archive:
        archive.addfile(member, io.BytesIO(manifest))
    digest = base64.b64encode(hashlib.sha512(file.read_bytes()).digest()).decode()
    return f"file:{file}", f"sha512-{digest}"


def _in_npm_lock(text: str, name: str, version: str) -> str:
    lock = json.loads(text)
    is_changed = False
    for folder, entry in lock.get("packages", {}).items():
        own_name = entry.get("name") or folder.rpartition("node_modules/")[2]
        if "node_modules/" in folder and (own_name, entry.get("version")) == (name, version):
            entry["resolved"], entry["integrity"] = _empty_package(name, version)
            entry.pop("bin", None)
            is_changed = True
    return json.dumps(lock) if is_changed else text


def _in_pnpm_lock(text: str, name: str, version: str) -> str:
    """pnpm takes a registry's package only from a registry. So its users link to nothing."""
    key = f"'?{re.escape(name)}'?:"
    of_project = rf"(?:  |      ){key}\n +specifier: .*\n +version: "
    of_package = f"      {key} "
    use = rf"(?m)^({of_project}|{of_package}){re.escape(version)}(?:[(_].*)?$"
    return re.sub(use, r"\1link:.left-out", text)


def _in_yarn_lock(text: str, name: str, version: str) -> str:
    address, checksum = _empty_package(name, version)
    tarball = re.escape(f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz")
    entry = rf'resolved ".*{tarball}.*(\n  integrity .*)?'
    return re.sub(entry, f'resolved "{address}"\n  integrity {checksum}', text)


LOCK_EDITS = {
    "package-lock.json": _in_npm_lock,
    "npm-shrinkwrap.json": _in_npm_lock,
    "pnpm-lock.yaml": _in_pnpm_lock,
    "yarn.lock": _in_yarn_lock,
}


def _edited_locks(release: str) -> dict[Path, str]:
    name, _, version = release.rpartition("@")
    edited = {}
    for lock, edit in LOCK_EDITS.items():
        if Path(lock).is_file():
            text = Path(lock).read_text("utf-8")
            new_text = edit(text, name, version)
            if new_text != text:
                edited[Path(lock)] = new_text
    return edited


def _is_in_registry(release: str) -> bool:
    argv = ["npm", "cache", "add", release]
    return subprocess.run(argv, capture_output=True, cwd="/").returncode == 0


def main(logs: Sequence[str]) -> int:
    """Leave out what the logs of a failed install name, or with none, what earlier ones did.

    The status is 0 if anything more was left out.
    """
    before = _listed(LEFT_OUT)
    if logs:
        texts = [Path(log).read_text("utf-8", "replace") for log in logs if Path(log).is_file()]
        missing = releases_not_found("\n".join(texts)) - before
    else:
        locked = filter(_edited_locks, _listed(EARLIER))
        missing = {release for release in locked if not _is_in_registry(release)}
    if len(before | missing) > MOST_LEFT_OUT:
        return 1
    left_out = set()
    for release in missing:
        for lock, text in _edited_locks(release).items():
            lock.write_text(text, "utf-8")
            left_out.add(release)
    if not left_out:
        return 1
    LEFT_OUT.write_text(" ".join(sorted(before | left_out)))
    EARLIER.write_text(" ".join(sorted(_listed(EARLIER) | left_out)))
    return 0
