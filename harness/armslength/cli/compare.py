from pathlib import Path
from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.run import check_spending, show


def compare(
    skill: Annotated[Path, Option(metavar="DIR", help="The folder with SKILL.md.")],
    prompts: Annotated[
        list[Path] | None,
        Option(
            "--prompts",
            "--triggers",
            metavar="FILE",
            help="Text, Markdown, evals or a trigger set. Can be repeated. By default its evals.",
        ),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="DIR", help="Another version, in place of no skill.")
    ] = None,
    forced: Annotated[
        bool, Option("--forced", help="Add an arm that invokes the skill by name.")
    ] = False,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="A study whose tasks and settings to use.")
    ] = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="For the study. By default your data folder."),
    ] = None,
    repeat: options.Repeats = None,
    jobs: options.Jobs = None,
    agent: options.Agent = None,
    command: Annotated[
        str | None, Option(metavar="COMMAND", help="Any program as the agent.")
    ] = None,
    model: options.Model = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    setup: options.Setup = None,
    json: options.Json = False,
) -> None:
    """Run prompts with and without a skill, for blind judging. With no --model, a rehearsal.

    \b
    Examples:
      armslength compare --skill my-skill --prompts prompts.txt
      armslength compare --skill new --against old --model claude-sonnet-5-5 --budget 10
    """
    from armslength.report.progress import TerminalProgress
    from armslength.run.plan import Choices
    from armslength.run.runner import run_study
    from armslength.run.session import EngineChoice, open_study
    from armslength.workflows.generated import default_place, write_study
    from armslength.workflows.skill import SkillStudy

    check_spending(model, budget, yes)
    wanted = SkillStudy(skill, against, prompts or (), study, forced, agent, command, image, setup)
    chosen = Choices((), task or (), suite or (), repeat, agent, model, budget)
    with TerminalProgress(yes) as progress:
        write_study(wanted.inputs(progress.warn), place := output or default_place(skill))
        progress.notify(f"Study: {place}")
        with open_study(place, progress.notify) as (root, loaded):
            ended = run_study(root, loaded, chosen, EngineChoice(sandbox, image, jobs), progress)
    show(*ended, json)
