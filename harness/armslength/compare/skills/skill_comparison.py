"""Writing a skill's study, and running it."""

from pathlib import Path

from armslength.compare.drafting.drafter import Drafter
from armslength.compare.repository_layer import CompareOutcome
from armslength.compare.skills.skill_study import SkillStudy
from armslength.generated_study import write_study
from armslength.loading.open_study import open_study
from armslength.run.checks.delivery_check import Layers
from armslength.run.planning.plan import Choices
from armslength.run.progress import Progress
from armslength.run.start import run_study
from armslength.trees import Tree
from armslength.workbench.opening import EngineChoice


def compare_skill(
    wanted: SkillStudy, place: Path, chosen: Choices, engine: EngineChoice, progress: Progress
) -> CompareOutcome:
    inputs = wanted.inputs(progress.warn)
    return write_and_run(
        inputs, wanted.drafter(inputs), wanted.rules_file, place, chosen, engine, progress
    )


def write_and_run(
    inputs: Tree,
    drafter: Drafter | None,
    rules_file: Path,
    place: Path,
    chosen: Choices,
    engine: EngineChoice,
    progress: Progress,
    delivery: Layers | None = None,
) -> CompareOutcome:
    add_rules = None
    if drafter:
        inputs = {**inputs, **drafter.stored()}
        add_rules = drafter.add_to
    write_study(inputs, place, rules_file)
    progress.notify(f"Study: {place}")
    with open_study(place, progress.notify) as (root, study):
        results, run = run_study(
            root, study, chosen, engine, progress, delivery, add_rules=add_rules
        )
    return CompareOutcome(results, run)
