"""Finds the layer to ablate, its parts and its tasks, in a repository or in a study."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents.claude_plugins.installation import SETTINGS, enabled_in
from armslength.agents.settings_files import settings_at
from armslength.compare import repository_setup
from armslength.compare.ablation_design import WHOLE, AblationDesign, pieces_to_vary
from armslength.compare.ablation_steps import AblationSteps
from armslength.compare.compared_arm import ComparedArm
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.repository_setup import CompareOptions
from armslength.compare.setup_task import SetupProject
from armslength.errors import InputError
from armslength.generated_study import borrowed, refuse_layer_in_command, toml
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.plugin_copies import PluginCopies
from armslength.loading.secret_rule import with_secrets
from armslength.mining.add_tasks import open_history, working_layer
from armslength.mining.no_tasks import NoTasks
from armslength.mining.pins import wants_no_oracle
from armslength.run.progress import Progress
from armslength.storage import default_place
from armslength.study.config import CHECK, Analysis
from armslength.study.model import Arm, Study
from armslength.study.parsing import choices
from armslength.study.rules_file import RULES_FILE, with_rule_inputs
from armslength.trees import Tree

NEEDS_TESTS = (
    "ablate needs tests, to know that a part can go without harm. To see what one part does to "
    "rules and cost, run `armslength compare --no-oracle --without PART`."
)


@dataclass(frozen=True)
class LayerSource:
    """Which layer to ablate. With no study, it is in the current folder's study or repository."""

    study: Path | None = None
    arm: str | None = None
    parts: Sequence[str] = ()
    primary: str | None = None


@contextmanager
def prepare_ablation(
    source: LayerSource, options: CompareOptions, progress: Progress
) -> Iterator[tuple[AblationSteps, Study]]:
    """What the steps share, and a study of the whole layer on all tasks. Only prompts cost.

    Mined tasks are in a scratch folder, which lasts until the context ends.
    """
    if source.study or Path("study.toml").exists():
        home = (source.study or Path.cwd()).resolve()
        study = load_study(read_inputs(home, progress.warn))
        arm = _arm_to_split(study, source.arm or "")
        layer = study.trees[arm.files]
        refuse_layer_in_command(options.command, home / "arms" / arm.name / "files", layer)
        project = partial(SetupProject.of_study, study)
        steps = _plan_steps(
            home, layer, lambda files: {}, study, project, source, options, progress
        )
        yield steps, load_study(_with_whole_layer(steps))
        return

    with open_history(Path.cwd(), options.rules) as history:
        layer = working_layer(history, progress)
        if not layer:
            raise repository_setup.no_layer(history.root)
        refuse_layer_in_command(options.command, history.root, layer)
        at_head = partial(SetupProject.at_head, history)
        copies = PluginCopies(options.plugins, progress.warn, progress.notify, history.root)
        enabled = copies.enabled_by(layer, history.work_tree())
        copies.refuse_unknown_options(enabled)
        plugins_of = partial(_plugins_if_enabled, copies.arm_folders(enabled))
        steps = _plan_steps(
            history.root, layer, plugins_of, None, at_head, source, options, progress
        )
        if wants_no_oracle(options.mining, history):
            raise InputError(f"The pinned commits are for tasks with no oracle. {NEEDS_TESTS}")
        try:
            mined = repository_setup.mine_for(
                history, steps.root, _with_whole_layer(steps), options, progress
            )
        except NoTasks as error:
            raise InputError(f"{error}\n\n{NEEDS_TESTS}") from None
        steps = replace(
            steps, inputs={**steps.inputs, **mined.inputs}, prompts_cost=mined.prompts_cost
        )
        yield steps, load_study(_with_whole_layer(steps))


def _plugins_if_enabled(plugins: Tree, files: Tree) -> Tree:
    """They go with the settings, which are a part only if --part names them."""
    return plugins if enabled_in(settings_at(files, SETTINGS)) else {}


def _arm_to_split(study: Study, name: str) -> Arm:
    with_files = [arm.name for arm in study.arms.values() if study.trees[arm.files]]
    if not name and len(with_files) == 1:
        name = with_files[0]
    if name not in with_files:
        raise InputError(f"Name an arm that has files, with --arm. {choices(name, with_files)}")
    arm = study.arms[name]
    if arm.preamble or arm.preflight or arm.receipts or arm.setup or study.trees[arm.home]:
        raise InputError(f"arms/{name} has more than files/, which is all that can be split.")
    return arm


def _plan_steps(
    home: Path,
    layer: Tree,
    plugins_of: Callable[[Tree], Tree],
    study: Study | None,
    project: Callable[[], SetupProject | None],
    source: LayerSource,
    options: CompareOptions,
    progress: Progress,
) -> AblationSteps:
    root = options.output or default_place(home, "-ablate")
    inputs, settings = borrowed(study) if study else ({}, {})
    from_flags, files = options.shared_by_arms(home)
    inputs |= files
    rules_file = home / RULES_FILE
    if options.rules or not study:
        rules_file = options.rules_file(home)
        inputs = with_rule_inputs(inputs, options.rule_inputs(home))
    from_flags["checks"] = settings.get("checks", {}) | from_flags["checks"]
    settings |= {key: value for key, value in from_flags.items() if value}
    settings = with_secrets(settings, options.secrets)
    analysis = study.config.analysis if study else Analysis()
    settings["analysis"] = _analysis(analysis, source.primary, from_flags["checks"])

    agent_files = {path: entry for path, entry in inputs.items() if path.startswith("agent/")}
    whole = ComparedArm(WHOLE, layer, plugins=plugins_of(layer))
    delivery = repository_setup.check_layers(
        root, {**settings, "exclude": []}, agent_files, [whole], options, progress, project
    )
    repository_setup.refuse_unseen(delivery)
    parts = delivery.get(WHOLE, ())
    unseen = [part.name for part in parts if part.state == "missing"]
    agent = repository_setup.agent_kind(settings)
    pieces = pieces_to_vary(layer, source.parts, agent, unseen)
    design = AblationDesign(layer, pieces, agent, repository_setup.accepted_cuts(parts), plugins_of)
    drafter = None if RULES_FILE in inputs else Drafter(layer, {}, agent, rules_file)
    return AblationSteps(root, inputs, settings, design, options, progress, rules_file, drafter)


def _analysis(own: Analysis, primary: str | None, checks: dict[str, str]) -> dict[str, Any]:
    """The study's own, unless --primary names another outcome. Its claim is about other arms."""
    analysis = own.model_dump(exclude={"claim"}, exclude_defaults=True)
    if primary in checks:
        primary = f"{CHECK}{primary}"
    analysis["primary"] = primary or own.primary
    return analysis


def _with_whole_layer(steps: AblationSteps) -> Tree:
    whole = steps.design.arm(WHOLE, steps.design.pieces)
    return trees.overlay(steps.inputs, {"study.toml": toml(steps.settings), **whole})
