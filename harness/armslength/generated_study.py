"""Writing a study that its owner may then edit."""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field

from armslength import trees
from armslength.agents.command import CommandAgent
from armslength.errors import InputError
from armslength.languages.known_languages import is_code
from armslength.loading.load import load_study
from armslength.loading.rule_inputs import read_rule_inputs, repository_of
from armslength.loading.secret_rule import refuse_secret_settings
from armslength.run.stored.store import REPLACED, RunStore
from armslength.storage import default_place, studies_root, write_atomically
from armslength.study.config import DEFAULT_AGENT, AgentConfig, is_empty
from armslength.study.model import Study
from armslength.study.parsing import decode, read_document, read_if_whole
from armslength.study.programs import pack_program
from armslength.study.rules_file import REPOSITORY_RULES_FILE, rule_inputs_in
from armslength.study.written import INPUT_ROOTS
from armslength.trees import Entry, Tree

MARK = "generated.json"
ABOUT_ARMS = ("control", "analysis", "parts")


class MinedFrom(BaseModel):
    """Where a study's tasks came from, and by which flags, so that a top-up can mine more."""

    repository: str  # from the study's folder
    image: str | None = None
    test_command: str | None = None
    packages: list[str] = []
    whole_suite: bool = False
    install_hosts: list[str] = []
    model_prompts: bool = True


class Mark(BaseModel):
    """Says that armslength wrote this study, and shows whether anyone has edited it since."""

    format: Literal[1] = 1
    sha256: str | None  # of the inputs as they were written; None while they are being written
    # The user's own file of rules, from the study's folder, and what the study was given of rules.
    rules_file: str | None = Field(default=None, exclude_if=is_empty)
    rules_sha256: str | None = Field(default=None, exclude_if=is_empty)
    mined_from: MinedFrom | None = Field(default=None, exclude_if=is_empty)


def toml(table: Mapping[str, Any]) -> Entry:
    """Without what is empty, in the table and in its own tables."""
    kept = _without_empty(table)
    for key, value in kept.items():
        if isinstance(value, dict):
            kept[key] = _without_empty(value)
    return Entry.of(tomli_w.dumps(kept, multiline_strings=True).encode())


def _without_empty(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value not in (None, "", [], (), {})}


def new_study(root: Path, setup: str | None = None) -> dict[str, Entry]:
    """With a control alone, for tasks to be added to."""
    for name in INPUT_ROOTS:
        if os.path.lexists(root / name):
            raise InputError(
                f"{root} has {name} and is no study. Name a new folder with --study DIR."
            )
    return {
        "study.toml": toml({"control": "native", "setup": setup, "agent": {"kind": DEFAULT_AGENT}}),
        "arms/native/arm.toml": toml({"description": "With no layer."}),
    }


def arm_inputs(
    name: str,
    layer: Tree,
    description: str,
    accepted: Sequence[str] = (),
    other_folders: Tree | None = None,
) -> dict[str, Entry]:
    """`other_folders` go beside the layer's files/, such as plugins/."""
    settings = toml({"description": description, "accept_cuts": list(accepted)})
    folder = {"arm.toml": settings, **trees.under("files", layer), **(other_folders or {})}
    return {f"arms/{name}/{path}": entry for path, entry in folder.items()}


def write_study(
    inputs: Tree, root: Path, rules_file: Path | None = None, mined_from: MinedFrom | None = None
) -> None:
    """It replaces inputs that it wrote and nobody edited. Results always stay.

    `rules_file` is where its user keeps the rules, or would, and so where a regrade looks.
    """
    inputs = trees.overlay(inputs)
    present = _present_inputs(root) if root.is_dir() else {}
    digest = trees.digest(inputs)
    if trees.digest(present) != digest:
        load_study(inputs)  # refuses a faulty study before anything is replaced
    root.mkdir(parents=True, exist_ok=True)
    _link_from_studies_root(root)
    new_mark = Mark(sha256=digest, mined_from=mined_from)
    if rules_file:
        new_mark.rules_file = os.path.relpath(os.path.abspath(rules_file), root.resolve())
        new_mark.rules_sha256 = trees.digest(rule_inputs_in(inputs))
    mark_path = root / MARK
    if trees.digest(present) == digest:
        if mark_path.exists():
            write_atomically(mark_path, new_mark.model_dump_json() + "\n")
        return

    mark = read_document(mark_path, Mark) if mark_path.exists() else Mark(sha256="")
    if present and mark.sha256 not in (None, trees.digest(present)):
        raise InputError(
            f"{root} has a study that was written or edited by hand, and it is kept. Run it with "
            f"`armslength run --study {root}`, or name a new folder with --output."
        )
    if mark.sha256:
        _keep_for_paid_runs(present, root)
    write_atomically(mark_path, Mark(sha256=None).model_dump_json() + "\n")
    for name in present.keys() & INPUT_ROOTS:
        if present[name].kind == "directory":
            shutil.rmtree(root / name)
        else:
            (root / name).unlink()
    trees.write_directory(inputs, root)
    write_atomically(mark_path, new_mark.model_dump_json() + "\n")


def add_rules(root: Path, rules: Tree) -> None:
    """To a study that has none."""
    _add_files(root, rules, rules_sha256=trees.digest(rule_inputs_in(rules)))


