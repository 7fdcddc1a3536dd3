from pathlib import Path

from armslength.cli import options
from armslength.cli.shared import show_results


def regrade(
    name: options.RunName = None,
    rules: options.Rules = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Grade a run's stored work again, after you fix a test or edit the rules.

    It is free, and the earlier grades are kept.

    \b
    Examples:
      armslength regrade
      armslength regrade --rules my-rules.toml
    """
    from armslength.generated_study import todays_rules
    from armslength.loading.open_study import open_study
    from armslength.loading.rule_inputs import read_rule_inputs
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.regrade import regrade_run
    from armslength.run.regraded_rules import RulesOnOffer
    from armslength.run.stored.store import latest_built_study, study_of
    from armslength.workbench.opening import EngineChoice

    study = study_of(name, study)
    if not (name or study):
        study = latest_built_study(Path.cwd())
    given = read_rule_inputs(rules) if rules else None
    with TerminalProgress() as progress, open_study(study, progress.notify) as (root, loaded):
        offer = RulesOnOffer(todays_rules(root, loaded), given)
        engine = EngineChoice(sandbox, image, jobs)
        ended = regrade_run(root, loaded, name, engine, progress, offer)
    show_results(*ended, json)
