"""Counting instructions that two files share only as often as they were sent."""

from collections.abc import Mapping
from dataclasses import replace

from armslength.agents.layer_reader import LayerReader
from armslength.audit.delivery_report import PartResult
from armslength.layers.part import Part
from armslength.text_search import Haystack, lines_of


def without_repeats(
    outcomes: Mapping[Part, PartResult], given: Haystack, reader: LayerReader
) -> dict[Part, PartResult]:
    """A file whose text arrived only as another's, such as a link to it, adds nothing."""
    files = [part for part in outcomes if part.kind == "instructions" and outcomes[part].sent]
    files.sort(key=lambda part: (-len(outcomes[part].sent), part.name in reader.shadowed_by))
    corrected = dict(outcomes)
    counted: list[str] = []
    for part in files:
        outcome = outcomes[part]
        if _is_repeat(part, outcome, Haystack(["\n".join(counted)]), given):
            corrected[part] = replace(outcome, sent="")
        else:
            counted.append(outcome.sent)
    return corrected


def _is_repeat(part: Part, outcome: PartResult, counted: Haystack, given: Haystack) -> bool:
    if counted.share_of(part.text) < given.share_of(part.text):
        return False
    longest_line = max(lines_of(outcome.sent), key=len, default="")
    return given.most_copies(longest_line) <= counted.most_copies(longest_line)
