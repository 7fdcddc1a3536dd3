"""Where to start reading a trial that fell short. It is a pointer, and proves no cause."""

from collections.abc import Sequence
from typing import NamedTuple

from armslength.errors import first_few
from armslength.report.html.blocks import short_text
from armslength.report.numbers import capitalized
from armslength.results.step_records import StoredStep
from armslength.results.trial_records import Trial

LOSS = "loss"  # the key under which a block cites it, beside the numbers of rules


class TellingStep(NamedTuple):
    """A step's number, and why it was chosen."""

    number: int
    why: str


def fell_short(trial: Trial) -> bool:
    if trial.status != "graded":
        return False
    if trial.oracle_pass is None:
        return trial.score is not None and trial.score < 1
    return not trial.oracle_pass


def telling_step(steps: Sequence[StoredStep]) -> TellingStep | None:
    if not steps:
        return None
    edits = [index for index, step in enumerate(steps) if _changed_the_project(step)]
    if not edits:
        return TellingStep(steps[-1].number, "its last. No step is known to have edited a file")
    unanswered: dict[tuple[str, ...], StoredStep] = {}
    for step in steps[edits[-1] :]:
        if step.result == "succeeded":
            unanswered.pop(tuple(step.programs), None)
        elif step.result in ("failed", "refused"):
            unanswered[tuple(step.programs)] = step
    if unanswered:
        last = max(step.number for step in unanswered.values())
        return TellingStep(last, "which did not succeed, and after which it edited nothing")
    return TellingStep(steps[edits[-1]].number, "its last edit")


def _changed_the_project(step: StoredStep) -> bool:
    return any(not path.startswith("/") for path in step.edited)


def describe_loss(
    trial: Trial, failed_tests: Sequence[str], step: TellingStep | None
) -> dict[str, str]:
    """For the bar above the trial."""
    title = "The hidden tests failed it"
    if trial.oracle_pass is None:
        title = f"It scored {trial.score:.4g}"
    if failed_tests:
        title += f": {first_few(failed_tests, 3)}"
    sentences = [f"{capitalized(trial.reason.rstrip('.'))}."] if trial.reason else []
    if step:
        sentences.append(f"Start at step {step.number}, {step.why}.")
    return {
        "title": short_text(title),
        "reason": short_text(" ".join(sentences)),
        "tab": "steps" if step else "tests",
    }
