"""The command line. Commands import their work late, so that --help is quick."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from armslength import __version__
from armslength.cli import (
    ablate,
    analyze,
    clean,
    compare,
    count,
    doctor,
    freeze,
    importing,
    init,
    judge,
    mine,
    paper,
    power,
    regrade,
    report,
    run,
    search,
    summarize,
    unblind,
    validate,
)
from armslength.cli.streams import outlive_readers
from armslength.errors import ArmslengthError

COMMANDS: tuple[Callable[..., None], ...] = (
    run.run,
    freeze.freeze,
    validate.validate,
    regrade.regrade,
    init.init,
    doctor.doctor,
    clean.clean,
    summarize.summarize,
    report.report,
    paper.paper,
    analyze.analyze,
    power.power,
    compare.compare,
    judge.judge,
    count.count,
    unblind.unblind,
    mine.mine,
    ablate.ablate,
    search.search,
    importing.import_,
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
    _alias(run.run)


def freeze_eval_manifest() -> None:
    _alias(freeze.freeze)


def summarize_results() -> None:
    _alias(summarize.summarize)
