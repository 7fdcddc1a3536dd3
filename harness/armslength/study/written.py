"""A study's input files as they are on disk.

The wheel's build imports this, and has none of the package's dependencies.
"""

from functools import cache
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.trees import Tree

INPUT_ROOTS = (
    "study.toml",
    "rules.toml",
    "agent",
    "arms",
    "benchmarks",
    "oracles",
    "checks",
    "services",
)
PACKAGE = Path(__file__).resolve().parents[1]


def read_as_written(root: Path) -> Tree:
    if not (root / "study.toml").exists():
        raise InputError(
            f"{root / 'study.toml'} is missing. Run `armslength init` to make a study, "
            "or name one with --study DIR."
        )
    inputs = trees.read_directory(root, lambda path: path.split("/")[0] in INPUT_ROOTS)
    for path in inputs:
        if any("\ud800" <= character <= "\udfff" for character in path):
            raise InputError(
                f"{path!a}: the file's name is not UTF-8. Rename it, or set PYTHONUTF8=1."
            )
    return inputs


def bundled_source() -> Path:
    """The wheel carries the bundled study as an archive; a checkout is that study."""
    archive = PACKAGE / "bundled.tar"
    return archive if archive.exists() else PACKAGE.parents[1]


@cache
def harness_digest() -> str:
    """For the key of a cached result that any change to armslength could make wrong."""
    return trees.digest(trees.read_directory(PACKAGE, lambda path: path != "bundled.tar"))
