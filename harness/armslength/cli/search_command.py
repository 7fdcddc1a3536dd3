from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options
from armslength.cli.shared import check_spending, show_results, typed_arguments
from armslength.errors import InputError


def search(
    name: Annotated[
        Path | None,
        Argument(metavar="[SEARCH]", help="The search to --resume. By default the newest."),
    ] = None,
    arm: Annotated[
        str | None, Option(metavar="NAME", help="The layer to start from. By default the control.")
    ] = None,
    suite: options.Suites = None,
    held_out: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many tasks to keep from the author, for the final test. By default half.",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", help="The seed that picks those tasks. By default the study's."),
    ] = None,
    repeat: options.Repeats = None,
    agent: options.Agent = None,
    model: options.Model = None,
    author: Annotated[
        str | None,
        Option(
            metavar="KIND",
            parser=options.agent_kind,
            autocompletion=options.agent_kinds,
            help="The agent that writes the layers. By default the one under test, or claude.",
        ),
    ] = None,
    author_model: Annotated[
        str | None, Option(metavar="ID", help="The author's model. By default --model.")
    ] = None,
    author_command: Annotated[
        str | None, Option(metavar="COMMAND", help="Use this shell command as the author.")
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="DIR", help="Material that the author may read.")
    ] = None,
    budget: options.Budget = None,
    minutes: Annotated[
        float | None,
        Option(metavar="N", help="The time limit for the whole search. By default 240."),
    ] = None,
    patience: options.Patience = 2,
    resume: Annotated[
        bool, Option("--resume", help="Continue SEARCH with its own settings.")
    ] = False,
    yes: options.Yes = False,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Let an agent improve a layer by trial and error.

    That agent is the author. Its best layer is then tested on tasks that it never saw. With no
    --model, it is a free rehearsal.

    \b
    Examples:
      armslength search
      armslength search --arm mine --model claude-sonnet-5-5 --budget 200 --minutes 300
      armslength search --resume
    """
    from armslength.loading.open_study import open_study
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.planning.plan import Choices
    from armslength.search.search_steps import LAYER_PATCH
    from armslength.search.start_search import SearchChoices, resume_search, start_search
    from armslength.workbench.opening import EngineChoice

    check_spending(model or author_model, budget, yes)
    if minutes is not None and not 0 < minutes <= 7 * 24 * 60:
        raise InputError(f"--minutes is {minutes:g}. Give a time above 0, and up to a week.")
    if name and not resume:
        raise InputError(f"Unexpected argument '{name}'. To finish that search, add --resume.")
    chosen = Choices(
        arms=[arm] if arm else (),
        suites=suite or (),
        repeats=repeat,
        agent=agent,
        model=model,
        budget_usd=budget,
    )
    wanted = SearchChoices(
        author, author_model, author_command, reference, held_out, seed, patience
    )
    with TerminalProgress(yes) as progress:
        if resume:
            root = (study or Path.cwd()).resolve()
            results, folder = resume_search(root, name, chosen, wanted, minutes, jobs, progress)
        else:
            with open_study(study, progress.notify) as (root, loaded):
                choice = EngineChoice(sandbox, image, jobs)
                results, folder = start_search(
                    root, loaded, chosen, wanted, minutes, choice, progress
                )
    notes = [f"The layer, as an arm: {path}" for path in folder.glob("arms/*")]
    notes += [f"Its files, as a patch: {path}" for path in folder.glob(LAYER_PATCH)]
    arguments = () if resume else typed_arguments("search")
    show_results(results, folder, json, arguments=arguments, notes=notes)
