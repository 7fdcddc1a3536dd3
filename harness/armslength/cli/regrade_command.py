from pathlib import Path

from armslength.cli import options
from armslength.cli.shared import check_spending, show_results
from armslength.errors import InputError


def regrade(
    name: options.RunName = None,
    rules: options.Rules = None,
    model: options.Model = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Grade a run's stored work again, after you fix a test or edit the rules.

    The earlier grades are kept. It is free, unless you name a --model to answer the questions of
    `ask` rules. An answer that is stored is never paid for again.

    \b
    Examples:
      armslength regrade
      armslength regrade --rules my-rules.toml
      armslength regrade --model claude-sonnet-5-5 --budget 5
    """
    from armslength.generated_study import todays_rules
    from armslength.loading.open_study import open_study
    from armslength.loading.rule_inputs import read_rule_inputs
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.regrade import regrade_run
    from armslength.run.regraded_rules import RulesOnOffer
    from armslength.run.stored.store import latest_built_study, study_of
    from armslength.workbench.opening import EngineChoice

    check_spending(model, budget, yes)
    if budget and not model:
        raise InputError(
            "--budget goes with --model, and without one a regrade is free. Leave it out."
        )
    study = study_of(name, study)
    if not (name or study):
        study = latest_built_study(Path.cwd())
    given = read_rule_inputs(rules) if rules else None
    with TerminalProgress(yes) as progress, open_study(study, progress.notify) as (root, loaded):
        offer = RulesOnOffer(todays_rules(root, loaded), given)
        engine = EngineChoice(sandbox, image, jobs)
        ended = regrade_run(root, loaded, name, engine, progress, offer, model, budget)
    show_results(*ended, json)
