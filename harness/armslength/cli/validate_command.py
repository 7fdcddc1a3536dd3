from typer import Exit

from armslength.cli import options
from armslength.cli.shared import print_json


def validate(
    everything: options.All = False,
    task: options.Tasks = None,
    suite: options.Suites = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Check that each task can be graded fairly.

    Its hidden tests must pass the reference solution, and fail wrong ones. It is free.

    \b
    Example:
      armslength validate --task slug-accents
    """
    from rich.console import Console

    from armslength.loading.open_study import open_study
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.terminal import say
    from armslength.run.checks.task_check import validate_tasks
    from armslength.run.planning.selection import select_tasks
    from armslength.workbench.opening import EngineChoice, open_workbench

    with TerminalProgress() as progress, open_study(study, progress.notify) as (root, loaded):
        tasks = select_tasks(loaded, task or [], suite or [])
        choice = EngineChoice(sandbox, image, jobs)
        with open_workbench(root, loaded.trees, choice, progress.notify) as workbench:
            environments = workbench.environments(loaded, tasks)
            found = validate_tasks(workbench, tasks, environments, True, progress).values()
    console = Console(stderr=json)
    for result in found:
        if result.problems:
            say(console, "\n".join([f"FAILED  {result.task}", *result.messages]), "red")
        else:
            say(console, f"ok      {result.task}{' (cached)' if result.cached else ''}")
        for label, score in result.scores.items():
            said = "".join(f", {flag.replace('_', ' ')}" for flag in score.flags)
            say(console, f"          {label}: {score.score:.3g}{said}")
    if json:
        listed = []
        for result in found:
            rest = result.model_dump(include={"scores", "cached"})
            listed.append({"task": result.task, "problems": result.messages, **rest})
        print_json({"tasks": listed})
    raise Exit(1 if any(result.problems for result in found) else 0)
