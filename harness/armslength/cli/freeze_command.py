from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from armslength.cli import options
from armslength.cli.shared import print_json


def freeze(
    check: Annotated[
        bool, Option("--check", help="Write nothing. Exit 1 and name what has drifted.")
    ] = False,
    preregister: Annotated[
        bool,
        Option("--preregister", help="Also record the tasks, arms and [analysis] as the plan."),
    ] = False,
    arm: options.Arms = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="Preregister a seeded subset of the tasks.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="For --sample. By default study.toml's.")
    ] = None,
    until_decided: options.UntilDecided = False,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Write manifest.json: the SHA-256 of every input. A run then refuses any change.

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
    loaded, promised = load_study(read_inputs(root)), None
    chosen = Choices(
        arms=arm or (), tasks=task or (), suites=suite or (), until_decided=until_decided
    )
    if preregister or sample or seed is not None or chosen != Choices():
        promised = registry.preregister(loaded, chosen, sample, seed)
    frozen = manifest.freeze_study(root, loaded, promised)
    say(console, f"Froze {len(frozen.files)} files in {root / manifest.MANIFEST_NAME}")
    if kept := frozen.preregistration:
        say(console, describe_preregistration(kept, is_new=bool(promised)), wrap=True)
    if json:
        print_json(frozen)
