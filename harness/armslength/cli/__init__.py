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
from armslength.cli.streams import outlive_readers
from armslength.errors import ArmslengthError

COMMANDS: tuple[Callable[..., None], ...] = (
    run_command.run,
    freeze_command.freeze,
    validate_command.validate,
    regrade_command.regrade,
    init_command.init,
    doctor_command.doctor,
    clean_command.clean,
    summarize_command.summarize,
    report_command.report,
    paper_command.paper,
    analyze_command.analyze,
    power_command.power,
    compare_command.compare,
    judge_command.judge,
    count_command.count,
    unblind_command.unblind,
    mine_command.mine,
    ablate_command.ablate,
    search_command.search,
    import_command.import_,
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
    """Does this instruction layer make a coding agent better, worse, or only more expensive?"""


def _start(app: typer.Typer) -> None:
    gc.set_threshold(500_000)  # or much of the time to read a large run goes on collecting
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting more costs more than they save
    outlive_readers()
    try:
        app()
    except (ArmslengthError, OSError) as error:
        from rich.console import Console

        from armslength.report.terminal import say

        remedy = (
            ". Check the path, its permissions and free space."
            if isinstance(error, OSError)
            else ""
        )
        say(Console(stderr=True), f"error: {error}{remedy}", "red")
        sys.exit(getattr(error, "exit_status", 2))
    except SystemExit as end:
        if end.code == 130:  # Typer's status for Ctrl-C; ours is "incomplete"
            print("\nInterrupted.", file=sys.stderr)
        gc.freeze()  # nothing is worth collecting now
        sys.exit(3 if end.code == 130 else end.code)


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
