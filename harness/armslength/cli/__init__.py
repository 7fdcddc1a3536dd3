"""The command line. Commands import their work late, so that --help is quick."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from armslength import __version__
from armslength.cli import (
    ablate_command,
    analyze_command,
    clean_command,
    compare_command,
    count_command,
    doctor_command,
    freeze_command,
    import_command,
    init_command,
    judge_command,
    mine_command,
    paper_command,
    power_command,
    regrade_command,
    report_command,
    run_command,
    search_command,
    summarize_command,
    unblind_command,
    validate_command,
)
from armslength.cli.shared import INCOMPLETE
from armslength.cli.streams import outlive_readers
from armslength.errors import ArmslengthError

CTRL_C = 130  # Typer's exit status for it
# In the order of the help: running, reading, building a study, judging, and upkeep.
COMMANDS: tuple[Callable[..., None], ...] = (
    compare_command.compare,
    ablate_command.ablate,
    run_command.run,
    summarize_command.summarize,
    report_command.report,
    paper_command.paper,
    analyze_command.analyze,
    power_command.power,
    init_command.init,
    mine_command.mine,
    import_command.import_,
    validate_command.validate,
    freeze_command.freeze,
    regrade_command.regrade,
    search_command.search,
    judge_command.judge,
    count_command.count,
    unblind_command.unblind,
    doctor_command.doctor,
    clean_command.clean,
)


def _new_app(completes: bool = False) -> typer.Typer:
    return typer.Typer(
        add_completion=completes,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"armslength {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find out whether your CLAUDE.md, AGENTS.md or skill helps a coding agent, and what it costs.

    To start, run `armslength compare` in your repository. Nothing is spent until you name a
    --model. `armslength COMMAND --help` has examples.

    \b
    Words that the commands use:
      layer   the instructions under test: CLAUDE.md, AGENTS.md, skills, hooks
      arm     one set-up of the agent, such as with the layer or without it
      task    a project and a request to change it, graded by hidden tests
      trial   one arm on one task, once
      study   a folder that holds arms, tasks and the results of its runs
    """


def _start(app: typer.Typer) -> None:
    gc.set_threshold(500_000)  # or much of the time to read a large run goes on collecting
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting more costs more than they save
    outlive_readers()
    try:
        app()
    except (ArmslengthError, OSError) as error:
        from rich.console import Console

        from armslength.report.terminal import say

        message = f"error: {error}"
        if isinstance(error, OSError):
            message += ". Check the path, its permissions and free space."
        say(Console(stderr=True), message, "red")
        sys.exit(getattr(error, "exit_status", 2))
    except SystemExit as end:
        gc.freeze()  # nothing is worth collecting now
        if end.code == CTRL_C:
            print("\nInterrupted.", file=sys.stderr)
            sys.exit(INCOMPLETE)
        sys.exit(end.code)


def _alias(command: Callable[..., None]) -> None:
    app = _new_app()
    app.command()(command)
    _start(app)


def whole_app() -> typer.Typer:
    app = _new_app(completes=True)
    app.callback(no_args_is_help=True)(_root)
    for command in COMMANDS:
        app.command(command.__name__.rstrip("_"))(command)
    return app


def main() -> None:
    _start(whole_app())


def run_isolated_eval() -> None:
    _alias(run_command.run)


def freeze_eval_manifest() -> None:
    _alias(freeze_command.freeze)


def summarize_results() -> None:
    _alias(summarize_command.summarize)
