"""The transcript of an agent whose output may be too long to read whole."""

from armslength.agents import AGENTS
from armslength.agents.transcript_entries import TranscriptEntry
from armslength.report.excerpts import Ends


def read_transcript(output: Ends, agent: str) -> list[TranscriptEntry]:
    """With a note at the place where the middle of the output was left out."""
    read = AGENTS[agent].transcript_entries
    head = output.head.split(b"\n")
    if not output.cut:
        return read(head)
    tail = output.tail.split(b"\n")
    # The lines on both sides of the cut are incomplete.
    left_out = len(head.pop()) + output.cut + len(tail.pop(0))
    entries = read([*head, *tail])
    entries.insert(len(read(head)), TranscriptEntry("note", f"Cut here: {left_out:,} bytes."))
    return entries
