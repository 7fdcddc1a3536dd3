"""A trial's steps and transcript entries, as blocks of the page."""

from collections.abc import Mapping
from itertools import groupby

from armslength.agents.transcript_entries import TranscriptEntry
from armslength.report.excerpts import excerpt
from armslength.report.html.blocks import Block, note_block, short_text
from armslength.report.numbers import counted, figure
from armslength.results.step_records import StoredStep


def step_block(step: TranscriptEntry, cap: int) -> Block:
    return vars(step) | {
        "title": short_text(step.title),
        "text": excerpt(step.text, cap),
        "output": None if step.output is None else excerpt(step.output, cap),
    }


def with_cuts(kept: Mapping[int, Block], steps: int) -> list[Block]:
    """In order, with a note in the place of each stretch of steps that is left out."""
    blocks = []
    for is_kept, stretch in groupby(range(steps), key=lambda index: index in kept):
        if is_kept:
            blocks += [kept[index] for index in stretch]
        else:
            blocks.append(note_block(f"Cut here: {counted(len(list(stretch)), 'step')}."))
    return blocks


def step_entry(step: StoredStep) -> TranscriptEntry:
    title = f"{step.number}. {step.tool}"
    if step.result == "refused":
        title += ", refused"
    has_output = step.output or step.result != "unknown"
    return TranscriptEntry(
        kind="ran",
        title=title,
        text=step.text,
        output=step.output if has_output else None,
        failed=step.result == "failed",
        by_subagent=step.by_subagent,
    )


def what_it_did(step: StoredStep) -> str:
    """As the rules and habits read it."""
    sentences = []
    for verb, names in (("Ran", step.programs), ("Read", step.read), ("Edited", step.edited)):
        if names:
            sentences.append(f"{verb} {', '.join(names)}.")
    if step.is_unclear:
        sentences.append("What else it did could not be read.")
    if step.seconds is not None:
        sentences.append(f"It took {figure(step.seconds, ' s')}.")
    return " ".join(sentences)
