import sys
from typing import Annotated, Literal

from typer import Exit, Option

from armslength.cli import options
from armslength.errors import InputError


def run(
    everything: options.All = False,
    arm: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this arm. Can be repeated.")
    ] = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    repeat: Annotated[
        int | None,
        Option(min=1, max=10_000, metavar="N", help="By default study.toml's; in a rehearsal, 1."),
    ] = None,
    jobs: options.Jobs = None,
    agent: Annotated[
        Literal["claude", "codex", "command"] | None, Option(help="By default study.toml's.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="ID", help="The model's full id. This spends money.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")] = False,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Run each arm on each task. With no --model, it is a free rehearsal.

    \b
    Examples:
      armslength run --all
      armslength run --suite primary --model claude-sonnet-5-6
    """
    from rich.console import Console

    from armslength.report.progress import TerminalProgress
    from armslength.report.terminal import show_summary
    from armslength.run.plan import make_plan
    from armslength.run.runner import run_study
    from armslength.run.session import EngineChoice, open_study

    if model and not (yes or (sys.stdin and sys.stdin.isatty())):
        raise InputError("--model spends money, and there is no terminal to ask in. Add --yes.")
    with TerminalProgress(yes) as progress, open_study(study, progress.notify) as (root, loaded):
        plan = make_plan(loaded, arm or [], task or [], suite or [], repeat, agent, model)
        choice = EngineChoice(sandbox, image, jobs)
        results, folder = run_study(root, loaded, plan, choice, progress)
    show_summary(Console(stderr=json), results)
    progress.notify(f"Results: {folder}")
    if json:
        print(results.model_dump_json(indent=2))
    raise Exit(0 if results.complete else 3)
