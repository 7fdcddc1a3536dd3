"""OpenCode's pinned build, with all that it would otherwise download as it runs."""

import json
import mmap
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armslength.builds.npm_packages import NpmPackage
from armslength.builds.pinned_build import ARCHITECTURES, Build
from armslength.builds.ripgrep import RIPGREP_PACKAGES, TOOLS_FOLDER

PROGRAM = "bin/opencode"
RIPGREP = f"{TOOLS_FOLDER}/rg"
MODELS = "models.json"
PLUGIN_LIBRARY = "@opencode-ai/plugin"  # what a layer's tools and plugins import
LIBRARIES = (PLUGIN_LIBRARY, "zod")
LISTED_PROVIDERS = ("anthropic", "openai")
LONGEST_LISTING = 200_000  # bytes, for one provider
# In minified JavaScript: a string, a key, a boolean, or a number with no 0 before its point.
TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")|(\w+)(?=:)|(![01])|(?<!\d)(\.\d+)')


@dataclass(frozen=True)
class OpenCodePackage(NpmPackage):
    """The program, and beside it the part of its own list of models that a trial can use.

    It spends nearly half of its start on that list, which has some 9,000 models.
    """

    def unpack(self, architecture: str, build: Path) -> None:
        super().unpack(architecture, build)
        with (
            (build / PROGRAM).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
        ):
            models = {provider: _listing(program, provider) for provider in LISTED_PROVIDERS}
        (build / MODELS).write_text(json.dumps(models))


def _listing(program: mmap.mmap, provider: str) -> Any:
    start = program.find(f'{{id:"{provider}",env:'.encode())
    script = program[start : start + LONGEST_LISTING].decode(errors="replace")
    listing, _ = json.JSONDecoder().raw_decode(TOKEN.sub(_as_json, script))
    return listing


def _as_json(token: re.Match[str]) -> str:
    string, key, boolean, fraction = token.groups()
    if key:
        return f'"{key}"'
    if boolean:
        return "true" if boolean == "!0" else "false"
    return string or f"0{fraction}"


BUILD = Build(
    program="OpenCode 1.19.5",
    packages=(
        OpenCodePackage(
            name="opencode-linux-x64-baseline",  # it also runs where there is no AVX2
            version="1.19.5",
            sha256={"x86_64": "2249989386aab6b4055d0e8b79fa09874e715c3b15805728543211514b872d88"},
            folder="package",
        ),
        OpenCodePackage(
            name="opencode-linux-arm64",
            version="1.19.5",
            sha256={"aarch64": "ba14f4ce5c8fe567a00bac1c50aafe7eda6e1de7aa37964994c66148a28d529a"},
            folder="package",
        ),
        *RIPGREP_PACKAGES,
        NpmPackage(
            name=PLUGIN_LIBRARY,
            version="1.19.3",
            sha256=dict.fromkeys(
                ARCHITECTURES, "3c749739f32a16b0fd3faaaa3d68aeb0d36d2d6d89a89798b4258f5b5d9c5123"
            ),
            folder="package",
            into=f"node_modules/{PLUGIN_LIBRARY}",
        ),
        NpmPackage(
            name="zod",  # which that imports
            version="4.1.8",
            sha256=dict.fromkeys(
                ARCHITECTURES, "193e3a33dc66d679d522c40e6a5138788646d3c6a5039d0c5c2b3bede83b6635"
            ),
            folder="package",
            into="node_modules/zod",
        ),
    ),
    megabytes=80,
)
