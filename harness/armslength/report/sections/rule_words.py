"""Rules and habits in plain words. None of them calls keeping a rule better work."""

import re
from typing import NamedTuple

from armslength.key_shapes import hide_keys
from armslength.metrics.table import METRICS
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import capitalized
from armslength.results.habit_records import HabitResult
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.study.rules_file import Rule

HABIT_NAMES = {
    "ran": "Ran {}",
    "succeeded": "Ran {} with success",
    "read": "Read {}",
    "changed": "Changed {}",
    "came_up": "Came up: {}",
}
BOLD = re.compile(r"\*\*(\w[^*]*)\*\*")
MAX_NAME = 68  # two lines of a terminal's table
LATE = "added after the run"


class RuleWords(NamedTuple):
    """A rule's verdict for people."""

    label: str
    tone: str  # the name of its colour
    advice: str = ""  # sentences
    hint: str = ""  # the advice in a few words, where it calls for an edit

    @property
    def brief(self) -> str:
        return f"{self.label}: {self.hint}" if self.hint else self.label


WORDS = {
    None: RuleWords("no verdict", "inconclusive"),
    "did_not_come_up": RuleWords(
        "did not come up",
        "inconclusive",
        "These tasks did not test it, which is no reason to remove it.",
    ),
    "works": RuleWords(
        "works", "helps", "The agent keeps it more often. That does not show better work."
    ),
    "backfires": RuleWords(
        "backfires",
        "hurts",
        "The agent keeps it less often. Read a trial that broke it, and look for wording that is "
        "unclear or that says the opposite.",
        "see why it is kept less",
    ),
    "ignored": RuleWords(
        "ignored",
        "hurts",
        "The agent mostly breaks it. Reword it, or enforce it with a hook.",
        "reword it, or enforce it with a hook",
    ),
    "kept_anyway": RuleWords("kept on both sides", "equivalent", "Both sides mostly keep it."),
    "unclear": RuleWords("unclear", "inconclusive", "These trials are too few to tell."),
}
IGNORED_BUT_HOOKED = RuleWords(
    "ignored",
    "inconclusive",
    "The agent seldom runs it, but a hook of this layer runs it instead. Only the agent's own "
    "commands count.",
    "a hook runs it instead",
)
OTHER_SOLVER = "The two sides have different agents or models, so the layer may not be the cause."
WORDS_ACROSS_SOLVERS = {
    "works": RuleWords("kept more often", "helps", OTHER_SOLVER),
    "backfires": RuleWords("kept less often", "hurts", OTHER_SOLVER),
    "kept_anyway": WORDS["kept_anyway"],
}
# A layer cannot be praised or blamed for words that it does not have.
NOT_STATED = "This layer does not have the rule's words."
WORDS_IF_NOT_STATED = {
    "works": RuleWords("kept more, though not in this layer", "evidence", NOT_STATED),
    "backfires": RuleWords("kept less, and not in this layer", "hurts", NOT_STATED),
    "ignored": RuleWords("seldom kept, and not in this layer", "inconclusive", NOT_STATED),
}


def rule_named(results: Results, name: str) -> Rule:
    """Results from elsewhere may have a rule's name and nothing more."""
    rules = results.rules_file.rule if results.rules_file else []
    for rule in rules:
        if rule.name == name:
            return rule
    return Rule.model_construct(name=name)


def rule_title(rule: Rule) -> str:
    """As the layer words it, on one line."""
    line = " ".join(rule.text.split())
    return BOLD.sub(r"\1", line).removesuffix(".") or rule.name


def shortened(name: str) -> str:
    name = hide_keys(name)  # half a key would no longer be recognised
    return name if len(name) <= MAX_NAME else f"{name[: MAX_NAME - 1].rstrip()}…"


def short_title(rule: Rule) -> str:
    return shortened(rule_title(rule))


def is_stated(rule: str, arm: str, results: Results) -> bool:
    """Whether an arm asks for a rule. If no layer has its words, any that a user wrote may."""
    if arm in results.parts:
        return results.is_in_part(rule, arm)
    stating = results.arms_stating(rule)
    if stating:
        return arm in stating
    return not (arm in results.generated or ArmNames(results).is_absence(arm))


def is_only_in_arm(found: RuleResult, results: Results) -> bool:
    """Whether the comparison is one with the rule's words and without them."""
    if found.arm in results.parts:
        return results.is_in_part(found.name, found.arm)
    is_in_control = is_stated(found.name, found.control, results)
    return is_stated(found.name, found.arm, results) and not is_in_control


def is_hooked(found: RuleResult, results: Results) -> bool:
    return found.name in results.hooked_rules.get(found.arm, ())


def may_be_untested(rule: Rule) -> bool:
    """Whether an agent can keep it by doing nothing, and so perhaps was never tempted."""
    asks_for_action = rule.ran or rule.changed or rule.added or rule.read
    return not asks_for_action  # a check, a question or a condition may hold a prohibition too


def verdict_words(found: RuleResult, results: Results) -> RuleWords:
    if found.verdict in WORDS_ACROSS_SOLVERS and not results.share_solver(found.arm, found.control):
        return WORDS_ACROSS_SOLVERS[found.verdict]
    if found.verdict in WORDS_IF_NOT_STATED and not is_stated(found.name, found.arm, results):
        return WORDS_IF_NOT_STATED[found.verdict]
    if found.verdict == "ignored" and is_hooked(found, results):
        return IGNORED_BUT_HOOKED
    if found.verdict == "kept_anyway" and is_only_in_arm(found, results):
        if may_be_untested(rule_named(results, found.name)):
            advice = "These tasks may never have tempted the agent to break it, so leave it in."
        else:
            advice = "It may not be needed. Test the rest without it before you remove it."
        return RuleWords(f"kept {ArmNames(results).without(found)} too", "equivalent", advice)
    if found.verdict == "unclear" and found.unknown + found.control_unknown:
        advice = "Too few trials could be decided to tell. Each trial says why it is unknown."
        return WORDS["unclear"]._replace(advice=advice)
    return WORDS[found.verdict]


def rule_marks(found: RuleResult, results: Results) -> list[str]:
    """Why to take one rule's figures with care."""
    marks = []
    if found.model_labelled:
        marks.append("model-labelled")
    if found.name in results.late_rules:
        marks.append(LATE)
    has_quote = results.stated_rules and rule_named(results, found.name).text
    if has_quote and not results.arms_stating(found.name):
        marks.append("not found in the layer")
    unknown = found.unknown + found.control_unknown
    if unknown:
        marks.append(f"{unknown:,} unknown")
    return marks


def drafted_notice(results: Results) -> str:
    """Empty unless a model wrote the rules."""
    if not (results.rules_file and results.rules_file.drafted_by):
        return ""
    return (
        f"The rules are model-written, by {results.rules_file.drafted_by}: see that each tests "
        "what you meant."
    )


def habit_name(habit: HabitResult, results: Results) -> str:
    """Such as "Ran mypy" or "Turns"."""
    if habit.kind == "metric":
        metric = METRICS.get(habit.subject)
        return capitalized(metric.label if metric else habit.subject)
    subject = habit.subject
    if habit.kind == "came_up":
        subject = rule_title(rule_named(results, subject))
    return HABIT_NAMES[habit.kind].format(subject)
