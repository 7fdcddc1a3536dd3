"""What `compare` and `ablate` share in a repository: settings, a look at the layers, and tasks."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from armslength.agents import AGENTS, all_places
from armslength.agents.claude_plugins.plugin import Plugin
from armslength.audit.delivery_report import ARRIVED
from armslength.compare.compared_arm import ComparedArm
from armslength.compare.kept_prompts import kept_prompts
from armslength.compare.setup_task import SetupProject
from armslength.errors import InputError, SetupError
from armslength.generated_study import agent_of, toml
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.loading.plugin_copies import PluginFlags
from armslength.loading.rule_inputs import read_rule_inputs
from armslength.loading.secret_rule import refuse_secret_checks
from armslength.mining.add_tasks import with_any_task
from armslength.mining.history import History
from armslength.mining.miner import Miner
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.results.trial_records import PartDelivery
from armslength.run.checks.delivery_check import Layers, prove_delivery
from armslength.run.checks.layer_warnings import warn_of_layers
from armslength.run.checks.provider_check import find_providers
from armslength.run.planning.plan import Choices, make_plan
from armslength.run.preparation import Preparation
from armslength.run.progress import Progress
from armslength.study.config import CHECK_NAME, DEFAULT_AGENT
from armslength.study.model import Study
from armslength.study.programs import FIRST_SCRIPT
from armslength.study.rules_file import REPOSITORY_RULES_FILE, with_rule_inputs
from armslength.trees import Entry, Tree
from armslength.workbench.opening import EngineChoice, open_workbench
from armslength.workbench.workbench import Workbench

NAMED_CHECK = re.compile(rf"(?s)(?P<name>{CHECK_NAME})=(?P<command>.*\S.*)", re.ASCII)


def no_layer(folder: Path) -> InputError:
    places = all_places()
    folders = [f"{name}/" for name in places.folders]
    *others, last = [*places.main_instructions, *folders, *places.root_files]
    return InputError(
        f"{folder} has no layer: no {', '.join(others)} or {last}. "
        "Write one; it need not be committed."
    )


@dataclass(frozen=True)
class CompareOptions:
    """The flags that `compare` and `ablate` share."""

    choices: Choices
    engine: EngineChoice
    mining: MiningOptions
    command: str | None = None
    setup: str | None = None
    checks: Sequence[str] = ()
    output: Path | None = None
    prices: Mapping[str, Any] = field(default_factory=dict)
    secrets: Sequence[str] = ()  # the names of variables to pass to the agent
    rules: Path | None = None
    model_prompts: bool = True  # whether --model also writes the tasks' prompts
    plugins: PluginFlags = field(default_factory=PluginFlags)

    def rules_file(self, root: Path) -> Path:
        """The repository's own need not exist."""
        return self.rules or root / REPOSITORY_RULES_FILE

    def rule_inputs(self, root: Path) -> Tree:
        file = self.rules_file(root)
        return read_rule_inputs(file) if self.rules or os.path.lexists(file) else {}

    def shared_by_arms(self, root: Path) -> tuple[dict[str, Any], dict[str, Entry]]:
        """The settings and the files that these flags give to all arms."""
        agent, agent_files = agent_of(self.choices.agent, self.command)
        files = dict(agent_files)
        checks: dict[str, str] = {}
        for given in self.checks:
            check = NAMED_CHECK.fullmatch(given)
            if not check or check["name"] in checks:
                raise InputError(
                    f"--check is '{given}'. Give each a name of its own and a command, as in "
                    "--check 'lint=ruff check .'. A name has only letters, digits, - and _."
                )
            command, script = _with_script(check["command"].strip(), root)
            checks[check["name"]] = command
            for path, entry in script.items():
                files[f"checks/{path}"] = entry
        refuse_secret_checks(checks)
        settings = {"setup": self.setup, "checks": checks, **agent, "prices": dict(self.prices)}
        return settings, files


def agent_kind(settings: Mapping[str, Any]) -> str:
    return str(settings.get("agent", {}).get("kind", DEFAULT_AGENT))


def _with_script(command: str, root: Path) -> tuple[str, Tree]:
    """Today's copy of the script that it starts: old commits lack it, and an agent may edit it."""
    word = FIRST_SCRIPT.match(command)
    if not word:
        return command, {}
    path = Path(os.path.abspath(os.path.expanduser(word[1])))
    if not path.is_file() or path.parts[1] in ("usr", "bin"):
        return command, {}
    if path.is_relative_to(root):
        place = path.relative_to(root).as_posix()
    else:
        place = f".checks/{path.name}"
    command = command[: word.start(1)] + shlex.quote(f"./{place}") + command[word.end(1) :]
    return command, {place: Entry.of(path.read_bytes(), 0o755)}


