"""The commands of 'setup', where they run in an install's sandbox for lack of an image."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from armslength.languages.ecosystem import DependenciesUnavailable, Registries
from armslength.languages.known_languages import LANGUAGES
from armslength.sandbox.layout import PACKAGES

NO_ROOT = (
    f"In bubblewrap it has no root, and can write only to the project and to {PACKAGES}, whose "
    "bin/ is on PATH. Install system packages on this machine, or use --sandbox docker."
)


def setup_script(commands: Sequence[str]) -> str:
    lines = [f"sh -ec {shlex.quote(command)}" for command in commands]
    return "\n".join([f"mkdir -p {PACKAGES}/bin", *lines])


def setup_failure(cause: str) -> DependenciesUnavailable:
    return DependenciesUnavailable("the command of --setup or 'setup' fails", cause)


def with_all_registries(own: Registries) -> Registries:
    """A command may use any package manager."""
    found = []
    for language in LANGUAGES.values():
        if language.ecosystem:
            with suppress(DependenciesUnavailable):  # this machine lacks its tools
                found.append(language.ecosystem.registries())
    urls: list[str] = []
    variables: dict[str, str] = {}
    certificates: list[Path] = []
    for registries in (*found, own):
        urls += registries.urls
        variables |= registries.variables
        certificates += registries.certificates
    return Registries(urls, variables, certificates)
