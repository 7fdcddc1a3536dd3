from pathlib import Path
from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.run import check_spending


def judge(
    name: options.RunName = None,
    judge_name: Annotated[
        str, Option("--as", metavar="NAME", help="Whose choices these are, if several judge.")
    ] = "person",
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="By default the last one, or any.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="ID", help="Have this model judge. It spends money.")
    ] = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    jobs: options.Jobs = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Judge a run's pairs blind, on a page or by a model. RUN may be a judge's folder.

    \b
    Examples:
      armslength judge RUN
      armslength judge RUN --model claude-sonnet-5-5 --budget 2
    """
    from armslength.blind.pairing import open_folder
    from armslength.run.store import study_of

    check_spending(model, budget, yes)
    folder = open_folder(study_of(name, study) or Path.cwd(), name)
    folder.refuse_if_locked()
