"""The plain results file of an unblinded run."""

from collections.abc import Iterator
from pathlib import Path

from armslength.analysis.preference import decided
from armslength.report.sections.judges import count_lines
from armslength.report.sharing import shareable
from armslength.report.summary import summarize
from armslength.results.records import Results
from armslength.storage import write_atomically


def write_unblinded(results: Results, folder: Path) -> Path:
    lines = (shareable(line.replace("\n", " ")) for line in _lines(results))
    write_atomically(path := folder / "results.txt", "\n".join(lines) + "\n")
    return path


def _lines(results: Results) -> Iterator[str]:
    judging = results.judging
    assert judging
    total = judging.counts and judging.counts.line
    summary = summarize(results)
    answers = [answer.text for answer in summary.answers]
    yield from (summary.title, "", *answers, *summary.findings, "")
    yield from (line for line in summary.caveat_lines if line != total)
    yield ""
    for name, pair in judging.pairs.items():
        choice = decided(pair, judging.judges[0].name)
        winner = {"A": pair.arms[0], "B": pair.arms[1], "tie": "a tie", None: "not judged"}[choice]
        sides = f"A was {pair.arms[0]}, B was {pair.arms[1]}"
        yield f"{name}: {pair.task} #{pair.repeat}. {sides}. Result: {winner}."
        yield from (f"     {judge}: {note}" for judge, note in pair.notes.items())
    if judging.counts:
        yield from ("", f"Validator: {judging.counts.validator}", *count_lines(judging.counts))
