import os
import shlex
import sys
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from armslength.cli import options
from armslength.cli.shared import INCOMPLETE, check_spending, print_json, run_reference, warn
from armslength.errors import InputError

if TYPE_CHECKING:
    from armslength.judging.judges_folder import JudgesFolder
    from armslength.judging.page_server import JudgingEnd


def judge(
    name: options.RunName = None,
    judge_name: Annotated[
        str | None,
        Option(
            "--as",
            metavar="NAME",
            help="Your name as a judge. A folder that you were sent needs one.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        Option(
            min=0, max=65535, metavar="N", help="The page's port. By default the last one, or any."
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="ID", help="Have this model judge. This spends money.")
    ] = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    jobs: options.Jobs = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Choose the better of each pair of outputs, blind.

    You judge on a web page, or a model judges. RUN may also be a folder that you were sent.

    \b
    Examples:
      armslength judge RUN
      armslength judge RUN --model claude-sonnet-5-5 --budget 2
    """
    from armslength.judging.pairing import open_folder
    from armslength.results.judgements import UNNAMED
    from armslength.run.stored.store import study_of

    if model is not None and not model.strip():
        raise InputError("--model is empty. Give the model's full id, or leave it out.")
    if budget is not None and not model:
        raise InputError("--budget limits what a model spends. Add --model ID, or leave it out.")
    if model and (judge_name not in (None, UNNAMED) or port is not None):
        raise InputError(
            "--as and --port are for the page, and a model needs none. Leave them out."
        )
    if judge_name is not None:
        judge_name = _checked_name(judge_name)
    check_spending(model, budget, yes)
    root = study_of(name, study) or Path.cwd()
    folder = open_folder(root, name)
    folder.refuse_if_locked()
    if not model:
        if judge_name is None:
            judge_name = UNNAMED if folder.run else _ask_for_name(folder)
        _serve(folder, judge_name, port, json)
        return

    from rich.console import Console

    from armslength.judging.model_judging import judge_with_model
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.terminal import say

    with TerminalProgress(yes) as progress:
        judging = judge_with_model(folder, model, root, budget, jobs, progress)
    say(Console(stderr=json), judging.describe())
    if json:
        print_json(judging)
    raise Exit(0 if judging.complete else INCOMPLETE)


def _checked_name(name: str) -> str:
    from armslength.analysis.preference import VALIDATOR

    name = name.strip()
    if not name or not name.isprintable():
        raise InputError("--as is empty, or has a character that does not print. Give a name.")
    if name.lower() == VALIDATOR:
        raise InputError(f"--as {VALIDATOR} is reserved for `armslength count`. Give another name.")
    return name


def _ask_for_name(folder: "JudgesFolder") -> str:
    """With a default name, each judge of a sent folder would overwrite the one before."""
    from rich.console import Console

    from armslength.report.terminal import say

    reason = "This folder needs your name, to keep your choices apart from other judges'."
    earlier = [repr(ballot.judge) for ballot in folder.ballots() if not ballot.model_labelled]
    if earlier:
        reason += f" It has choices by {', '.join(earlier)}: give that name only if it is yours."
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(f"{reason} Add --as NAME.")
    console = Console(stderr=True)
    say(console, reason)
    console.print("Your name: ", end="")
    name = sys.stdin.readline().strip()
    if not name:
        raise InputError("No name was given. Run it again, or add --as NAME.")
    return _checked_name(name)


def _serve(folder: "JudgesFolder", judge_name: str, port: int | None, json: bool) -> None:
    from rich.console import Console

    from armslength.judging.office_viewer import office_libraries
    from armslength.judging.page_address import listen
    from armslength.judging.page_server import JudgingServer
    from armslength.report.terminal import say

    console = Console(stderr=True)
    ending = _ending(folder)
    total = len(folder.index.pairs)
    if not total:
        raise InputError(f"{folder.path} has no pairs. Ask for the folder again.")
    with folder.write_lock():  # a folder that cannot take a vote fails now, before any is made
        folder.ballot(judge_name)
    listener, address = listen(folder, judge_name, port, warn)
    libraries = office_libraries(folder.index.pairs, warn)
    server = JudgingServer(folder, judge_name, address.secret, ending, libraries)

    def ready() -> None:
        print(dumps({"format": 1, "url": address.url}) if json else address.url, flush=True)
        say(console, "Judge at that address. Each choice is saved at once. Ctrl-C stops.")
        if sys.stdout.isatty():
            _open_browser(address.url)

    server.run(listener, ready)
    judged = sum(bool(vote.choice) for vote in server.votes().values())
    if folder.is_locked:
        then = "The judgements are locked."
    elif judged < total and folder.run:
        then = "Run the same command to go on."
    elif judged < total:
        then = f"To go on: armslength judge {shlex.join([str(folder.path), '--as', judge_name])}"
    elif ending.unfinished:
        then = (
            f"{ending.unfinished} more lack a graded trial. To get them: {ending.resume}\n"
            f"To go on without them: {ending.unblind}"
        )
    elif ending.unblind:
        then = f"Next: {ending.unblind}"
    else:
        then = f"Send {folder.path} back."
    say(console, f"\n{judged} of {total} pairs judged. {then}")


def _ending(folder: "JudgesFolder") -> "JudgingEnd":
    from armslength.judging.page_server import JudgingEnd
    from armslength.judging.pairing import count_unfinished

    if not folder.run:
        return JudgingEnd()
    run = shlex.quote(run_reference(folder.run))
    unfinished = count_unfinished(folder)
    if not unfinished:
        return JudgingEnd(unblind=f"armslength unblind {run}")
    return JudgingEnd(
        unblind=f"armslength unblind {run} --partial",
        unfinished=unfinished,
        resume=f"armslength run --resume {run}",
    )


def _open_browser(url: str) -> None:
    import threading
    import webbrowser

    # With no display, Python would start a text browser on this terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
