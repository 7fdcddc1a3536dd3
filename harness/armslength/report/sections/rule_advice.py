"""What the rules suggest editing. Nothing that these tasks did not test is proposed for removal."""

from collections.abc import Iterator, Sequence

from armslength.errors import first_few
from armslength.report.arm_names import LAYER, ArmNames
from armslength.report.sections.rule_words import (
    is_hooked,
    is_only_in_arm,
    is_stated,
    may_be_untested,
    rule_named,
    short_title,
)
from armslength.report.suggested_commands import CommandWriter, SuggestedCommand
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.study.rules_file import REPOSITORY_RULES_FILE, RULES_FILE

MAX_RULES_NAMED = 2
KEEP_THE_UNTESTED = (
    "Before you drop any text, keep its prohibitions and its facts: these tasks may not have "
    "tested them."
)


def broken_rules(results: Results) -> list[RuleResult]:
    """Those that a layer asks for in vain, or to the opposite effect."""
    return [*_stated(results, "backfires"), *_ignored(results)]


def _ignored(results: Results) -> list[RuleResult]:
    """Without those that a hook sees to."""
    return [each for each in _stated(results, "ignored") if not is_hooked(each, results)]


def _stated(results: Results, verdict: str) -> list[RuleResult]:
    with_verdict = [each for each in results.rules if each.verdict == verdict]
    if verdict != "ignored":  # the others rest on the control, where another model may be the cause
        with_verdict = [r for r in with_verdict if results.share_solver(r.arm, r.control)]
    return [each for each in with_verdict if is_stated(each.name, each.arm, results)]


def edits(results: Results) -> Iterator[str]:
    """Sentences, the most urgent first."""
    backfiring = _stated(results, "backfires")
    if backfiring:
        yield f"Find out why the agent is less likely to keep {_listed(backfiring, results)}."
    ignored = _ignored(results)
    if ignored:
        them = "them" if _are_several(ignored) else "it"
        yield (
            f"The agent mostly ignores {_listed(ignored, results)}: reword {them}, or enforce "
            f"{them} with a hook."
        )
    spare = []
    for found in _stated(results, "kept_anyway"):
        is_quoted = not results.stated_rules or results.arms_stating(found.name)
        is_tested = not may_be_untested(rule_named(results, found.name))
        if is_quoted and is_tested and is_only_in_arm(found, results):
            spare.append(found)
    if spare:
        them = "them" if _are_several(spare) else "it"
        how = ""
        if results.mined and spare[0].arm == LAYER:
            how = ", as `armslength compare --without SECTION` and `armslength ablate` do"
        yield (
            f"The agent keeps {_listed(spare, results)} unasked. Before you remove {them}, test "
            f"the rest without {them}{how}."
        )


def _are_several(rules: Sequence[RuleResult]) -> bool:
    return len({each.name for each in rules}) > 1


def _listed(rules: Sequence[RuleResult], results: Results) -> str:
    """With its arm, where a study has several to edit."""
    has_several_arms = len({each.arm for each in results.rules} - results.generated.keys()) > 1
    names = ArmNames(results)
    titles = []
    for found in rules:
        title = f'"{short_title(rule_named(results, found.name))}"'
        titles.append(f"{title} (in {names.noun(found.arm)})" if has_several_arms else title)
    return first_few(list(dict.fromkeys(titles)), MAX_RULES_NAMED)


def how_to_get_rules(results: Results, commands: CommandWriter) -> SuggestedCommand | None:
    """For one real run of a layer, whose arms have no rules of their own."""
    has_layer = any(results.layers.values()) or LAYER in results.labels
    has_rules = any(is_stated(each.name, each.arm, results) for each in results.rules)
    has_rules |= any(is_stated(each.name, each.control, results) for each in results.rules)
    is_compared = results.primary or results.lacks_oracle
    if has_rules or results.rehearsal or not (results.setup and has_layer and is_compared):
        return None
    if results.is_blind or results.search or results.parts or len(results.runs) > 1:
        return None
    if not results.counted:
        return None
    file = REPOSITORY_RULES_FILE if results.mined else RULES_FILE
    purpose = (
        f"To see which of your rules the agent follows, list them in {file}. This then checks "
        "the same trials, for free"
    )
    return commands.regrade(purpose, file)
