"""Results as they may be published. Every part of the paper is computed from this copy."""

from typing import Any

from armslength.analysis.analyse import analysed
from armslength.errors import InputError
from armslength.report.sharing import scrubbed
from armslength.results.records import Results

MAX_QUOTE = 240
WITHHELD = "(withheld)"


def publishable(results: Results) -> Results:
    """With no key or home path, and only the start of what may quote a sandbox."""
    if results.is_blind:
        raise InputError(
            f"Run {results.run} is still blind, and a paper lists its trials. "
            "Run `armslength judge` and `armslength unblind` first."
        )
    document = _scrubbed(results.model_dump(mode="json"))
    for field in ("task", "arm", "suite"):
        before = {getattr(trial, field) for trial in results.trials}
        if len({trial[field] for trial in document["trials"]}) < len(before):
            raise InputError(
                f"Two {field}s differ only in a home path or a key, which a paper leaves out, "
                "so they would count as one. Rename them."
            )
    shared = Results.model_validate(document)
    for trial in shared.trials:
        if "leak" in trial.flags:  # this agent had oracle text, and may have written it anywhere
            trial.findings = [line for line in trial.findings if line.startswith("leak: ")]
            trial.reason = trial.reason and WITHHELD
        trial.findings = list(map(_start, trial.findings))
        trial.reason = trial.reason and _start(trial.reason)
    shared.warnings = list(map(_start, shared.warnings))
    return analysed(shared)


def without_quotes(results: Results) -> Results:
    """With no message that a sandbox or a provider wrote. No figure or gate rests on one."""
    bare = results.model_copy(deep=True)
    for trial in bare.trials:
        trial.findings = []
        trial.reason = None
    for parts in bare.layers.values():
        for part in parts:
            part.problem = part.problem and WITHHELD
    if bare.judging and bare.judging.counts:
        for kit in bare.judging.counts.kits.values():
            kit.details = []
    bare.warnings = [WITHHELD] * len(bare.warnings)
    bare.stopped = bare.stopped and WITHHELD
    return bare


def _start(text: str) -> str:
    line = text.strip().partition("\n")[0].rstrip()
    return line if len(line) <= MAX_QUOTE else f"{line[: MAX_QUOTE - 1]}…"


def _scrubbed(document: dict[str, Any]) -> Any:
    known: dict[str, str] = {}  # most strings recur in every trial

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(key): clean(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        if isinstance(value, str):
            return known.get(value) or known.setdefault(value, scrubbed(value))
        return value

    return clean(document)