def add_tasks_for(run: RunStore, tasks: Tree) -> None:
    """To the study that this run goes by. Other runs keep the study that they had."""
    root = run.folder.parents[1]
    replaced = run.replaced_study
    if replaced:
        inputs = trees.overlay(replaced.inputs, tasks)
        write_atomically(run.folder / REPLACED, trees.archive_chunks(inputs))
    else:
        _keep_for_paid_runs(_present_inputs(root), root, other_than=run.folder)
        _add_files(root, tasks)


def _add_files(root: Path, files: Tree, rules_sha256: str | None = None) -> None:
    """The study still counts as unedited if it did before."""
    mark = read_if_whole(root / MARK, Mark)
    is_unedited = mark and mark.sha256 == trees.digest(_present_inputs(root))
    trees.write_directory(files, root)
    if mark and is_unedited:
        mark.sha256 = trees.digest(_present_inputs(root))
        mark.rules_sha256 = rules_sha256 or mark.rules_sha256
        write_atomically(root / MARK, mark.model_dump_json() + "\n")


def _present_inputs(root: Path) -> Tree:
    return trees.read_directory(root, lambda path: path.split("/")[0] in INPUT_ROOTS)


def todays_rules(root: Path, study: Study) -> Tree:
    """The rules that its user has written by now, as inputs. Empty if there are none.

    Those of a generated study are in the user's own file, unless the study's copy was edited.
    """
    own = rule_inputs_in(study.inputs)
    mark = read_if_whole(root / MARK, Mark)
    if not mark or trees.digest(own) != (mark.rules_sha256 or trees.digest({})):
        return own
    repository = repository_of(Path.cwd())
    if mark.rules_file:
        file = Path(os.path.abspath(root / mark.rules_file))
    elif repository and str(root).startswith(str(default_place(repository))):
        file = repository / REPOSITORY_RULES_FILE  # an earlier release wrote this study
    else:
        return {}
    return rule_inputs_in(read_rule_inputs(file)) if file.exists() else {}


def _link_from_studies_root(root: Path) -> None:
    """So that a run's name is enough to find it."""
    if root.resolve().is_relative_to(studies_root()):
        return
    with suppress(OSError):
        studies_root().mkdir(parents=True, exist_ok=True)
        default_place(root, "-link").symlink_to(root.resolve())


def _keep_for_paid_runs(replaced: Tree, root: Path, other_than: Path | None = None) -> None:
    """Each keeps a copy of its study, so that it can still be resumed and regraded."""
    for run in root.glob("results/*/"):
        if run == other_than or run.name.endswith("-rehearsal") or (run / REPLACED).exists():
            continue
        partial = run / f".{REPLACED}"
        trees.write_archive(replaced, partial)
        partial.rename(run / REPLACED)


def borrowed(study: Study) -> tuple[dict[str, Entry], dict[str, Any]]:
    """A study's inputs and settings, without its arms."""
    refuse_secret_settings(study.config.agent)
    inputs = study.inputs
    settings = tomllib.loads(decode("study.toml", inputs["study.toml"].read()))
    kept = {path: entry for path, entry in inputs.items() if path.split("/")[0] != "arms"}
    return kept, {key: value for key, value in settings.items() if key not in ABOUT_ARMS}


def agent_of(kind: str | None, command: str | None) -> tuple[dict[str, Any], Tree]:
    """The settings and files of the agent that the flags name."""
    if command:
        program = pack_program(command)
        agent = {"kind": CommandAgent.kind, "command": ["sh", "-c", program.command]}
        refuse_secret_settings(AgentConfig.model_validate(agent))
        return {"agent": agent}, trees.under("agent", program.files)
    if kind == CommandAgent.kind:
        raise InputError("--agent command needs its command. Add --command 'bash run.sh'.")
    if kind:
        return {"agent": {"kind": kind}}, {}
    return {}, {}


def refuse_layer_in_command(command: str | None, folder: Path, layer: Tree) -> None:
    """A file that the command names goes to every arm, so the control would get the layer too.

    `folder` is where the layer's files are. A script among them may be the agent itself.
    """
    if not command:
        return
    sources = pack_program(command).sources
    for path in trees.files(layer):
        if (folder / path).resolve() in sources and not is_code(path):
            raise InputError(
                f"--command names {path}, which is part of what is being tested. A file that it "
                "names is copied to every arm, so the control would get that one too. Put the "
                "command in a script, and name only the script: it sees each arm's own files."
            )


def prices_of(model: str | None, price: str | None) -> dict[str, Any]:
    """The table for --price. Cached tokens cost as much as others, unless their prices follow."""
    if not price:
        return {}
    if not (model and re.fullmatch(r"[0-9]*\.?[0-9]+(,[0-9]*\.?[0-9]+){1,3}", price)):
        raise InputError(
            "--price goes with --model, and is INPUT,OUTPUT or INPUT,OUTPUT,CACHE_READ,CACHE_WRITE "
            "in dollars for a million tokens, such as 3,15."
        )
    rates = [float(rate) for rate in price.split(",")]
    names = ("input", "output", "cache_read", "cache_write")
    return {model: dict(zip(names, [*rates, rates[0], rates[0]], strict=False))}
