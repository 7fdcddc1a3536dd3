"""What happened in an arm's trials, beyond passing or failing: each flag as a sentence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted
from armslength.report.sections.caveat import Caveat
from armslength.results.records import Results
from armslength.results.trial_records import Trial

MAX_REASONS = 4
# Each follows "In 3 trials,".
FLAG_SENTENCES = {
    "leak": "the agent seems to have seen the hidden tests or the solution, which fails a trial",
    "tamper": "there are signs that the agent tampered with the tests",
    "false_completion": "the agent reported success but the hidden tests failed",
    "no_action": "the agent changed nothing",
    "out_of_scope": "the agent changed files outside the task's scope",
    "permission_denied": "a hook or a permission rule blocked one of the agent's tool calls",
    "service_ended": "one of the task's services ended before the agent did",
    "web_tool": "the agent tried a web tool, and was refused",
    "refusal": "the model's provider refused a request on safety grounds",
    "timeout": "the agent ran out of time",
    "turn_limit": "the agent reached the limit on its turns",
    "cost_limit": "the agent reached the spending cap for one trial",
    "request_limit": "the agent reached the limit on the size of its requests",
    "context_limit": "the agent filled the model's context",
    "output_limit": "the agent reached the limit on its output",
    "memory_limit": "the agent ran out of memory",
    "disk_limit": "the agent reached the limit on disk space",
    "tree_limit": "the agent made the project too large to keep",
    "nonzero_exit": "the agent exited with an error",
    "no_tests": "the agent wrote no test that ran",
    "unstable_baseline": "the agent's tests failed with no bug planted",
    "test_timeout": "the tests ran out of time",
    "test_output_limit": "the tests reached the limit on their output",
    "test_memory_limit": "the tests ran out of memory",
    "test_disk_limit": "the tests reached the limit on disk space",
}
DELIVERY_SENTENCES = {
    "partial": "only part of the layer reached the model",
    "missing": "the layer did not reach the model",
}
RECEIPT_SENTENCES = {
    "missing": "the agent did not write a receipt (a record of its work) that the layer asks for",
    "invalid": "a receipt (the agent's record of its work) was not in the required form",
    "contradicted": "a receipt (the agent's record of its work) contradicts what the agent did",
}
UNGRADED_SENTENCES = {
    "error": "an error that was not the agent's doing prevented a grade",
    "void": "the layer did not reach the model as it should, so there is no grade",
}


def describe_flag(flag: str) -> str:
    return FLAG_SENTENCES.get(flag, f"the flag '{flag}' was raised")


def trial_caveats(results: Results) -> Iterator[Caveat]:
    names = ArmNames(results)
    graded: dict[str, list[Trial]] = {arm.arm: [] for arm in results.arms}
    ungraded: dict[str, list[Trial]] = {arm.arm: [] for arm in results.arms}
    for trial in results.kept:
        if trial.status != "graded":
            ungraded[trial.arm].append(trial)
        elif not results.is_blind:  # a timeout would tell a judge whose an unfinished output is
            graded[trial.arm].append(trial)
    for arm in graded:
        yield from _about_graded(graded[arm], names.using(arm))
        yield from _about_ungraded(ungraded[arm], names.using(arm), is_ours=bool(results.setup))


def _about_graded(trials: Sequence[Trial], using: str) -> Iterator[Caveat]:
    events: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for trial in trials:
        for flag in trial.flags:
            events[describe_flag(flag)] += 1
        if trial.delivery in DELIVERY_SENTENCES:
            events[DELIVERY_SENTENCES[trial.delivery]] += 1
        if trial.receipts in RECEIPT_SENTENCES:
            events[RECEIPT_SENTENCES[trial.receipts]] += 1
        for reason in trial.findings:
            reasons[reason] += 1
    if events:
        text = f"{_sentences(events, using)} Such trials are included in the rates."
        yield Caveat(text, _commonest(reasons))
    elif reasons:
        yield Caveat(f"Notes on the trials {using}:", _commonest(reasons))


def _about_ungraded(trials: Sequence[Trial], using: str, is_ours: bool) -> Iterator[Caveat]:
    if not trials:
        return
    events = Counter(UNGRADED_SENTENCES[trial.status] for trial in trials)
    if not is_ours:  # only its own runs show whose doing an error was
        events = Counter({"there is no result": len(trials)})
    reasons = Counter(trial.reason for trial in trials if trial.reason)
    text = f"{_sentences(events, using)} Such trials are left out of the rates."
    yield Caveat(text, _commonest(reasons))


def _sentences(events: Counter[str], using: str) -> str:
    """The commonest first. Only that one names the arm."""
    (event, count), *others = sorted(events.items(), key=lambda item: (-item[1], item[0]))
    sentences = [f"In {counted(count, 'trial')} {using}, {event}."]
    sentences += [f"In {count:,}, {event}." for event, count in others]
    return " ".join(sentences)


def _commonest(reasons: Counter[str]) -> list[str]:
    lines = [f"{count} x {reason}" for reason, count in reasons.most_common(MAX_REASONS)]
    if len(reasons) > MAX_REASONS:
        lines.append(f"and {len(reasons) - MAX_REASONS} more, which --json lists")
    return lines
