"""Two arms compared on the tasks that a repository's commits make."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents import AGENTS
from armslength.analysis.power import fewest_tasks
from armslength.compare import repository_setup
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.first_tasks import (
    describe_still_to_mine,
    tasks_still_to_mine,
    with_first_tasks_only,
)
from armslength.compare.further_tasks import mined_from
from armslength.compare.pull_request import FailConditions
from armslength.compare.remembered import CompareMemory
from armslength.compare.repository_arms import Contest
from armslength.compare.repository_setup import CompareOptions, accepted_cuts
from armslength.compare.setup_task import SetupProject
from armslength.compare.task_fallback import mine_or_fall_back
from armslength.compare.unseen_difference import unseen_difference
from armslength.errors import InputError
from armslength.gateway.providers import find_accounts
from armslength.generated_study import refuse_layer_in_command, toml, write_study
from armslength.loading.open_study import open_study
from armslength.loading.plugin_copies import PluginCopies
from armslength.loading.secret_rule import with_secrets
from armslength.mining.add_tasks import open_history, with_any_task, working_layer, write_notes
from armslength.mining.history import History
from armslength.mining.mining_options import USUAL_LIMIT
from armslength.mining.pins import wants_no_oracle
from armslength.report import arm_names
from armslength.report.markdown import markdown_summary
from armslength.report.numbers import dollars
from armslength.report.outlook import CostGuess, guess_trial_cost, outlook
from armslength.report.sizing import SPEND_ANYWAY
from armslength.results.records import Results
from armslength.results.usage import Usage
from armslength.run.checks.delivery_check import Layers
from armslength.run.planning.plan import Choices
from armslength.run.preparation import Preparation
from armslength.run.progress import Progress
from armslength.run.start import AddRules, run_study
from armslength.storage import default_place, write_atomically
from armslength.study.model import Study
from armslength.study.rules_file import RULES_FILE
from armslength.trees import Tree

MOST_TASKS = 100
FEWEST_TASKS_TO_FOCUS = 10
MOST_REPEATS = 5
USUAL_REPEATS = 3


@dataclass
class CompareOutcome:
    """What `compare` found. It has no trials if it stopped after checking the layers."""

    results: Results
    folder: Path
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the conditions of --fail-on

    def write_summary(self, path: Path | None) -> Path:
        path = path or self.folder / "summary.md"
        write_atomically(path, markdown_summary(self.results, self.notes, self.failures))
        return path


def compare_layer(
    options: CompareOptions,
    make_contest: Callable[[History, Tree, PluginCopies], Contest],
    fail_on: FailConditions | None,
    progress: Progress,
) -> CompareOutcome:
    """`make_contest` gets the repository's layer as it is now."""
    with open_history(Path.cwd(), options.rules) as history:
        layer = working_layer(history, progress)
        copies = PluginCopies(options.plugins, progress.warn, progress.notify, history.root)
        contest = make_contest(history, layer, copies)
        control, arm = contest.control, contest.arm
        refuse_layer_in_command(options.command, history.root, layer)
        root = options.output or default_place(history.root, contest.place_suffix)
        settings, inputs = options.shared_by_arms(history.root)
        inputs |= options.rule_inputs(history.root)
        settings = with_secrets(settings, options.secrets)
        no_trials = Results(run="", rehearsal=True, trials=[])
        if arm.is_like(control):
            return CompareOutcome(no_trials, root, [contest.if_alike])

        if fail_on:
            may_be_drafted = options.choices.model and RULES_FILE not in inputs
            if not may_be_drafted:
                fail_on.require_rules(inputs)
            if wants_no_oracle(options.mining, history):
                fail_on.require_checks(options.checks)
            options = _without_model_if_no_key(options, settings, progress)
        choices = options.choices
        arms = [control, arm]
        project = partial(SetupProject.at_head, history)
        delivery = repository_setup.check_layers(
            root, settings, inputs, arms, options, progress, project, may_be_all=bool(fail_on)
        )
        if fail_on:
            no_trials.layers = delivery
            failures = fail_on.failures(no_trials, arm.name, control.name)
            if failures or not (choices.model or options.command):
                note = "Only delivery and tokens were checked: no trial was run."
                return CompareOutcome(no_trials, root, [note], failures)
        if choices.model:
            repository_setup.refuse_unseen(delivery)
        unseen = unseen_difference(contest, delivery, repository_setup.agent_kind(settings))
        if unseen and choices.model:
            return CompareOutcome(no_trials, root, [f"{unseen} Nothing was spent."])
        if unseen:
            progress.warn(unseen)

        repeats = choices.repeats or (MOST_REPEATS if choices.budget_usd else USUAL_REPEATS)
        inputs |= _settings_and_arms({"repeats": repeats, **settings}, contest, delivery)
        add_rules = None
        if RULES_FILE not in inputs:
            agent = repository_setup.agent_kind(settings)
            drafter = _drafter(contest, agent, options.rules_file(history.root))
            inputs |= drafter.stored()
            add_rules = partial(_add_draft, drafter, fail_on)
        mean_tokens = sum(each.tokens for each in repository_setup.all_parts(delivery)) // 2
        guess = guess_trial_cost(with_any_task(inputs), choices.model, mean_tokens)
        _confirm_small_budget(choices, guess, progress)
        options = _with_tasks_for_budget(options, guess)
        is_rehearsal = not choices.model and AGENTS[repository_setup.agent_kind(settings)].is_known
        if is_rehearsal:
            options = with_first_tasks_only(options, history)
        memory = CompareMemory(root, options, progress)
        mine = partial(mine_or_fall_back, history, root, inputs, options, fail_on)
        mined = memory.mined(history, inputs, mine, fail_on)
        inputs = {**inputs, **mined.inputs}
        write_study(
            inputs, root, options.rules_file(history.root), mined_from(history, root, options)
        )
        study_sha256 = trees.digest(inputs)
        write_notes(mined, root)

    progress.notify(f"Study: {root}")
    warning = fail_on and fail_on.too_few_tasks(len(mined.kept), repeats)
    if warning:
        progress.warn(warning)
    to_mine = tasks_still_to_mine(options.mining, len(mined.kept))
    prospect = outlook(
        len(mined.kept) + to_mine,
        len(arms),
        repeats,
        guess,
        choices.budget_usd,
        has_oracle=mined.has_oracle,
    )
    if to_mine:
        prospect = f"{describe_still_to_mine(len(mined.kept), to_mine)} {prospect}"
    if choices.model:
        progress.notify(prospect)
    run = partial(_run, root, options, delivery, add_rules, mined.prompts_cost)
    results, folder = memory.rehearsed(study_sha256, run) if is_rehearsal else run(progress)
    outcome = CompareOutcome(results, folder, _notes(results, prospect))
    if fail_on:
        outcome.failures = fail_on.failures(outcome.results, arm.name, control.name)
    return outcome


