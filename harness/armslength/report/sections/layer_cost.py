"""What a repository's layer costs, which can be said even where there is no verdict."""

from collections.abc import Iterator

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import effect, interval
from armslength.results.records import Results

RESOURCES = {"cost": "dollars", "seconds": "time"}


def layer_tokens(results: Results, arm: str) -> int:
    return sum(part.tokens for part in results.layers.get(arm, ()))


def layer_cost(results: Results) -> Iterator[str]:
    """Of one arm against its control, on mined tasks."""
    if not results.mined or len(results.comparisons) != 1:
        return
    [found] = results.comparisons
    if not found.ci:
        return
    costs = []
    if results.layers:
        added = layer_tokens(results, found.arm) - layer_tokens(results, found.control)
        costs.append(f"{added:+,} tokens in each request")
    for each in results.other_comparisons:
        if each.outcome in RESOURCES and each.ratio:
            costs.append(
                f"{effect(each)} the {RESOURCES[each.outcome]} (could be {interval(each)})"
            )
    if costs:
        sides = ArmNames(results).contrast(found)
        yield f"What {sides.subject} costs{sides.against}: {'; '.join(costs)}."
