"""Which parts of a layer earn their tokens: mixes of them, then a trimmed layer on new tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength import trees
from armslength.agents import AGENTS
from armslength.analysis.power import fewest_tasks
from armslength.compare.ablation_choice import choose_parts
from armslength.compare.ablation_design import WHOLE, tokens_of
from armslength.compare.ablation_setup import LayerSource, prepare_ablation
from armslength.compare.ablation_steps import AblationSteps, StepRun
from armslength.compare.repository_setup import CompareOptions
from armslength.errors import InputError
from armslength.report.outlook import guess_trial_cost, outlook
from armslength.report.sections.verdicts import checked
from armslength.results.records import Results
from armslength.run.planning.selection import select_tasks
from armslength.run.planning.shuffling import shuffled
from armslength.run.progress import Progress
from armslength.run.stored.recovery import charged_usd
from armslength.study.model import Study
from armslength.trees import Tree

TRIMMED = "trimmed"
SHARE_TO_CHOOSE = 0.8  # of the budget. The rest is for confirming
CONFIRMING_REPEATS = 3


class Ablation(BaseModel):
    """What `ablate --json` prints."""

    format: Literal[1] = 1
    parts: Results
    confirmation: Results | None
    trimmed: Path | None
    dropped: Sequence[str]


@dataclass(frozen=True)
class AblationOutcome:
    """The runs of an ablation, as far as it got, and what to tell the user."""

    parts: StepRun
    notes: Sequence[str]
    confirmation: StepRun | None = None
    trimmed: Path | None = None
    dropped: Sequence[str] = ()

    @property
    def document(self) -> Ablation:
        return Ablation(
            parts=self.parts.results,
            confirmation=self.confirmation.results if self.confirmation else None,
            trimmed=self.trimmed,
            dropped=self.dropped,
        )


def ablate_layer(
    source: LayerSource, options: CompareOptions, progress: Progress
) -> AblationOutcome:
    with prepare_ablation(source, options, progress) as (steps, study):
        return _ablate(steps, study, progress)


def _ablate(steps: AblationSteps, study: Study, progress: Progress) -> AblationOutcome:
    design = steps.design
    choices = steps.options.choices
    to_choose, to_confirm = _split_tasks(steps, study)

    arms = design.mixes()
    parts = design.parts()
    lines = [f"  {part['tokens']:>6,}  {name}" for name, part in parts.items()]
    progress.notify("\n".join(["Parts, with their tokens in each request:", *lines]))

    repeats = choices.repeats or 1
    budget = choices.budget_usd and round(SHARE_TO_CHOOSE * choices.budget_usd, 6)
    mean_tokens = tokens_of(design.layer, design.agent) // 2
    guess = guess_trial_cost(study, choices.model, mean_tokens)
    prospect = outlook(len(to_choose), len(arms), repeats, guess, budget, len(parts))
    prospect += f" Confirming takes up to {2 * len(to_confirm) * CONFIRMING_REPEATS} trials more."
    settings = {"parts": parts, "repeats": repeats}

    is_rehearsal = not choices.model and AGENTS[design.agent].is_known
    if is_rehearsal:
        return AblationOutcome(
            steps.run("parts", to_choose[:1], arms, budget, settings), [prospect]
        )
    progress.notify(prospect)
    first = steps.run("parts", to_choose, arms, budget, settings)
    if not first.is_finished:
        again = "Once that run is finished, run this command again: it goes on from there."
        return AblationOutcome(first, [again])
    steps = replace(steps, prompts_cost=None)  # the first run has counted it
    return _trim_and_confirm(steps, first, to_confirm)


def _split_tasks(steps: AblationSteps, study: Study) -> tuple[list[str], list[str]]:
    """Those on which parts are chosen, and those held out to confirm the choice."""
    choices = steps.options.choices
    selected = select_tasks(study, choices.tasks, choices.suites)
    in_order = shuffled(selected, study.config.seed, "ablate")
    tasks = [task.name for task in in_order if task.has_oracle]
    if len(tasks) < 2:
        raise InputError("ablate needs two tasks with oracles: to choose parts, and to confirm.")

    parts = len(steps.design.pieces)
    needed_to_choose = fewest_tasks(parts)
    needed_to_confirm = fewest_tasks(1)
    spare = len(tasks) - needed_to_choose
    if spare < needed_to_confirm:
        steps.progress.warn(
            f"{len(tasks)} tasks are too few. It takes {needed_to_choose + needed_to_confirm}: "
            f"{needed_to_choose} for verdicts on {parts} parts, and the rest to confirm"
        )
    held_out = max(len(tasks) // 3, min(needed_to_confirm, spare), 1)
    return tasks[held_out:], tasks[:held_out]


def _trim_and_confirm(steps: AblationSteps, first: StepRun, tasks: list[str]) -> AblationOutcome:
    design = steps.design
    results = first.results
    measured = {effect.arm for effect in results.primary if effect.delta is not None}
    if not measured.issuperset(design.pieces):
        unknown = f"'{results.analysis.primary}' is unknown for some parts, so none is dropped."
        return AblationOutcome(first, [unknown])
    choice = choose_parts(design, results)
    kept, dropped = choice.kept, choice.dropped
    if not dropped:
        nothing = "Every part stays, so there is nothing to trim."
        return AblationOutcome(first, [*choice.notes, nothing])

    trimmed = _write_layer(trees.overlay(design.files(kept)), steps.root)
    saved = tokens_of(design.layer, design.agent) - tokens_of(design.files(kept), design.agent)
    names = ", ".join(f"'{name}'" for name in dropped)
    note = f"The trimmed layer is in {trimmed}. It drops {names}: {saved:,} tokens in each request."
    notes = [*choice.notes, note]

    budget_left = None
    if steps.options.choices.budget_usd:
        budget_left = round(steps.options.choices.budget_usd - charged_usd(first.folder), 6)
        if budget_left <= 0:
            spent = "It is not confirmed: the budget is spent. Run this again with a larger one."
            return AblationOutcome(first, [*notes, spent], trimmed=trimmed, dropped=dropped)
    arms = {WHOLE: list(design.pieces), TRIMMED: kept}
    second = steps.run("confirm", tasks, arms, budget_left, {"repeats": CONFIRMING_REPEATS})
    return AblationOutcome(first, [*notes, _confirmation(second)], second, trimmed, dropped)


def _write_layer(layer: Tree, root: Path) -> Path:
    """Beside any other, which its owner may have edited."""
    folder = root / TRIMMED
    number = 1
    while folder.exists():
        if trees.digest(trees.read_directory(folder)) == trees.digest(layer):
            return folder
        number += 1
        folder = root / f"{TRIMMED}-{number}"
    folder.mkdir()
    trees.write_directory(layer, folder)
    return folder


def _confirmation(step: StepRun) -> str:
    if not step.is_finished:
        return "It is not confirmed yet. Run this command again: it goes on from that run."
    results = step.results
    comparisons = [*results.primary, *results.comparisons, *checked(results)]
    if any(each.verdict == "hurts" for each in comparisons):
        return "On tasks that did not choose it, it does worse. Keep the whole layer."
    for rule in results.rules:
        if "backfires" in (rule.verdict, rule.withheld):
            return f"With it, the rule '{rule.name}' is kept less often. Keep the whole layer."
    for each in comparisons:
        if not each.ratio and (each.delta or 0) < -results.analysis.margin:
            return "It is not confirmed, and may do worse. Keep the whole layer."
    if any(each.verdict in ("helps", "equivalent") for each in results.primary):
        return "It is confirmed, on tasks that did not choose it."
    return "It is not confirmed: adopt it only if you accept the low end of its interval."
