from typing import Annotated, Literal

from typer import Option

from armslength.cli import options
from armslength.cli.shared import check_spending, show_results, typed_arguments
from armslength.errors import InputError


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
    trial_budget: options.TrialBudget = None,
    until_decided: options.UntilDecided = False,
    focus: options.Focus = False,
    reuse: options.Reuse = False,
    placebo: Annotated[
        bool,
        Option("--placebo", help="Add an arm with neutral text of the same length as the layer."),
    ] = False,
    aa: Annotated[
        bool, Option("--aa", help="Add a copy of the control, to see what chance alone does.")
    ] = False,
    resume: Annotated[
        bool,
        Option(
            "--resume",
            help="Finish RUN, or extend it with a larger --budget or with --focus. No stored trial "
            "is bought again.",
        ),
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
    """Run a study: each of its arms on each of its tasks.

    With no --model, it is a free rehearsal: a dry run in which a script stands in for the model.

    \b
    Examples:
      armslength run --all
      armslength run --arm native --arm mine --model claude-sonnet-5-5 --budget 40
      armslength run --resume
      armslength run --resume --budget 80 --focus
    """
    from armslength.loading.open_study import open_study
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.planning.plan import Choices
    from armslength.run.resume import resume_run
    from armslength.run.start import run_study
    from armslength.run.stored.store import study_of
    from armslength.storage import scratch_directory
    from armslength.workbench.opening import EngineChoice

    check_spending(model, budget, yes, trial_budget)
    if name and not resume:
        raise InputError(f"Unexpected argument '{name}'. To finish that run, add --resume.")
    generated: list[Literal["placebo", "aa"]] = []
    if placebo:
        generated.append("placebo")
    if aa:
        generated.append("aa")
    chosen = Choices(
        arms=arm or (),
        tasks=task or (),
        suites=suite or (),
        repeats=repeat,
        agent=agent,
        model=model,
        budget_usd=budget,
        trial_budget_usd=trial_budget,
        generated=generated,
        until_decided=until_decided,
        focus=focus,
        reuse=reuse,
    )
    study = study_of(name, study)
    with TerminalProgress(yes) as progress, open_study(study, progress.notify) as (root, loaded):
        choice = EngineChoice(sandbox, image, jobs, scheduler)
        if resume:
            from armslength.compare.further_tasks import FurtherTasks

            with scratch_directory() as scratch:
                more = FurtherTasks(root, choice, progress, scratch)
                ended = resume_run(
                    root, loaded, name, chosen, choice, progress, mine_more=more.mine
                )
        else:
            ended = run_study(root, loaded, chosen, choice, progress)
    show_results(*ended, json, arguments=() if resume else typed_arguments("run"))
