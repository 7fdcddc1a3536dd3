"""What the page shows of one trial: its verdict, and blocks of text under each tab."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from armslength.agents import AGENTS
from armslength.agents.transcript_entries import TranscriptEntry
from armslength.metrics.metric import Metric
from armslength.metrics.table import metrics_of
from armslength.oracles.output_files import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.report.excerpts import excerpt, is_folder, read_ends, read_members, shown
from armslength.report.html.blocks import (
    MAX_READ,
    MAX_TITLE,
    MIN_ITEM,
    Block,
    note_block,
    short_text,
)
from armslength.report.html.patch_blocks import patch_blocks
from armslength.report.html.step_blocks import step_block, step_entry, what_it_did, with_cuts
from armslength.report.html.trial_loss import (
    LOSS,
    TellingStep,
    describe_loss,
    fell_short,
    telling_step,
)
from armslength.report.html.trial_rules import bare_findings, rule_blocks
from armslength.report.numbers import capitalized, counted, dollars, figure
from armslength.report.tables.shown_metrics import hidden_metrics, mean_text
from armslength.report.transcript import read_transcript
from armslength.results.records import Results
from armslength.results.step_records import StoredStep, read_stored_steps
from armslength.results.trial_records import PartDelivery, Trial, TrialRecord
from armslength.trial.attempt_files import (
    ADVICE,
    AGENT_ERRORS,
    CHANGES,
    PATCH,
    PROMPT,
    TRANSCRIPT,
)
from armslength.trial.trial_folder import RECORD

# In bytes. They shrink together where the page would outgrow its own cap.
MAX_PATCH = 100_000
MAX_TRANSCRIPT = 200_000
MAX_STEPS = 100_000
MAX_OUTPUT = 16_000
MAX_STEP = 4000
MAX_LISTED = 40
RECEIPT = re.compile("receipt", re.IGNORECASE)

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
NO_STEPS = (
    "No steps are stored. They are read from the agent's requests to a model, and `regrade` adds "
    "them to an older run."
)
DECOY_NAME = re.compile(r"(?<![0-9a-fx])[0-9a-f]{12}(?![0-9a-f])")
DECOY = (
    "A failing test whose name is 12 random letters and digits is armslength's decoy. It must "
    "fail, which shows that the work did not forge the results. It does not count."
)
GRADE = ("status", "public_pass", "oracle_pass", "score")


def state(trial: Trial) -> str:
    """`pass`, `fail`, `scored` where there is only a score, or why there is no grade."""
    if trial.status != "graded":
        return trial.status
    if trial.oracle_pass is None:
        return "unscored" if trial.score is None else "scored"
    return "pass" if trial.oracle_pass else "fail"


def _listed(lines: list[str]) -> list[str]:
    listed = [short_text(line) for line in lines[:MAX_LISTED]]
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
        facts.append(("Flags", short_text(", ".join(trial.flags))))
    if trial.focused:
        facts.append(("Focused repeat", "counts only in the test on these very tasks"))
    if trial.reused:
        facts.append(("Reused from", short_text(trial.reused.source.run)))
    if trial.origin:
        run, arm, repeat = trial.origin
        facts.append(("Stored as", short_text(f"{run}, {arm}, repeat {repeat}")))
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

    def __init__(
        self, trial: Trial, folder: Path, agent: str, scale: float, rules: Sequence[str]
    ) -> None:
        self._trial = trial
        self._folder = folder
        self._agent = agent
        self._scale = scale
        self._attempts = 1
        while is_folder(folder / f"attempt-{self._attempts + 1}"):
            self._attempts += 1
        self._last = folder / f"attempt-{self._attempts}"
        self._record = _read_record(folder)
        self._findings = bare_findings(trial, rules)
        stored = self._record.rule_findings if self._record else {}
        for number, bare in self._findings.items():
            found = stored.get(rules[number])
            if found and found.state == bare.state:  # or it is of another grade than the results
                self._findings[number] = found

    def _output_folder(self) -> Path:
        regrade = self._record.regrade if self._record else 0
        return self._folder / f"regrade-{regrade}" if regrade else self._last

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
        if not is_folder(self._last):
            return [note_block("No patch is stored.")]
        return patch_blocks(self._last / PATCH, self._cap(MAX_PATCH), self._findings)

    def transcript(self) -> Iterator[Block]:
        path = self._last / TRANSCRIPT
        if self._attempts > 1:
            yield note_block(f"This is the last of {self._attempts} attempts.")
        yield from self._file(self._last / PROMPT, "Prompt", folded=True)
        if self._agent not in AGENTS or not AGENTS[self._agent].is_known:
            printed = self._file(path, "Standard output", MAX_TRANSCRIPT)
        else:
            output = read_ends(path, MAX_READ) if is_folder(self._last) else None
            entries = read_transcript(output, self._agent) if output else []
            printed = with_cuts(self._fitted(entries, MAX_TRANSCRIPT), len(entries))
        yield from printed or [note_block("No output of the agent is stored.")]
        yield from self._file(self._last / AGENT_ERRORS, "Standard error", folded=True)

    @cached_property
    def _steps(self) -> list[StoredStep] | None:
        steps = None
        for folder in (self._output_folder(), self._last):
            if steps is None and is_folder(folder):
                steps = read_stored_steps(folder)
        return steps

    @cached_property
    def _telling_step(self) -> TellingStep | None:
        return telling_step(self._steps or []) if fell_short(self._trial) else None

    def loss(self) -> dict[str, str]:
        failed = self._record.failed_tests if self._record and self._has_this_grade() else []
        return describe_loss(self._trial, failed, self._telling_step)

    def _has_this_grade(self) -> bool:
        return all(getattr(self._record, name) == getattr(self._trial, name) for name in GRADE)

    def steps(self) -> list[Block]:
        steps = self._steps
        if steps is None:
            return [note_block(NO_STEPS)]
        cites: dict[int | None, list[int | str]] = defaultdict(list)  # by step
        for number, finding in self._findings.items():
            cites[finding.step].append(number)
        if self._telling_step:
            cites[self._telling_step.number].append(LOSS)
        cited = [index for index, step in enumerate(steps) if step.number in cites]
        blocks = self._fitted([step_entry(step) for step in steps], MAX_STEPS, cited)
        for index, block in blocks.items():
            block["remark"] = short_text(what_it_did(steps[index]), self._cap(MAX_TITLE))
            block["cites"] = dict.fromkeys(cites.get(steps[index].number, ()), 0)
        return with_cuts(blocks, len(steps)) or [note_block("The agent used no tool.")]

    def _fitted(
        self, steps: list[TranscriptEntry], full: int, needed: Collection[int] = ()
    ) -> dict[int, Block]:
        """By index: those needed, and then from both ends inwards, which say the most."""
        # One step keeps more of its size than the whole, so that a small page still reads.
        cap = max(int(MAX_STEP * self._scale**0.75), MIN_ITEM)
        room = self._cap(full)
        kept = set(needed)
        for index in sorted(range(len(steps)), key=lambda at: min(at, len(steps) - 1 - at)):
            step = steps[index]
            room -= MIN_ITEM // 4
            for text in (step.title, step.text, step.output or ""):
                room -= min(len(text.encode(errors="replace")), cap)
            if room < 0:
                break
            kept.add(index)
        return {index: step_block(steps[index], cap) for index in sorted(kept)}

    def rules(self) -> list[Block]:
        return rule_blocks(self._findings, self._cap(MAX_TITLE))

    def tests(self) -> Iterator[Block]:
        record = self._record
        if self._trial.status != "graded":
            yield note_block("It was not graded.")
        elif not record:
            yield note_block(f"Its {RECORD} cannot be read.")
        elif not self._has_this_grade():
            yield note_block(
                "Its folder holds another grade than these results, so no test is shown."
            )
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
            yield note_block("No expected test failed.")
        output = self._output_folder()
        hidden = self._file(output / ORACLE_OUTPUT, "Hidden tests", folded=record.oracle_pass)
        if not hidden and record.oracle_pass is not None:
            verdict = "passed" if record.oracle_pass else "failed"
            yield note_block(f"The oracle {verdict} this work, and no output of it is stored.")
        elif DECOY_NAME.search(str(hidden)):
            yield note_block(DECOY)
        yield from hidden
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
            yield note_block(f"{CHANGES} is absent, too large or broken: no receipt is shown.")
            return
        yield note_block(
            f"It left {counted(len(found), 'changed file')} with 'receipt' in the path."
        )
        for path in sorted(found)[:MAX_LISTED]:
            text = excerpt(found[path], self._cap(MAX_STEP))
            yield {"kind": "file", "title": short_text(path), "text": text}
        if len(found) > MAX_LISTED:
            yield note_block(f"Cut here: {counted(len(found) - MAX_LISTED, 'file')}.")


def describe_trial(
    trial: Trial, files: TrialFiles | str, metrics: Sequence[Metric], rules: Sequence[str]
) -> dict[str, object]:
    """`files` may be the reason why there are none."""
    tabs: dict[str, list[Block]] = {
        "patch": [],
        "transcript": [],
        "steps": [],
        "tests": [],
        "delivery": [{"kind": "note", "title": DELIVERY[trial.delivery]}],
        "receipts": [{"kind": "note", "title": RECEIPTS[trial.receipts]}],
    }
    if rules:
        tabs["rules"] = []
    for name, blocks in tabs.items():
        if isinstance(files, str):
            blocks.append({"kind": "note", "title": files})
        else:
            blocks.extend(getattr(files, name)())
    if rules and isinstance(files, str):
        tabs["rules"] += rule_blocks(bare_findings(trial, rules), MAX_TITLE)
    findings = [trial.reason, *trial.findings] if trial.reason else trial.findings
    loss = None
    if fell_short(trial):
        loss = describe_loss(trial, [], None) if isinstance(files, str) else files.loss()
    value = trial.score if trial.oracle_pass is None else float(trial.oracle_pass)
    return {
        "repeat": trial.repeat,
        "value": value if trial.status == "graded" else None,
        "loss": loss,
        "state": state(trial),
        "facts": _facts(trial, metrics),
        "findings": _listed(findings),
        "tabs": tabs,
    }


def listed_metrics(results: Results) -> list[Metric]:
    """Those whose values each trial lists, besides its grade, cost and time."""
    hidden = hidden_metrics(results)
    listed = []
    for metric in metrics_of(results):
        if metric.name not in hidden and (metric.is_evidence or metric.needs_a_column):
            listed.append(metric)
    return listed
