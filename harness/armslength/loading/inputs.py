"""Where a study's input files come from: a folder, or the archive in the wheel."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from armslength import trees
from armslength.agents import all_places
from armslength.agents.places import any_text
from armslength.errors import InputError
from armslength.loading.secret_rule import SUSPECT_NAME, without_secret_files, without_secrets
from armslength.results.manifest import MANIFEST_NAME, Manifest, read_frozen
from armslength.study.ignored import ignored_files
from armslength.study.written import INPUT_ROOTS, bundled_source, read_as_written
from armslength.trees import Entry, Tree

Warn = Callable[[str], None]
IN_A_LAYER = re.compile(
    r"(?P<layer>arms/[^/]+/(tasks/[^/]+/)?(files|home|plugins/[^/]+)/|agent/)(?P<path>.+)",
    re.DOTALL,
)


def _private_paths() -> re.Pattern[str]:
    """A study's owner chose each other file, and git may ignore one for its size alone."""
    places = all_places()
    folders = any_text([*places.folders, ".mcp"])
    files = any_text([*places.personal_instructions, *places.root_files])
    return re.compile(rf"/{folders}[/.]|/{files}|(?i:{SUSPECT_NAME.pattern})[^/]*$")


def _quietly(note: str) -> None:
    pass


def read_inputs(root: Path, warn: Warn = _quietly) -> Tree:
    """Without the secrets that its layers may hold."""
    return _without_secrets(read_as_written(root), root, warn)


def _without_secrets(inputs: Tree, root: Path, warn: Warn) -> Tree:
    """Each layer goes through the rule. Tasks and oracles are data, and stay as they are."""
    layers: dict[str, dict[str, Entry]] = defaultdict(dict)
    kept = {}
    for path, entry in inputs.items():
        inside = IN_A_LAYER.fullmatch(path)
        if inside:
            layers[inside["layer"]][inside["path"]] = entry
        else:
            kept[path] = entry
    may_be_private = _private_paths()
    ignored = ignored_files(root, [path for path in inputs if may_be_private.search(path)])
    for place, files in layers.items():
        own = {path for path in files if place + path in ignored}
        # A command agent is the user's own program, which has to run as it was written.
        rule = without_secret_files if place == "agent/" else without_secrets
        for path, entry in rule(files, own, warn, place).items():
            kept[place + path] = entry
    return dict(sorted(kept.items()))


def bundled_inputs() -> Tree:
    source = bundled_source()
    return trees.read_archive(source) if source.is_file() else read_inputs(source)


def find_inputs(folder: Path | None, warn: Warn = _quietly) -> tuple[Path, Tree, bool]:
    """The study's folder, its inputs, and whether they are the bundled ones for want of any."""
    root = (folder or Path.cwd()).resolve()
    looks_like_study = any((root / name).exists() for name in ("study.toml", "arms", "oracles"))
    if folder is None and not looks_like_study:
        for above in root.parents:
            if (above / "study.toml").is_file():
                raise InputError(
                    f"This is a folder of the study in {above}. Run the command there."
                )
        return root, bundled_inputs(), True
    return root, read_inputs(root, warn), False


def copy_bundled(root: Path) -> None:
    for name in INPUT_ROOTS:
        if os.path.lexists(root / name):
            raise InputError(
                f"{root / name} exists, and nothing is overwritten. "
                "Name a new folder: `armslength init my-study`."
            )
    root.mkdir(parents=True, exist_ok=True)
    trees.write_directory(bundled_inputs(), root)


def snapshot(inputs: Tree, archive: Path) -> Tree:
    """A private copy, so that an edit during a run cannot reach some trials and miss others."""
    trees.write_archive(inputs, archive)
    return trees.read_archive(archive)


def check_study(root: Path) -> list[str]:
    """What has drifted. The study need not load: a deleted input is drift too."""
    frozen = read_frozen(root)
    if not frozen:
        raise InputError(f"{root / MANIFEST_NAME} is missing. Run `armslength freeze` first.")
    return frozen.drift(Manifest.of(read_inputs(root)))
