"""Writes a trial's steps for people to read."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from armslength.activity.step import Step
from armslength.results.step_records import STEPS, StoredStep
from armslength.storage import write_atomically
from armslength.text_search import without_middle

MAX_TEXT = 2000
MAX_OUTPUT = 600
MAX_NAME = 300
MAX_NAMES = 30


def store_steps(steps: Sequence[Step] | None, folder: Path) -> None:
    """Steps that are not known have no file, since an empty one says that there were none."""
    if steps is not None:
        write_atomically(folder / STEPS, map(_line, steps))


def _line(step: Step) -> bytes:
    stored = StoredStep(
        number=step.number,
        turn=step.turn,
        tool=_shortened(step.tool, MAX_NAME),
        text=_shortened(step.text, MAX_TEXT),
        result=step.result,
        output=_shortened(step.output, MAX_OUTPUT),
        programs=_names(command.program for command in step.commands),
        read=_names(step.read),
        edited=_names(step.edited),
        seconds=step.seconds,
        by_subagent=step.subagent is not None,
        is_unclear=step.is_unclear,
    )
    return stored.model_dump_json(exclude_defaults=True).encode() + b"\n"


def _names(names: Iterable[str]) -> list[str]:
    return [_shortened(name, MAX_NAME) for name in list(dict.fromkeys(names))[:MAX_NAMES]]


def _shortened(text: str, limit: int) -> str:
    """A lone surrogate has no UTF-8, so it is escaped."""
    return without_middle(text, limit).encode(errors="backslashreplace").decode()
