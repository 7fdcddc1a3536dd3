from armslength.cli import options
from armslength.cli.shared import show_results


def regrade(
    name: options.RunName = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Grade a run's stored work again, after you fix a test.

    It is free, and the earlier grades are kept.

    \b
    Example:
      armslength regrade
    """
    from armslength.loading.open_study import open_study
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.regrade import regrade_run
    from armslength.run.stored.store import study_of
    from armslength.workbench.opening import EngineChoice

    study = study_of(name, study)
    with TerminalProgress() as progress, open_study(study, progress.notify) as (root, loaded):
        ended = regrade_run(root, loaded, name, EngineChoice(sandbox, image, jobs), progress)
    show_results(*ended, json)
