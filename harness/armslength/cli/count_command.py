from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from armslength.cli import options
from armslength.cli.shared import print_json


def count(
    validator: Annotated[
        str,
        Option(
            metavar="COMMAND",
            help="A command that checks one output, and prints JSON with `assets` and `problems`.",
        ),
    ],
    name: options.RunName = None,
    beside: Annotated[
        Path | None, Option("--with", metavar="DIR", help="A folder that the validator needs.")
    ] = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    setup: options.Setup = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Count the problems in a blind run's outputs.

    Your validator runs in a sandbox on each output. The exit status is 1 if it finds a problem.

    \b
    Example:
      armslength count RUN --validator 'python3 check.py'
    """
    from rich.console import Console

    from armslength.judging.validator import count_run
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.sections.judges import count_lines
    from armslength.report.terminal import say
    from armslength.run.stored.store import study_of
    from armslength.study.programs import pack_program
    from armslength.workbench.opening import EngineChoice

    program = pack_program(validator, beside)
    choice = EngineChoice(sandbox, image, jobs)
    with TerminalProgress() as progress:
        root = study_of(name, study) or Path.cwd()
        counts = count_run(root, name, program, setup, choice, progress)
    say(Console(stderr=json), "\n".join(count_lines(counts)))
    if json:
        print_json(counts)
    raise Exit(1 if any(kit.problems for kit in counts.kits.values()) else 0)
