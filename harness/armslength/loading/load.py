"""Input files into a study. Every mistake that can be seen on disk is reported from here."""

from collections.abc import Collection, Mapping, Sequence

from armslength import trees
from armslength.agents import AGENTS, all_places
from armslength.errors import InputError
from armslength.languages.known_languages import check_language
from armslength.loading.load_arm import load_arm
from armslength.loading.load_task import load_task
from armslength.loading.rule_inputs import load_rules
from armslength.metrics.table import check_primary
from armslength.study.config import ArmConfig, Exclusion, StudyConfig
from armslength.study.input_folder import Folder
from armslength.study.model import Arm, Checks, Study, TreeStore
from armslength.study.parsing import choices
from armslength.study.rules_file import RULE_SCRIPTS, RULES_FILE, with_rule_inputs
from armslength.trees import Tree


def load_study(inputs: Tree) -> Study:
    root = Folder("", inputs)
    store = TreeStore()
    config = root.config("study.toml", StudyConfig)
    _check_agent(config.agent.kind, "study.toml: 'agent.kind'")
    check_primary(config.analysis)

    arm_folders = _arm_folders(root.folder("arms"))
    control = _control(config, arm_folders)
    control_first = sorted(arm_folders, key=lambda name: name != control)
    for folder in arm_folders.values():
        kind = folder.config("arm.toml", ArmConfig).agent
        if kind is not None:
            _check_agent(kind, f"{folder.name('arm.toml')}: 'agent'")
    arms = {name: load_arm(name, arm_folders, store) for name in control_first}
    present_names({name: arm.former_names for name, arm in arms.items()})

    oracles = root.folder("oracles")
    tasks = {}
    for name, folder in root.folder("benchmarks").folders().items():
        tasks[name] = load_task(name, folder, oracles, store, inputs)
        check_language(name, tasks[name].config)
    if not tasks:
        raise InputError("benchmarks/ has no task. Add benchmarks/NAME/ with issue.md and base/.")
    _check_names(config, arms, tasks)

    agent_files = store.add(root.folder("agent").tree)
    other_inputs = Folder("", with_rule_inputs(inputs, {})) if RULE_SCRIPTS in inputs else root
    check_files = other_inputs.folder("checks").tree
    checks = Checks(config.checks, store.add(check_files))
    rules = load_rules(RULES_FILE, root.read(RULES_FILE) or b"")
    rule_files = trees.overlay(check_files, trees.subtree(inputs, RULE_SCRIPTS))
    rule_checks = Checks(rules.check_commands, store.add(rule_files))
    return Study(
        config, control, arms, tasks, agent_files, inputs, store, checks, rules, rule_checks
    )


def _check_agent(kind: str, setting: str) -> None:
    if kind not in AGENTS:
        *others, last = map(repr, AGENTS)
        raise InputError(f"{setting} is {kind!r:.80}. It should be {', '.join(others)} or {last}.")


def _arm_folders(arms: Folder) -> dict[str, Folder]:
    folders = arms.folders()
    for name in all_places().in_project:
        if name in arms.tree:
            raise InputError(f"arms/{name} would be ignored. Move it under arms/NAME/files/.")
    if not folders:
        raise InputError("arms/ has no arm. Add a folder, such as an empty arms/native/.")
    return folders


def _control(config: StudyConfig, arms: Collection[str]) -> str:
    if config.control is None:
        if USUAL_CONTROL in arms:
            return USUAL_CONTROL
        if len(arms) > 1:
            raise InputError(f"study.toml: 'control' is missing. {choices('', arms)}")
        return min(arms)
    if config.control not in arms:
        raise InputError(
            f"study.toml: 'control' is '{config.control}', but there is no arms/{config.control}/. "
            + choices(config.control, arms)
        )
    return config.control


def _check_names(config: StudyConfig, arms: Mapping[str, Arm], tasks: Collection[str]) -> None:
    """Each task and arm that another part of the study names must exist."""
    check_exclusions(config.exclude, tasks)
    for arm in arms.values():
        for task in arm.by_task:
            if task not in tasks:
                raise InputError(f"arms/{arm.name}/tasks/{task} is no task. {choices(task, tasks)}")
    for name, part in config.parts.items():
        for named in (*part.arms_with, *part.arms_without):
            if named not in arms:
                raise InputError(
                    f"study.toml: the part '{name}' names no arm '{named}'. Put it back."
                )


def check_exclusions(exclusions: Sequence[Exclusion], tasks: Collection[str]) -> None:
    for exclusion in exclusions:
        if exclusion.task and exclusion.task not in tasks:
            known = choices(exclusion.task, sorted(tasks))
            raise InputError(f"study.toml: 'exclude' names no task '{exclusion.task}'. {known}")


USUAL_CONTROL = "native"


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