def accepted_cuts(parts: Sequence[PartDelivery]) -> list[str]:
    """As patterns for `accept_cuts`: a layer is tried as it really arrives."""
    return [glob.escape(part.name) for part in parts if part.problem]


def check_layers(
    root: Path,
    settings: Mapping[str, Any],
    files: Tree,
    arms: Sequence[ComparedArm],
    options: CompareOptions,
    progress: Progress,
    project: Callable[[], SetupProject | None],
    may_be_all: bool = False,
) -> Layers:
    """What of each reaches the model. It is free, and also finds a missing key before any wait.

    This sandbox lacks the tasks' packages, so missing programs are named only if `may_be_all`:
    when perhaps no run will follow to name them.
    """
    plain_settings = {**settings, "checks": {}, "analysis": {}, "control": arms[0].name}
    inputs = {"study.toml": toml(plain_settings), **with_rule_inputs(files, {})}
    for arm in arms:
        inputs |= arm.inputs(["*"])
    wanted = replace(options.choices, tasks=(), suites=(), arms=(), repeats=1, focus=False)
    study, plan = make_plan(with_any_task(inputs), wanted, None)
    find_providers(study, plan, progress)
    if not AGENTS[plan.agent.kind].build:
        return {}
    for_setup = project() if study.setup else None
    studies = [with_any_task(inputs, task) for task in for_setup.tasks()] if for_setup else [study]
    with open_workbench(root, study.trees, options.engine, progress.notify) as workbench:
        prepared = _prepare_first_that_works(workbench, studies, wanted, progress, project)
        prepared.check_agent()
        warn_of_layers(prepared, has_real_tasks=False, checks_sandbox=may_be_all)
        found = prove_delivery(prepared)
    problems = [part.problem for part in all_parts(found) if part.problem]
    for problem in dict.fromkeys(problems):
        progress.warn(problem)
    for arm in arms:
        if arm.tested_plugin:
            _refuse_unseen_plugin(arm.tested_plugin, found[arm.name], bool(options.choices.model))
    return found


def _refuse_unseen_plugin(plugin: Plugin, parts: Sequence[PartDelivery], is_paid: bool) -> None:
    """Where the plugin is all that the arm adds, something of it has to work."""
    for part in parts:
        if part.name == plugin.id and part.problem:
            raise InputError(f"{part.problem.rstrip('.')}. Nothing was run.")
    own = [part for part in parts if plugin.name_of("") in part.name and part.kind != "file"]
    working = [part for part in own if part.tokens or not part.problem]
    if is_paid and own and not working:
        raise InputError(
            "No part of the plugin works in a trial, so the arms would be alike. The warnings "
            "say why. Nothing was spent."
        )


def _prepare_first_that_works(
    workbench: Workbench,
    studies: Sequence[Study],
    choices: Choices,
    progress: Progress,
    project: Callable[[], SetupProject | None],
) -> Preparation:
    def real_project() -> Tree:
        try:
            found = project()
        except InputError:  # as with no commit yet. A run checks its own tasks again
            return {}
        return found.tree if found else {}

    failures = []
    for each in studies:
        study, plan = make_plan(each, choices, None)
        try:
            own = replace(workbench, trees=study.trees)
            return Preparation(own, study, plan, progress, real_project=real_project)
        except (DependenciesUnavailable, SetupError) as failure:
            failures.append(failure)
    raise failures[0]


def refuse_unseen(found: Layers) -> None:
    if found and not any(part.state in ARRIVED for part in all_parts(found)):
        raise InputError(
            "No part of the layer reaches the model, so the arms would be alike. Fix it, or try "
            "another --agent. Nothing was spent."
        )


def all_parts(layers: Layers) -> list[PartDelivery]:
    return list(chain.from_iterable(layers.values()))


def mine_for(
    history: History,
    root: Path,
    inputs: Tree,
    options: CompareOptions,
    progress: Progress,
    known: Collection[str] = (),
) -> MiningResult:
    """Tasks for a study that has all else. `known` commits are its tasks already."""
    study = with_any_task(inputs)
    prompts = None
    if options.model_prompts:
        prompts = kept_prompts(options.choices, study.config, progress)
    with open_workbench(root, study.trees, options.engine, progress.notify) as workbench:
        miner = Miner(history, options.mining, study, workbench, progress)
        if not prompts:
            return miner.mine(known)
        try:
            mined = miner.mine(known, prompts)
        finally:
            prompts.say_cost()
    prompts.keep()
    mined.prompts_cost = prompts.usage
    return mined
