"""What the author is told of an attempt. It holds nothing of an oracle's."""

from pathlib import Path

from armslength import trees
from armslength.report.excerpts import read_ends
from armslength.report.terminal import describe
from armslength.results.search_records import SearchAttempt
from armslength.run.stored.store import read_results, trial_folder
from armslength.search.search_folder import SearchFolder
from armslength.trees import Entry, Tree
from armslength.trial.attempt_files import PATCH, PROMPT, TRANSCRIPT

SHOWN_BYTES = 1 << 20  # of each file


def describe_attempt(attempt: SearchAttempt) -> str:
    name = f"Attempt {attempt.attempt}" if attempt.attempt else "The starting layer"
    if attempt.score is None:
        return f"{name} is {attempt.status}, and has no score: {attempt.reason}"
    return (
        f"{name} scored {attempt.score:.1f} on the development tasks, "
        f"for ${attempt.cost_usd:.2f} in {attempt.seconds:.0f} s"
    )


def feedback(folder: SearchFolder, attempt: SearchAttempt) -> Tree:
    """Files for the author's workspace: what the tested agent saw and did, and its grades."""
    run = folder.run_of(attempt)
    results = read_results(run)
    scores = f"{describe_attempt(attempt)}\n"
    files = {}
    for trial in results.trials if results else ():
        scores += f"{trial.task} #{trial.repeat}: "
        if trial.score is not None:
            scores += f"score {trial.score:g}, "
        scores += f"{describe(trial)}\n"
        stored = trial_folder(run, trial.task, trial.arm, trial.repeat)
        for name, entry in _last_attempts_files(stored).items():
            files[f"{trial.task}/{trial.repeat}/{name}"] = entry
    files["scores.txt"] = Entry.of(scores.encode())
    return trees.overlay(trees.under(f"attempts/{attempt.attempt}", files))


def _last_attempts_files(trial: Path) -> Tree:
    attempts = list(trial.glob("attempt-*"))
    if not attempts:
        return {}
    last = max(attempts, key=lambda folder: int(folder.name.removeprefix("attempt-")))
    files = {}
    for name in (PROMPT, TRANSCRIPT, PATCH):
        ends = read_ends(last / name, SHOWN_BYTES)
        if ends:
            gap = b"\n[cut here]\n" if ends.cut else b""
            files[name] = Entry.of(ends.head + gap + ends.tail)
    return files
