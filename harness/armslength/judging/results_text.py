"""The plain results file of an unblinded run."""

from pathlib import Path

from armslength.analysis.preference import decided
from armslength.report.sections.judges import count_lines
from armslength.report.sharing import shareable
from armslength.report.summary import summarize
from armslength.results.judgements import JudgedPair
from armslength.results.records import Results
from armslength.storage import write_atomically


def write_unblinded(results: Results, folder: Path) -> Path:
    lines = [shareable(line.replace("\n", " ")) for line in _lines(results)]
    path = folder / "results.txt"
    write_atomically(path, "\n".join(lines) + "\n")
    return path


def _lines(results: Results) -> list[str]:
    judging = results.judging
    assert judging
    summary = summarize(results)
    answers = [answer.text for answer in summary.answers]
    lines = [summary.title, "", *answers, *summary.findings, ""]
    count_line = judging.counts.line if judging.counts else None  # it comes last instead
    lines += [line for line in summary.caveat_lines if line != count_line]
    lines.append("")
    for pair_id, pair in judging.pairs.items():
        lines += _pair_lines(pair_id, pair, deciding_judge=judging.judges[0].name)
    if judging.counts:
        lines += ["", f"Validator: {judging.counts.validator}", *count_lines(judging.counts)]
    return lines


def _pair_lines(pair_id: str, pair: JudgedPair, deciding_judge: str) -> list[str]:
    on_a, on_b = pair.arms
    outcomes = {"A": on_a, "B": on_b, "tie": "a tie", None: "not judged"}
    result = decided(pair, deciding_judge)
    outcome = outcomes[result]
    choice = pair.choices.get(deciding_judge)
    if choice and choice != result:
        cause = "a leak" if any(pair.leaked) else "the validator's problems"
        outcome += f", though {deciding_judge} chose {outcomes[choice]}: overruled by {cause}"
    sides = f"A was {on_a}, B was {on_b}"
    lines = [f"{pair_id}: {pair.task} #{pair.repeat}. {sides}. Result: {outcome}."]
    for judge, note in pair.notes.items():
        lines.append(f"     {judge}: {note}")
    return lines