def _without_model_if_no_key(
    options: CompareOptions, settings: Mapping[str, Any], progress: Progress
) -> CompareOptions:
    """A pull request from a fork gets no key. Its layer can still be checked for free."""
    providers = AGENTS[repository_setup.agent_kind(settings)].providers_with(options.choices.model)
    if not options.choices.model or find_accounts(providers, os.environ):
        return options
    progress.warn("there is no key, so no trial will run")
    return replace(options, choices=replace(options.choices, model=None), command=None)


def _settings_and_arms(settings: Mapping[str, Any], contest: Contest, delivery: Layers) -> Tree:
    control, arm = contest.control, contest.arm
    labels = {}
    if arm.label:
        name = labels[arm.name] = arm.label
    elif delivery.get(arm.name):
        name = arm_names.layer_name(delivery[arm.name])
    else:
        name = arm_names.name_from_files(arm.layer, repository_setup.agent_kind(settings))
        labels[arm.name] = name
    if control.difference:
        labels[control.name] = f"{name} {control.difference}"
    return {
        "study.toml": toml({"control": control.name, **settings, "labels": labels}),
        **control.inputs(accepted_cuts(delivery.get(control.name, ()))),
        **arm.inputs(accepted_cuts(delivery.get(arm.name, ()))),
    }


def _drafter(contest: Contest, agent: str, rules_file: Path) -> Drafter:
    if contest.drafted_from:
        return Drafter(contest.drafted_from.layer, {}, agent, rules_file)
    return Drafter(contest.arm.layer, contest.control.layer, agent, rules_file)


def _confirm_small_budget(choices: Choices, guess: CostGuess | None, progress: Progress) -> None:
    """Before any task is mined, or any prompt is paid for."""
    if not (choices.model and guess and choices.budget_usd):
        return
    needed_usd = 2 * fewest_tasks(1) * guess.usd
    if choices.budget_usd >= needed_usd:
        return
    progress.warn(
        f"a verdict takes {fewest_tasks(1)} tasks in both arms, which is about "
        f"{dollars(needed_usd)} on a guess of {dollars(guess.usd)} a trial. --budget is less"
    )
    if not progress.ask(SPEND_ANYWAY):
        raise InputError("Nothing was run. Raise --budget.")


def _with_tasks_for_budget(options: CompareOptions, guess: CostGuess | None) -> CompareOptions:
    """More tasks tell more than more repeats, so mine as many as the budget can run once."""
    budget = options.choices.budget_usd
    if not guess or not budget or options.mining.limit:
        return options
    affordable = int(budget / guess.usd / 2)
    if options.choices.focus:  # half of the budget is left for it
        limit = min(max(affordable // 2, FEWEST_TASKS_TO_FOCUS), MOST_TASKS)
    else:
        limit = min(max(affordable, USUAL_LIMIT), MOST_TASKS)
    return replace(options, mining=replace(options.mining, limit=limit))


def _add_draft(
    drafter: Drafter, fail_on: FailConditions | None, root: Path, prepared: Preparation
) -> tuple[Study, Usage]:
    """If the gate is left with no rule, no trial is paid for."""
    study, usage = drafter.add_to(root, prepared)
    if fail_on:
        fail_on.require_rules(study.inputs)
    return study, usage


def _run(
    folder: Path,
    options: CompareOptions,
    delivery: Layers,
    add_rules: AddRules | None,
    prompts_cost: Usage,
    progress: Progress,
) -> tuple[Results, Path]:
    choices = replace(options.choices, fits_budget=True)
    if choices.model:
        choices = replace(choices, repeats=None)  # the study has them
    with open_study(folder, progress.notify) as (root, study):
        return run_study(
            root,
            study,
            choices,
            options.engine,
            progress,
            delivery,
            add_rules=add_rules,
            prompts_cost=prompts_cost,
        )


def _notes(results: Results, prospect: str) -> list[str]:
    """`prospect` says what a paid run of this study would cost and could show."""
    notes = []
    if results.rehearsal:
        for trial in results.trials:
            if trial.oracle_pass is False:
                notes.append(
                    f"The commit's own change fails {trial.task} in {trial.arm}: see why first."
                )
        notes.append(prospect)
    return notes
