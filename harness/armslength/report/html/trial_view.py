"""What the page shows of one trial: its verdict, and blocks of text under each tab."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from armslength.agents import AGENTS
from armslength.agents.steps import Step
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.report.excerpts import excerpt, is_folder, read_ends, read_members, shown
from armslength.report.numbers import counted, dollars, figure
from armslength.report.transcript import read_steps
from armslength.results.records import Trial, TrialRecord
from armslength.trial import trial_folder as stored

# In bytes. All but the first shrink together where the page would outgrow its own cap.
MAX_READ, MAX_PATCH, MAX_TRANSCRIPT, MAX_OUTPUT, MAX_STEP = (
    8_000_000,
    100_000,
    200_000,
    16_000,
    4000,
)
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
    more = [f"and {len(lines) - MAX_LISTED:,} more"] if lines[MAX_LISTED:] else []
    return [*map(_line, lines[:MAX_LISTED]), *more]


def _facts(trial: Trial) -> list[tuple[str, str]]:
    words = {True: "pass", False: "fail", None: None}
    at_least = "at least " if trial.metering == "partial" else ""
    facts = {
        "Public tests": words[trial.public_pass],
        "Score": None if trial.score is None else f"{trial.score:.4g}",
        "Robustness": None if trial.robustness is None else figure(trial.robustness),
        "Arm-neutral": None if trial.robustness is None else figure(trial.neutral_robustness),
        "Cost": "unknown" if trial.cost_usd is None else at_least + dollars(trial.cost_usd),
        "Time": None if trial.seconds is None else figure(trial.seconds, " s"),
        "Flags": _line(", ".join(trial.flags)) if trial.flags else None,
        "Stored as": trial.origin and _line("{}, {}, repeat {}".format(*trial.origin)),
    }
    return [(name, value) for name, value in facts.items() if value]


class TrialFiles:
    """One trial's folder, read within caps that `scale` shrinks."""

    def __init__(self, trial: Trial, folder: Path, agent: str, scale: float) -> None:
        self._trial, self._folder, self._agent, self._scale = trial, folder, agent, scale
        self._attempts = 1
        while is_folder(folder / f"attempt-{self._attempts + 1}"):
            self._attempts += 1
        self._last = folder / f"attempt-{self._attempts}"
        self._record: TrialRecord | None = None
        with suppress(ValidationError):
            content = read_ends(folder / stored.RECORD, MAX_READ)
            self._record = TrialRecord.model_validate_json(content.head) if content else None

    def _cap(self, full: int) -> int:
        return max(int(full * self._scale), MIN_ITEM)

    def _file(self, path: Path, title: str, cap: int = MAX_OUTPUT, **more: object) -> list[Block]:
        """Nothing if it is empty or absent."""
        ends = read_ends(path, self._cap(cap)) if is_folder(path.parent) else None
        return (
            [{"kind": "file", "title": title, "text": shown(ends), **more}]
            if ends and any(ends)
            else []
        )

    def patch(self) -> list[Block]:
        path = self._last / stored.PATCH
        is_stored = is_folder(self._last) and read_ends(path, 0)
        missing = "The agent changed nothing." if is_stored else "No patch is stored."
        return self._file(path, stored.PATCH, MAX_PATCH, kind="diff") or [_note(missing)]

    def transcript(self) -> Iterator[Block]:
        path = self._last / stored.TRANSCRIPT
        if self._attempts > 1:
            yield _note(f"This is the last of {self._attempts} attempts.")
        yield from self._file(self._last / stored.PROMPT, "Prompt", folded=True)
        if self._agent not in AGENTS or not AGENTS[self._agent].is_known:
            printed = self._file(path, "Standard output", MAX_TRANSCRIPT)
        else:
            output = read_ends(path, MAX_READ) if is_folder(self._last) else None
            printed = self._steps(read_steps(output, self._agent)) if output else []
        yield from printed or [_note("No output of the agent is stored.")]
        yield from self._file(self._last / stored.AGENT_ERRORS, "Standard error", folded=True)

    def _steps(self, steps: list[Step]) -> list[Block]:
        """From both ends inwards, since how it began and how it ended say the most."""
        # One step keeps more of its size than the whole, so that a small page still reads.
        cap = max(int(MAX_STEP * self._scale**0.75), MIN_ITEM)
        room = self._cap(MAX_TRANSCRIPT)
        ends = (list[Block](), list[Block]())
        kept = 0
        while kept < len(steps):
            step = steps[-1 - kept // 2] if kept % 2 else steps[kept // 2]
            texts = (step.title, step.text, step.output or "")
            room -= MIN_ITEM // 4 + sum(min(len(t.encode(errors="replace")), cap) for t in texts)
            if room < 0:
                break
            output = None if step.output is None else excerpt(step.output, cap)
            text = {"title": _line(step.title), "text": excerpt(step.text, cap), "output": output}
            ends[kept % 2].append(vars(step) | text)
            kept += 1
        cut = (
            [_note(f"Cut here: {counted(len(steps) - kept, 'step')}.")] if kept < len(steps) else []
        )
        return [*ends[0], *cut, *reversed(ends[1])]

    def tests(self) -> Iterator[Block]:
        if self._trial.status != "graded":
            yield _note("It was not graded.")
        elif not (record := self._record):
            yield _note(f"Its {stored.RECORD} cannot be read.")
        elif any(getattr(record, name) != getattr(self._trial, name) for name in GRADE):
            yield _note("Its folder holds another grade than these results, so no test is shown.")
        else:
            for title, listed in (("Details", record.details), ("Shortcuts", record.shortcuts)):
                if items := [f"{name}: {value}" for name, value in (listed or {}).items() if value]:
                    yield {"kind": "list", "title": title, "items": _listed(items)}
            if failed := record.failed_tests:
                title = f"{counted(len(failed), 'expected test')} did not pass"
                yield {"kind": "list", "title": title, "items": _listed(failed)}
            elif record.oracle_pass and record.public_pass is not False and not record.details:
                yield _note("No expected test failed.")
            output = self._folder / f"regrade-{record.regrade}" if record.regrade else self._last
            yield from self._file(output / ORACLE_OUTPUT, "Oracle", folded=record.oracle_pass)
            public = output / PUBLIC_OUTPUT
            yield from self._file(public, "Public tests", folded=record.public_pass)

    def delivery(self) -> Iterator[Block]:
        if self._record and self._record.parts:
            lines = [
                f"{part.name} ({part.kind}): {part.state.replace('_', ' ')}"
                + (f", about {part.tokens:,} tokens" if part.tokens else "")
                + (f". {part.problem}" if part.problem else "")
                for part in sorted(self._record.parts, key=lambda part: not part.problem)
            ]
            yield {"kind": "list", "title": "Parts of the layer", "items": _listed(lines)}

    def receipts(self) -> Iterator[Block]:
        yield from self._file(self._last / stored.ADVICE, "The preflight's output", folded=True)
        if self._trial.receipts == "none_required" or not is_folder(self._last):
            return
        if (found := read_members(self._last / stored.CHANGES, RECEIPT)) is None:
            yield _note(f"{stored.CHANGES} is absent, too large or broken: no receipt is shown.")
            return
        yield _note(f"It left {counted(len(found), 'changed file')} with 'receipt' in the path.")
        for path in sorted(found)[:MAX_LISTED]:
            text = excerpt(found[path], self._cap(MAX_STEP))
            yield {"kind": "file", "title": _line(path), "text": text}
        if len(found) > MAX_LISTED:
            yield _note(f"Cut here: {counted(len(found) - MAX_LISTED, 'file')}.")


def describe_trial(trial: Trial, files: TrialFiles | str) -> dict[str, object]:
    """`files` may be the reason why there are none."""
    tabs = {
        "patch": [],
        "transcript": [],
        "tests": [],
        "delivery": [{"kind": "note", "title": DELIVERY[trial.delivery]}],
        "receipts": [{"kind": "note", "title": RECEIPTS[trial.receipts]}],
    }
    for name, blocks in tabs.items():
        blocks += (
            [{"kind": "note", "title": files}] if isinstance(files, str) else getattr(files, name)()
        )
    return {
        "repeat": trial.repeat,
        "state": state(trial),
        "facts": _facts(trial),
        "findings": _listed([*filter(None, [trial.reason]), *trial.findings]),
        "tabs": tabs,
    }
