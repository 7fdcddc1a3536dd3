import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Exit, Option

from armslength.cli import options
from armslength.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from armslength.study.records import Results


def run(
    name: options.RunName = None,
    everything: options.All = False,
    arm: options.Arms = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    repeat: options.Repeats = None,
    jobs: options.Jobs = None,
    agent: options.Agent = None,
    model: options.Model = None,
    budget: options.Budget = None,
    until_decided: options.UntilDecided = False,
    placebo: Annotated[
        bool, Option("--placebo", help="Add an arm of neutral text, as long as the layer.")
    ] = False,
    aa: Annotated[bool, Option("--aa", help="Add a second copy of the control.")] = False,
    resume: Annotated[
        bool, Option("--resume", help="Finish RUN: only what is missing is run.")
    ] = False,
    yes: options.Yes = False,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster's workers.")
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Run each arm on each task. With no --model, it is a free rehearsal.

    \b
    Examples:
      armslength run --all
      armslength run --suite primary --model claude-sonnet-5-5 --budget 20
      armslength run --resume
    """
    from armslength.report.progress import TerminalProgress
    from armslength.run.plan import Choices
    from armslength.run.revisit import resume_run
    from armslength.run.runner import run_study
    from armslength.run.session import EngineChoice, open_study
    from armslength.run.store import study_of

    check_spending(model, budget, yes)
    if name and not resume:
        raise InputError(f"'{name}' is no option. To finish a run of that name, add --resume.")
    wanted: dict[Literal["placebo", "aa"], bool] = {"placebo": placebo, "aa": aa}
    generated = [kind for kind, is_wanted in wanted.items() if is_wanted]
    selected = (arm or [], task or [], suite or [])
    chosen = Choices(*selected, repeat, agent, model, budget, generated, until_decided)
    study = study_of(name, study)
    with TerminalProgress(yes) as progress, open_study(study, progress.notify) as (root, loaded):
        choice = EngineChoice(sandbox, image, jobs, scheduler)
        if resume:
            ended = resume_run(root, loaded, name, chosen, choice, progress)
        else:
            ended = run_study(root, loaded, chosen, choice, progress)
    show(*ended, json)


def check_spending(model: str | None, budget: float | None, yes: bool) -> None:
    from armslength.report.progress import NO_TERMINAL

    if model and not (yes or (sys.stdin and sys.stdin.isatty())):
        raise InputError(NO_TERMINAL)
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"--budget is {budget:g}. Give an amount of dollars above 0.")


def show(
    results: "Results",
    folder: Path,
    json: bool,
    notes: Sequence[str] = (),
    failures: Sequence[str] = (),
    document: "BaseModel | None" = None,
) -> NoReturn:
    from rich.console import Console

    from armslength.blind.pairing import open_folder
    from armslength.report.terminal import say, show_summary

    if results.is_blind and results.complete:
        pairs = open_folder(folder.parents[1], folder).index.pairs
        sides = [side for pair in pairs for side in pair.sides.values()]
        if empty := sum(not (s.answer.strip() or s.files or s.deleted) for s in sides):
            say(
                Console(stderr=True),
                f"warning: {empty} of {len(sides)} outputs are empty",
                "yellow",
            )
    if results.setup:
        show_summary(Console(stderr=json), results)
    for note in notes:
        say(Console(stderr=json), note, "bold", wrap=True)
    say(Console(stderr=True), f"Results: {folder}")
    for failure in failures:
        say(Console(stderr=True), f"FAILED: {failure}", "red")
    if json:
        print((document or results).model_dump_json(indent=2, ensure_ascii=True))
    raise Exit(int(bool(failures)) if results.complete and not results.stopped else 3)
