"""What each arm costs in dollars and in time, and where a difference comes from."""

from collections.abc import Iterable, Iterator, Sequence

from armslength.report.arm_names import ArmNames
from armslength.report.cause_words import WordedPart, amount_text, worded_parts
from armslength.report.numbers import and_list, capitalized, effect, interval
from armslength.results.cause_records import Breakdown
from armslength.results.figures import Comparison
from armslength.results.records import Results

RESOURCES = {"cost": "costs {} as much", "seconds": "takes {} as long"}
SMALL_REST = 0.1  # of a difference in time


def layer_cost(results: Results) -> Iterator[str]:
    """A few sentences on each arm against the control."""
    if not results.setup:
        return
    by_arm: dict[str, list[Comparison]] = {}
    for found in results.other_comparisons:
        is_resource = found.outcome in RESOURCES and found.control == results.control
        if is_resource and found.ratio and found.arm not in results.generated:
            by_arm.setdefault(found.arm, []).append(found)
    for comparisons in by_arm.values():
        yield _sentences(comparisons, results)


def _sentences(comparisons: Sequence[Comparison], results: Results) -> str:
    arm = comparisons[0].arm
    control = comparisons[0].control
    causes: dict[str, str] = {}
    for breakdown in results.breakdowns:
        if breakdown.arm == arm:
            causes[breakdown.outcome] = _causes(breakdown, results)
    clauses = []
    added = results.layer_tokens(arm) - results.layer_tokens(control)
    # Agents' own prompts, and models' ways of counting, differ by far more than a layer adds.
    if added and "cost" not in causes and results.share_solver(arm, control):
        more = "more" if added > 0 else "fewer"
        clauses.append(f"puts about {abs(added):,} {more} tokens in each request")
    for found in comparisons:
        clause = f"{RESOURCES[found.outcome].format(effect(found))} (could be {interval(found)})"
        if found.outcome in causes:
            clause += f": {causes[found.outcome]}"
        clauses.append(clause)

    names = ArmNames(results)
    subject = capitalized(names.noun(arm))
    if not names.is_absence(control):
        subject = f"Compared with {names.noun(control)}, {names.noun(arm)}"
    return f"{subject} {'. It '.join(clauses) if causes else and_list(clauses)}."


def _causes(breakdown: Breakdown, results: Results) -> str:
    parts = worded_parts(breakdown, results)
    if breakdown.outcome == "seconds":
        return _time_causes(breakdown, parts)
    adds = _clauses(f"{each.amount} {each.source}" for each in parts if each.size > 0)
    saves = _clauses(f"{each.amount} {each.source}" for each in parts if each.size < 0)
    if not saves:
        return adds
    if not adds:
        return f"it saves {saves}"
    if breakdown.difference > 0:
        return f"it adds {adds}, but saves {saves}"
    return f"it saves {saves}, but adds {adds}"


def _time_causes(breakdown: Breakdown, parts: Sequence[WordedPart]) -> str:
    total = breakdown.difference
    whole = f"{amount_text(total, breakdown)} {_more_or_less(total)} a trial"
    known = [each for each in parts if each.part.source != "rest"]
    if all(each.size * total > 0 for each in parts):
        is_rest_small = breakdown.parts[-1].amount / total < SMALL_REST
        shown = known if is_rest_small else parts
        return f"{whole}, of which {_clauses(f'{each.amount} {each.source}' for each in shown)}"
    # By chance, the known parts often come to a little more than the whole.
    is_all_known = -SMALL_REST < breakdown.parts[-1].amount / total < 0
    shown = known if is_all_known else parts
    mixed = [f"{each.amount} {_more_or_less(each.size)} {each.source}" for each in shown]
    return f"{whole}, {'all of it from' if is_all_known else 'made up of'} {and_list(mixed)}"


def _more_or_less(seconds: float) -> str:
    return "more" if seconds > 0 else "less"


def _clauses(clauses: Iterable[str]) -> str:
    """Some have a comma of their own."""
    listed = list(clauses)
    has_inner_comma = any(", " in clause for clause in listed[:-1])
    return ("; " if has_inner_comma else ", ").join(listed)
