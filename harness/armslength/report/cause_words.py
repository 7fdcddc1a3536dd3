"""The parts of a difference in cost or time, as the summary and the report's table word them."""

from typing import NamedTuple

from armslength.report.numbers import and_list
from armslength.results.cause_records import Breakdown, DifferencePart
from armslength.results.records import Results


class WordedPart(NamedTuple):
    """A part of a difference, rounded so that all of them still add up."""

    part: DifferencePart
    size: float  # percent of the control's cost, or seconds
    amount: str  # the same with its unit, and without its sign
    source: str  # to follow the amount: "for its own text"


def worded_parts(breakdown: Breakdown, results: Results) -> list[WordedPart]:
    """Without those that round to nothing. The largest takes up what rounding leaves."""
    scale = _scale(breakdown)
    digits = _digits(breakdown)
    sizes = [round(scale * part.amount, digits) for part in breakdown.parts]
    largest = max(range(len(sizes)), key=lambda index: abs(sizes[index]))
    sizes[largest] += round(scale * breakdown.difference, digits) - sum(sizes)
    worded = []
    for part, size in zip(breakdown.parts, sizes, strict=True):
        if round(size, digits):
            source = _source(part, breakdown, results)
            worded.append(WordedPart(part, size, amount_text(size, breakdown), source))
    return worded


def amount_text(size: float, breakdown: Breakdown) -> str:
    unit = "%" if breakdown.outcome == "cost" else " s"
    return f"{abs(size):,.{_digits(breakdown)}f}{unit}"


def _scale(breakdown: Breakdown) -> float:
    return 100 / breakdown.control_mean if breakdown.outcome == "cost" else 1


def _digits(breakdown: Breakdown) -> int:
    size = abs(_scale(breakdown) * breakdown.difference)
    if size < 1:
        return 2
    return 1 if size < 10 else 0


def _source(part: DifferencePart, breakdown: Breakdown, results: Results) -> str:
    link, length = ("for", "longer") if part.amount > 0 else ("with", "shorter")
    turns = _turns(part.turns) if part.turns else ""
    commands = and_list(part.commands)
    match part.source:
        case "text":
            is_added = part.amount > 0 and not results.layer_tokens(breakdown.control)
            words = "for its own text" if is_added else f"{link} its {length} text"
            is_estimate = breakdown.parts[-1].source == "unrecorded"
            return f"{words} (estimated)" if is_estimate else words
        case "output":
            return f"{link} {length} answers from the model"
        case "results":
            return f"{link} {length} output from tools"
        case "turns":
            which = "after" if part.amount > 0 else "those after"
            return f"{link} {turns}, mostly {which} {commands}" if commands else f"{link} {turns}"
        case "commands":
            is_other = any(each.commands for each in breakdown.parts)
            unnamed = "other commands" if is_other else "commands"
            return f"in {commands or unnamed}"
        case "model":
            return f"waiting for the model ({turns})" if turns else "waiting for the model"
        case "unrecorded":
            unknown = "for causes that this run did not record"
            return f"{unknown} (it took {turns})" if turns else unknown
        case "rest":
            return "with no clear cause"


def _turns(more: float) -> str:
    count = f"{abs(more):,.0f}" if abs(more) >= 3 else f"{round(abs(more), 1):g}"
    return f"{count} {'more' if more > 0 else 'fewer'} {'turn' if count == '1' else 'turns'}"
