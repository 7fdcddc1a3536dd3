"""The command line. Commands import their work late, so that --help is quick."""

import gc
import os
import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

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
# As the help shows them.
COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Test your repository's instructions, a skill or a plugin": (
        compare_command.compare,
        ablate_command.ablate,
        search_command.search,
    ),
    "Read and share results": (
        report_command.report,
        summarize_command.summarize,
        paper_command.paper,
        analyze_command.analyze,
    ),
    "Judge outputs that have no tests": (
        judge_command.judge,
        count_command.count,
        unblind_command.unblind,
    ),
    "Build and run a study of your own": (
        init_command.init,
        mine_command.mine,
        import_command.import_,
        validate_command.validate,
        power_command.power,
        freeze_command.freeze,
        run_command.run,
        regrade_command.regrade,
    ),
    "Look after this machine": (doctor_command.doctor, clean_command.clean),
}


class GroupedCommands(TyperGroup):
    """Typer groups commands only in its boxed help, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, commands in COMMANDS.items():
            rows = []
            for name in map(_name_of, commands):
                rows.append((name.ljust(width), self.commands[name].get_short_help_str(limit=200)))
            with formatter.section(heading):
                formatter.write_dl(rows)


def _name_of(command: Callable[..., None]) -> str:
    return command.__name__.rstrip("_")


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
    """Find out whether your CLAUDE.md, AGENTS.md, skill or plugin helps a coding agent.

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


def _fail(message: str, exit_status: int = ArmslengthError.exit_status) -> NoReturn:
    from rich.console import Console

    from armslength.report.terminal import say

    say(Console(stderr=True), f"error: {message}", "red")
    sys.exit(exit_status)


def _start(app: typer.Typer) -> None:
    gc.set_threshold(500_000)  # or much of the time to read a large run goes on collecting
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting more costs more than they save
    outlive_readers()
    try:
        app()
    except ArmslengthError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and free space.")
    except MemoryError:
        _fail("Out of memory. Look for a very large file among the inputs, or allow more memory.")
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
    app.callback(cls=GroupedCommands, no_args_is_help=True)(_root)
    for command in chain(*COMMANDS.values()):
        app.command(_name_of(command))(command)
    return app


def main() -> None:
    _start(whole_app())


def run_isolated_eval() -> None:
    _alias(run_command.run)


def freeze_eval_manifest() -> None:
    _alias(freeze_command.freeze)


def summarize_results() -> None:
    _alias(summarize_command.summarize)
