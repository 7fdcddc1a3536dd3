"""bugs.toml: the edits that turn a task's services into its clean build and its buggy ones."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from armslength.errors import InputError
from armslength.study.config import Config, Seconds, Text
from armslength.study.parsing import choices, parse_toml
from armslength.trees import Entry, Tree

AS_SHIPPED = "as shipped"
CAUGHT = "caught"
FLAKY = "flaky"
MISSED = "missed"
UNSTABLE = "unstable baseline"
Build = Mapping[str, Tree]  # each service's files


class Edit(Config):
    """A replacement of one piece of text in one of a service's files."""

    service: Text | None = None
    file: Text
    find: Text
    replace: str


class Bug(Edit):
    """An edit that plants a bug."""

    name: Annotated[str, Field(min_length=1, max_length=80)]


class BugsConfig(Config):
    """A task's bugs.toml."""

    runs: int = Field(default=10, ge=1, le=1000)
    seconds_per_test: Seconds = 10
    vary_source: bool = True
    fixes: list[Edit] = []
    bugs: list[Bug] = []


@dataclass(frozen=True)
class Bugs:
    """The builds of a task's app: a clean one, and one for each bug."""

    config: BugsConfig
    clean: Build
    buggy: Mapping[str, Build]  # by the bug's name
    edited: frozenset[tuple[str, str]]  # service and path of each file in which builds differ


def read_bugs(where: str, content: bytes, services: Build) -> Bugs:
    config = parse_toml(where, content, BugsConfig)
    if not services:
        raise InputError(f"{where}: the task has no app. Add it under [[services]] in task.toml.")
    if not (config.bugs or config.fixes):
        raise InputError(f"{where} has no bug. Add [[bugs]] with name, file, find and replace.")
    clean = services
    for number, fix in enumerate(config.fixes, start=1):
        clean = _apply(f"{where}: fix {number}", fix, clean)

    buggy = {}
    if config.fixes:
        buggy[AS_SHIPPED] = services
    for bug in config.bugs:
        if bug.name == AS_SHIPPED or bug.name in buggy:
            raise InputError(f"{where}: the name '{bug.name}' is taken. Give the bug another.")
        place = f"{where}: the bug '{bug.name}'"
        if config.fixes:
            place += " (after the fixes)"
        buggy[bug.name] = _apply(place, bug, clean)

    seen: dict[frozenset[tuple[str, str, str]], str] = {frozenset(): "the clean build"}
    edited: set[tuple[str, str]] = set()
    for name, build in buggy.items():
        changes = _changes(clean, build)
        if changes in seen:
            raise InputError(
                f"{where}: the bug '{name}' is the same as {seen[changes]}. Change or remove it."
            )
        seen[changes] = f"'{name}'"
        edited.update((service, path) for service, path, _ in changes)
    return Bugs(config, clean, buggy, frozenset(edited))


def _changes(clean: Build, build: Build) -> frozenset[tuple[str, str, str]]:
    """The service, path and hash of each file that differs from the clean build."""
    changes = set()
    for service, files in build.items():
        for path, entry in files.items():
            original = clean[service][path]
            if entry is not original and entry.sha256 != original.sha256:
                changes.add((service, path, entry.sha256))
    return frozenset(changes)


def _lines(text: str) -> list[bytes]:
    return text.replace("\r\n", "\n").encode().split(b"\n")


def _apply(where: str, edit: Edit, build: Build) -> Build:
    service = _service(where, edit, build)
    files = {path: entry for path, entry in build[service].items() if entry.kind == "file"}
    if edit.file not in files:
        remedy = choices(edit.file, files) if files else "Put the service's files in the study."
        raise InputError(f"{where}: the service '{service}' has no file {edit.file}. {remedy}")
    content = files[edit.file].read()
    # A lookahead also counts matches that overlap. The file may have either line ending.
    pattern = rb"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _lines(edit.find)))
    matches = list(re.finditer(b"(?=(%b))" % pattern, content))
    if len(matches) != 1:
        remedy = "Add the text around it." if matches else "Copy it from there, with its spaces."
        raise InputError(
            f"{where}: 'find' matches {len(matches)} times in {service}/{edit.file}, "
            f"and must match once. {remedy}"
        )
    start, end = matches[0].span(1)
    line_ending = b"\r\n" if b"\r\n" in content else b"\n"
    replacement = line_ending.join(_lines(edit.replace))
    edited = Entry.of(content[:start] + replacement + content[end:], files[edit.file].mode)
    return {**build, service: {**build[service], edit.file: edited}}


def _service(where: str, edit: Edit, build: Build) -> str:
    """A task with one service need not name it."""
    if not edit.service:
        if len(build) == 1:
            return next(iter(build))
        raise InputError(f"{where}: 'service' is missing. {choices('', build)}")
    if edit.service not in build:
        known = choices(edit.service, build)
        raise InputError(f"{where}: there is no service '{edit.service}'. {known}")
    return edit.service
