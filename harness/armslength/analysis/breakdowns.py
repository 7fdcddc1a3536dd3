"""Where each difference in cost or time comes from. A part that could be chance is in the rest."""

from collections.abc import Iterator, Mapping

import numpy as np

from armslength.analysis.costly_commands import commands_before_turns, slow_commands
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.paired_trials import PairedTrials, TaskMeans
from armslength.analysis.significance import Floats
from armslength.analysis.trial_matrix import MetricValues, TrialMatrix
from armslength.metrics.cost import turns_taken
from armslength.results.cause_records import Breakdown, DifferencePart, Source
from armslength.results.figures import DIFFERENT, Comparison
from armslength.results.records import Results
from armslength.results.trial_records import Trial

LEAST_SHARE = 0.02  # of the difference: a smaller part is not worth its words
LEAST_TURNS = 0.05


def breakdowns(
    results: Results,
    matrix: TrialMatrix,
    values: Mapping[str, MetricValues],
    rules: ComparisonRules,
) -> Iterator[Breakdown]:
    # One mix against another answers nothing, and a judge could tell an arm by its ways.
    if results.parts or results.is_blind:
        return
    for found in results.other_comparisons:
        is_resource = found.outcome in ("cost", "seconds") and found.control == results.control
        if not is_resource or found.verdict not in DIFFERENT:
            continue
        paired = PairedTrials(found, values[found.outcome], matrix.graded, rules)
        total = paired.means(values[found.outcome].metric.value)
        if found.outcome == "seconds":
            parts = _time_parts(paired, total)
        elif not results.share_solver(found.arm, found.control):
            continue  # other prices and another system prompt would pass for the layer's text
        elif any(trial.metering != "whole" for trial in paired.trials):
            continue
        elif all(trial.spending for trial in paired.trials):
            parts = _cost_parts(paired, total)
        else:
            parts = _estimated_parts(paired, total, _added_tokens(results, found))
        if any(part.source not in ("rest", "unrecorded") for part in parts):
            yield Breakdown(
                arm=found.arm,
                control=found.control,
                outcome="seconds" if found.outcome == "seconds" else "cost",
                control_mean=_mean(total.control),
                parts=parts,
            )


def _added_tokens(results: Results, found: Comparison) -> int:
    return results.layer_tokens(found.arm) - results.layer_tokens(found.control)


def _spent(paired: PairedTrials, field: str) -> TaskMeans:
    return paired.means(lambda trial: getattr(trial.spending, field) if trial.spending else None)


def _cost_parts(paired: PairedTrials, total: TaskMeans) -> list[DifferencePart]:
    """Text and output are priced at the arm's number of turns, and turns at the control's sizes."""
    text = _spent(paired, "opening_tokens").more * _spent(paired, "opening_price").arm
    turns = _spent(paired, "opening_usd").more - text
    written = paired.means(lambda trial: trial.tokens.output if trial.tokens else None)
    sizes: dict[Source, TaskMeans] = {
        "output": written,
        "results": _spent(paired, "results_tokens"),
    }
    by_source: dict[Source, Floats] = {}
    plausible: set[Source] = set()
    for source, tokens in sizes.items():
        dollars = _spent(paired, f"{source}_usd")
        by_source[source] = _beyond_turns(dollars, _spent(paired, f"{source}_price"))
        turns += dollars.more
        # Short extra turns lower the mean of a turn, but make no output shorter.
        if by_source[source].mean() * tokens.more.mean() > 0:
            plausible.add(source)
            turns -= by_source[source]

    more_turns = _more_turns(paired, like=turns)
    parts = _borne_out(paired, total, {"text": text})
    for part in _borne_out(paired, total, {**by_source, "turns": turns}):
        if part.source in plausible:
            parts.append(part)
        elif part.source == "turns" and more_turns:
            part.turns = more_turns
            part.commands = commands_before_turns(paired, more_turns)
            parts.append(part)
    return _with_rest(parts, total)


def _beyond_turns(dollars: TaskMeans, price: TaskMeans) -> Floats:
    """What the arm paid, less what its turns would have cost at the control's length."""
    has_turns = price.control > 0
    length = dollars.control / np.where(has_turns, price.control, 1)
    return np.where(has_turns, dollars.arm - length * price.arm, 0)


def _estimated_parts(paired: PairedTrials, total: TaskMeans, tokens: int) -> list[DifferencePart]:
    """For a run that stored only each trial's totals."""
    text = tokens * paired.means(_opening_price).arm
    *parts, rest = _with_rest(_borne_out(paired, total, {"text": text}), total)
    rest.source = "unrecorded"
    rest.turns = _more_turns(paired, like=total.more - text)
    return [*parts, rest]


def _opening_price(trial: Trial) -> float | None:
    """Of a token that is sent anew once, and is then cached if anything was."""
    tokens = trial.tokens
    if not (tokens and trial.models):
        return None
    main = trial.models[0]
    rates = main.rates
    if not rates:
        return None
    new_rate = rates[tokens.uncached_kind]
    old_rate = rates["cache_read"] if tokens.cache_read else new_rate
    return new_rate + (main.requests - 1) * old_rate


def _time_parts(paired: PairedTrials, total: TaskMeans) -> list[DifferencePart]:
    in_commands = paired.means(_seconds_in_commands).more
    waiting = _spent(paired, "model_seconds").more
    parts = []
    for part in _borne_out(paired, total, {"commands": in_commands, "model": waiting}):
        if part.source == "commands":
            parts += _by_command(paired, total, part)
        else:
            part.turns = _more_turns(paired, like=waiting)
            parts.append(part)
    return _with_rest(parts, total)


def _by_command(
    paired: PairedTrials, total: TaskMeans, whole: DifferencePart
) -> list[DifferencePart]:
    slow = slow_commands(paired, whole.amount)
    if not slow:
        return [whole]
    names, seconds = slow
    named = DifferencePart(source="commands", amount=_mean(seconds), commands=names)
    others = paired.means(_seconds_in_commands).more - seconds
    return [named, *_borne_out(paired, total, {"commands": others})]


def _seconds_in_commands(trial: Trial) -> float | None:
    if trial.habits is None or trial.habits.seconds_in is None:
        return None
    return sum(trial.habits.seconds_in.values())


def _more_turns(paired: PairedTrials, like: Floats) -> float | None:
    """None unless their number really differs, and in the same direction as this amount."""
    more = paired.means(turns_taken).more
    is_alike = more.mean() * like.mean() > 0 and abs(more.mean()) >= LEAST_TURNS
    return _mean(more) if is_alike and paired.beyond_chance({"turns": more}) else None


def _borne_out(
    paired: PairedTrials, total: TaskMeans, by_source: Mapping[Source, Floats]
) -> list[DifferencePart]:
    """Those that are known, large enough to matter, and beyond chance."""
    least = LEAST_SHARE * abs(total.more.mean())
    large = {source: each for source, each in by_source.items() if abs(each.mean()) >= least}
    real = paired.beyond_chance(large)
    return [DifferencePart(source=source, amount=_mean(each)) for source, each in real.items()]


def _with_rest(parts: list[DifferencePart], total: TaskMeans) -> list[DifferencePart]:
    rest = _mean(total.more - sum(part.amount for part in parts))
    return [*parts, DifferencePart(source="rest", amount=rest)]


def _mean(by_task: Floats) -> float:
    return round(float(by_task.mean()), 10) + 0.0  # never -0.0
