from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from armslength.cli import options
from armslength.cli.shared import print_json


def freeze(
    check: Annotated[
        bool,
        Option(
            "--check",
            help="Write nothing. List what changed since the freeze, and exit 1 if anything did.",
        ),
    ] = False,
    preregister: Annotated[
        bool,
        Option(
            "--preregister",
            help="Also record the plan: the tasks, the arms and how they are compared.",
        ),
    ] = False,
    arm: options.Arms = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    sample: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Preregister a random sample of this many tasks."),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The seed for --sample. By default the study's.")
    ] = None,
    until_decided: options.UntilDecided = False,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Lock a study against changes.

    It writes manifest.json, with the SHA-256 of every input. A run then refuses any change.

    \b
    Examples:
      armslength freeze
      armslength freeze --check
      armslength freeze --preregister --sample 10 --seed 7
    """
    from rich.console import Console

    from armslength.loading.inputs import check_study, read_inputs
    from armslength.loading.load import load_study
    from armslength.report.terminal import describe_preregistration, say
    from armslength.results import manifest
    from armslength.run.planning import preregister as registry
    from armslength.run.planning.plan import Choices

    root = (study or Path.cwd()).resolve()
    console = Console(stderr=json)
    if check:
        drift = check_study(root)
        say(console, "\n".join(drift) or "Nothing has drifted.")
        if json:
            print_json({"drift": drift})
        raise Exit(1 if drift else 0)
    loaded = load_study(read_inputs(root))
    chosen = Choices(
        arms=arm or (), tasks=task or (), suites=suite or (), until_decided=until_decided
    )
    promised = None
    if preregister or sample or seed is not None or chosen != Choices():
        promised = registry.preregister(loaded, chosen, sample, seed)
    frozen = manifest.freeze_study(root, loaded, promised)
    say(console, f"Froze {len(frozen.files)} files in {root / manifest.MANIFEST_NAME}")
    if frozen.preregistration:
        plan = describe_preregistration(frozen.preregistration, is_new=bool(promised))
        say(console, plan, wrap=True)
    if json:
        print_json(frozen)
