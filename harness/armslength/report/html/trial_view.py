"""What the page shows of one trial: its verdict, and blocks of text under each tab."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from armslength.agents import AGENTS
from armslength.agents.transcript_entries import TranscriptEntry
from armslength.metrics.metric import Metric
from armslength.metrics.table import metrics_with
from armslength.oracles.output_files import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.report.excerpts import excerpt, is_folder, read_ends, read_members, shown
from armslength.report.numbers import capitalized, counted, dollars, figure
from armslength.report.tables.shown_metrics import hidden_metrics, mean_text
from armslength.report.transcript import read_transcript
from armslength.results.records import PartDelivery, Results, Trial, TrialRecord
from armslength.trial.attempt_files import (
    ADVICE,
    AGENT_ERRORS,
    CHANGES,
    PATCH,
    PROMPT,
    TRANSCRIPT,
)
from armslength.trial.trial_folder import RECORD

# In bytes. All but the first shrink together where the page would outgrow its own cap.
MAX_READ = 8_000_000
MAX_PATCH = 100_000
MAX_TRANSCRIPT = 200_000
MAX_OUTPUT = 16_000
MAX_STEP = 4000
MIN_ITEM = 200
MAX_TITLE = 1000
MAX_LISTED = 40
RECEIPT = re.compile("receipt", re.IGNORECASE)
Block = dict[str, object]  # drawn by page.js

DELIVERY = {
    "delivered": "Delivered: no part of the layer was cut or missing.",
    "partial": "Partial: some parts of the layer were cut or missing.",
    "missing": "Missing: the layer did not reach the model.",
    "contaminated": "Contaminated: the model was sent text that only another arm has.",
    "unobserved": "Unobserved: no request shows whether the layer reached the model.",
}
RECEIPTS = {
    None: "Receipts were not checked.",
    "none_required": "This arm requires no receipts.",
    "valid": "Valid: each required receipt fits its schema, and no evidence contradicts it.",
    "missing": "Missing: a required receipt was not written.",
    "invalid": "Invalid: a receipt is not what its arm requires.",
    "contradicted": "Contradicted: a receipt disagrees with what happened.",
}
GRADE = ("status", "public_pass", "oracle_pass", "score")


def state(trial: Trial) -> str:
    """`pass`, `fail`, `scored` where there is only a score, or why there is no grade."""
    if trial.status != "graded":
        return trial.status
    if trial.oracle_pass is None:
        return "unscored" if trial.score is None else "scored"
    return "pass" if trial.oracle_pass else "fail"


def _line(text: str) -> str:
    head, cut, tail = excerpt(text, MAX_TITLE)
    return f"{head} [{cut:,} bytes cut] {tail}" if cut else head


def _note(text: str) -> Block:
    return {"kind": "note", "title": _line(text)}


def _listed(lines: list[str]) -> list[str]:
    listed = [_line(line) for line in lines[:MAX_LISTED]]
    if len(lines) > MAX_LISTED:
        listed.append(f"and {len(lines) - MAX_LISTED:,} more")
    return listed


def _list_block(title: str, lines: list[str]) -> Block:
    return {"kind": "list", "title": title, "items": _listed(lines)}


def _facts(trial: Trial, metrics: Sequence[Metric]) -> list[tuple[str, str]]:
    """Its figures, each with its name."""
    facts = []
    if trial.public_pass is not None:
        facts.append(("Public tests", _pass_or_fail(trial.public_pass)))
    if trial.score is not None:
        facts.append(("Score", f"{trial.score:.4g}"))
    for metric in metrics:
        value = metric.value(trial)
        if value is not None:
            facts.append((capitalized(metric.label), _value_text(metric, value)))
    cost = dollars(trial.cost_usd)
    if trial.cost_usd is not None and trial.metering == "partial":
        cost = f"at least {cost}"
    facts.append(("Cost", cost))
    if trial.seconds is not None:
        facts.append(("Time", figure(trial.seconds, " s")))
    if trial.flags:
        facts.append(("Flags", _line(", ".join(trial.flags))))
    if trial.origin:
        run, arm, repeat = trial.origin
        facts.append(("Stored as", _line(f"{run}, {arm}, repeat {repeat}")))
    return facts


def _pass_or_fail(passed: object) -> str:
    return "pass" if passed else "fail"


def _value_text(metric: Metric, value: float) -> str:
    if metric.is_check:
        return _pass_or_fail(value)
    if metric.scale == "share":
        return mean_text(metric, 100 * value)
    return f"{value:,.10g}"


def _part_line(part: PartDelivery) -> str:
    line = f"{part.name} ({part.kind}): {part.state.replace('_', ' ')}"
    if part.tokens:
        line += f", about {part.tokens:,} tokens"
    if part.problem:
        line += f". {part.problem}"
    return line


def _step_block(step: TranscriptEntry, cap: int) -> Block:
    return vars(step) | {
        "title": _line(step.title),
        "text": excerpt(step.text, cap),
        "output": None if step.output is None else excerpt(step.output, cap),
    }


def _read_record(folder: Path) -> TrialRecord | None:
    content = read_ends(folder / RECORD, MAX_READ)
    if not content:
        return None
    try:
        return TrialRecord.model_validate_json(content.head)
    except ValidationError:
        return None


class TrialFiles:
    """One trial's folder, read within caps that `scale` shrinks."""

    def __init__(self, trial: Trial, folder: Path, agent: str, scale: float) -> None:
        self._trial = trial
        self._folder = folder
        self._agent = agent
        self._scale = scale
        self._attempts = 1
        while is_folder(folder / f"attempt-{self._attempts + 1}"):
            self._attempts += 1
        self._last = folder / f"attempt-{self._attempts}"
        self._record = _read_record(folder)

    def _cap(self, full: int) -> int:
        return max(int(full * self._scale), MIN_ITEM)

    def _file(self, path: Path, title: str, cap: int = MAX_OUTPUT, **more: object) -> list[Block]:
        """Nothing if it is empty or absent."""
        if not is_folder(path.parent):
            return []
        ends = read_ends(path, self._cap(cap))
        if not ends or not any(ends):
            return []
        return [{"kind": "file", "title": title, "text": shown(ends), **more}]

    def patch(self) -> list[Block]:
        path = self._last / PATCH
        is_stored = is_folder(self._last) and read_ends(path, 0)
        missing = "The agent changed nothing." if is_stored else "No patch is stored."
        return self._file(path, PATCH, MAX_PATCH, kind="diff") or [_note(missing)]

    def transcript(self) -> Iterator[Block]:
        path = self._last / TRANSCRIPT
        if self._attempts > 1:
            yield _note(f"This is the last of {self._attempts} attempts.")
        yield from self._file(self._last / PROMPT, "Prompt", folded=True)
        if self._agent not in AGENTS or not AGENTS[self._agent].is_known:
            printed = self._file(path, "Standard output", MAX_TRANSCRIPT)
        else:
            output = read_ends(path, MAX_READ) if is_folder(self._last) else None
            printed = self._steps(read_transcript(output, self._agent)) if output else []
        yield from printed or [_note("No output of the agent is stored.")]
        yield from self._file(self._last / AGENT_ERRORS, "Standard error", folded=True)

    def _steps(self, steps: list[TranscriptEntry]) -> list[Block]:
        """From both ends inwards, since how it began and how it ended say the most."""
        # One step keeps more of its size than the whole, so that a small page still reads.
        cap = max(int(MAX_STEP * self._scale**0.75), MIN_ITEM)
        room = self._cap(MAX_TRANSCRIPT)
        left = deque(steps)
        first: list[Block] = []
        last: list[Block] = []
        while left:
            is_from_end = len(first) > len(last)
            step = left[-1] if is_from_end else left[0]
            room -= MIN_ITEM // 4
            for text in (step.title, step.text, step.output or ""):
                room -= min(len(text.encode(errors="replace")), cap)
            if room < 0:
                break
            if is_from_end:
                last.append(_step_block(left.pop(), cap))
            else:
                first.append(_step_block(left.popleft(), cap))
        if left:
            first.append(_note(f"Cut here: {counted(len(left), 'step')}."))
        return [*first, *reversed(last)]

    def tests(self) -> Iterator[Block]:
        record = self._record
        if self._trial.status != "graded":
            yield _note("It was not graded.")
        elif not record:
            yield _note(f"Its {RECORD} cannot be read.")
        elif any(getattr(record, name) != getattr(self._trial, name) for name in GRADE):
            yield _note("Its folder holds another grade than these results, so no test is shown.")
        else:
            yield from self._grade(record)

    def _grade(self, record: TrialRecord) -> Iterator[Block]:
        for title, listed in (("Details", record.details), ("Shortcuts", record.shortcuts)):
            lines = [f"{name}: {value}" for name, value in (listed or {}).items() if value]
            if lines:
                yield _list_block(title, lines)
        if record.failed_tests:
            title = f"{counted(len(record.failed_tests), 'expected test')} did not pass"
            yield _list_block(title, record.failed_tests)
        elif record.oracle_pass and record.public_pass is not False and not record.details:
            yield _note("No expected test failed.")
        output = self._folder / f"regrade-{record.regrade}" if record.regrade else self._last
        yield from self._file(output / ORACLE_OUTPUT, "Hidden tests", folded=record.oracle_pass)
        yield from self._file(output / PUBLIC_OUTPUT, "Public tests", folded=record.public_pass)

    def delivery(self) -> Iterator[Block]:
        if self._record and self._record.parts:
            parts = sorted(self._record.parts, key=lambda part: not part.problem)
            yield _list_block("Parts of the layer", [_part_line(part) for part in parts])

    def receipts(self) -> Iterator[Block]:
        yield from self._file(self._last / ADVICE, "The preflight's output", folded=True)
        if self._trial.receipts == "none_required" or not is_folder(self._last):
            return
        found = read_members(self._last / CHANGES, RECEIPT)
        if found is None:
            yield _note(f"{CHANGES} is absent, too large or broken: no receipt is shown.")
            return
        yield _note(f"It left {counted(len(found), 'changed file')} with 'receipt' in the path.")
        for path in sorted(found)[:MAX_LISTED]:
            text = excerpt(found[path], self._cap(MAX_STEP))
            yield {"kind": "file", "title": _line(path), "text": text}
        if len(found) > MAX_LISTED:
            yield _note(f"Cut here: {counted(len(found) - MAX_LISTED, 'file')}.")


def describe_trial(
    trial: Trial, files: TrialFiles | str, metrics: Sequence[Metric]
) -> dict[str, object]:
    """`files` may be the reason why there are none."""
    tabs: dict[str, list[Block]] = {
        "patch": [],
        "transcript": [],
        "tests": [],
        "delivery": [{"kind": "note", "title": DELIVERY[trial.delivery]}],
        "receipts": [{"kind": "note", "title": RECEIPTS[trial.receipts]}],
    }
    for name, blocks in tabs.items():
        if isinstance(files, str):
            blocks.append({"kind": "note", "title": files})
        else:
            blocks.extend(getattr(files, name)())
    findings = [trial.reason, *trial.findings] if trial.reason else trial.findings
    return {
        "repeat": trial.repeat,
        "state": state(trial),
        "facts": _facts(trial, metrics),
        "findings": _listed(findings),
        "tabs": tabs,
    }


def listed_metrics(results: Results) -> list[Metric]:
    """Those whose values each trial lists, besides its grade, cost and time."""
    hidden = hidden_metrics(results)
    listed = []
    for metric in metrics_with(results.checks):
        if metric.name not in hidden and (metric.is_evidence or metric.needs_a_column):
            listed.append(metric)
    return listed
