"""Input files into a study. Every mistake that can be seen on disk is reported from here."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from armslength import trees
from armslength.errors import InputError
from armslength.metrics.table import check_primary
from armslength.study.config import ArmConfig, Exclusion, Receipt, StudyConfig
from armslength.study.input_folder import Folder
from armslength.study.load_task import load_task
from armslength.study.model import Arm, Checks, Study, TreeHash, TreeStore
from armslength.study.parsing import choices, decode
from armslength.trees import Tree

TOOLS_FILE = re.compile(r"\.(git(keep|ignore|attributes)|keep|[_#].*|.*\.sw.)")  # git's, editors'


def load_study(inputs: Tree) -> Study:
    root, store = Folder("", inputs), TreeStore()
    config = root.config("study.toml", StudyConfig)
    check_primary(config.analysis)
    arm_folders = root.folder("arms").folders()
    for stray in {"AGENTS.md", "CLAUDE.md", ".claude", ".agents"} & root.folder("arms").tree.keys():
        raise InputError(f"arms/{stray} would be ignored. Move it under arms/NAME/files/.")
    if not arm_folders:
        raise InputError("arms/ has no arm. Add a folder, such as an empty arms/native/.")
    control = config.control or ("native" if "native" in arm_folders else min(arm_folders))
    if config.control is None and control != "native" and len(arm_folders) > 1:
        raise InputError(f"study.toml: 'control' is missing. {choices('', arm_folders)}")
    if control not in arm_folders:
        raise InputError(
            f"study.toml: 'control' is '{control}', but there is no arms/{control}/. "
            + choices(control, arm_folders)
        )
    names = sorted(arm_folders, key=lambda name: name != control)
    arms = {name: _load_arm(name, arm_folders, store) for name in names}
    present_names({name: arm.former_names for name, arm in arms.items()})
    oracles = root.folder("oracles")
    tasks = {
        name: load_task(name, folder, oracles, store, inputs)
        for name, folder in root.folder("benchmarks").folders().items()
    }
    if not tasks:
        raise InputError("benchmarks/ has no task. Add benchmarks/NAME/ with issue.md and base/.")
    check_exclusions(config.exclude, tasks)
    for arm in arms.values():
        for name in arm.by_task.keys() - tasks.keys():
            raise InputError(f"arms/{arm.name}/tasks/{name} is no task. {choices(name, tasks)}")
    for name, part in config.parts.items():
        for gone in {*part.arms_with, *part.arms_without} - arms.keys():
            raise InputError(f"study.toml: the part '{name}' names no arm '{gone}'. Put it back.")
    agent_files = store.add(root.folder("agent").tree)
    checks = Checks(config.checks, store.add(root.folder("checks").tree))
    return Study(config, control, arms, tasks, agent_files, inputs, store, checks)


def check_exclusions(exclusions: Sequence[Exclusion], tasks: Collection[str]) -> None:
    for name in filter(None, (exclusion.task for exclusion in exclusions)):
        if name not in tasks:
            known = choices(name, sorted(tasks))
            raise InputError(f"study.toml: 'exclude' names no task '{name}'. {known}")


def present_names(former_names: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """From each arm's former names, the arm that each of them means."""
    present: dict[str, str] = {}
    for arm, names in former_names.items():
        for name in names:
            if name in former_names or present.setdefault(name, arm) != arm:
                raise InputError(
                    f"arms/{arm}/arm.toml: 'former_names' has '{name}', which also means "
                    f"arms/{present.get(name, name)}. Take it out."
                )
    return present


def _load_arm(
    name: str, folders: dict[str, Folder], store: TreeStore, heirs: tuple[str, ...] = ()
) -> Arm:
    folder = folders[name]
    remedy = "Move it under files/ to lay it over the repository."
    folder.allow_only("arm.toml", "files", "home", "tasks", remedy=remedy)
    for misplaced in folder.tree:
        if misplaced.startswith(".") and not TOOLS_FILE.fullmatch(misplaced):
            raise InputError(f"{folder.name(misplaced)} would be ignored. {remedy}")
    config = folder.config("arm.toml", ArmConfig)
    where = folder.name("arm.toml")
    parent = Arm("", "", "", "", (), store.add({}), store.add({}))
    if config.extends:
        if config.extends not in folders:
            raise InputError(
                f"{where}: 'extends' is '{config.extends}', which is no arm. "
                + choices(config.extends, folders)
            )
        if config.extends in (name, *heirs):
            raise InputError(f"{where}: 'extends' leads back to this arm. Break the circle.")
        parent = _load_arm(config.extends, folders, store, (name, *heirs))

    def laid(below: Arm, *above: Folder) -> tuple[TreeHash, TreeHash]:
        files, home = (
            store.add(trees.overlay(store[tree], *(_layer(own.folder(place)) for own in above)))
            for tree, place in ((below.files, "files"), (below.home, "home"))
        )
        return files, home

    (files, home), by_task = laid(parent, folder), folder.folder("tasks")
    by_task.allow_only(*by_task.folders(), remedy="Each task has a folder here.")
    for own in by_task.folders().values():
        own.allow_only("files", "home", remedy=remedy)
    for receipt in config.receipts:
        _check_schema(where, receipt, Folder(folder.name("files"), store[files]))
    given = config.model_fields_set
    return Arm(
        name=name,
        description=config.description,
        preamble=config.preamble if "preamble" in given else parent.preamble,
        preflight=config.preflight if "preflight" in given else parent.preflight,
        receipts=(*parent.receipts, *config.receipts),
        files=files,
        home=home,
        by_task={
            task: laid(parent.on(task), folder, by_task.folder(task))
            for task in (*parent.by_task, *by_task.folders())
        },
        accept_cuts=(*parent.accept_cuts, *config.accept_cuts),
        setup=config.setup,
        former_names=tuple(config.former_names),
        invoke=config.invoke if "invoke" in given else parent.invoke,
    )


def _layer(folder: Folder) -> Tree:
    for path, entry in folder.tree.items():
        if entry.kind == "link":
            if trees.link_target(path, entry).split("/")[0] in ("", ".."):
                raise InputError(
                    f"{folder.name(path)} links out of the arm, so the agent would find nothing "
                    "there. Put a copy in its place."
                )
    return folder.tree


def _check_schema(where: str, receipt: Receipt, files: Folder) -> None:
    if receipt.schema_path is None:
        return
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    name = files.name(receipt.schema_path)
    if (content := files.read(receipt.schema_path)) is None:
        raise InputError(f"{where}: 'receipts.schema' names {name}, which is missing. Add it.")
    try:
        schema = json.loads(decode(name, content))
        if not isinstance(schema, dict):
            raise SchemaError("it is not an object")
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except (json.JSONDecodeError, SchemaError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: not a valid JSON Schema: {cause}. Correct it.") from None
