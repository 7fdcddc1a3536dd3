"""Rules and habits in plain words. None of them calls keeping a rule better work."""

from typing import NamedTuple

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


class RuleWords(NamedTuple):
    """A rule's verdict for people."""

    label: str
    tone: str  # the name of its colour
    advice: str = ""  # sentences
    hint: str = ""  # the advice in a few words, where it calls for an edit

    @property
    def brief(self) -> str:
        return f"{self.label}: {self.hint}" if self.hint else self.label


def rule_named(results: Results, name: str) -> Rule:
    """Results from elsewhere may have a rule's name and nothing more."""
    rules = results.rules_file.rule if results.rules_file else []
    for rule in rules:
        if rule.name == name:
            return rule
    return Rule.model_construct(name=name)


def rule_title(rule: Rule) -> str:
    """As the layer words it, on one line."""
    return " ".join(rule.text.split()).removesuffix(".") or rule.name


def may_be_untested(rule: Rule) -> bool:
    """Whether an agent can keep it by doing nothing, and so perhaps was never tempted."""
    asks_for_action = rule.ran or rule.changed or rule.added
    return not asks_for_action  # a check or a question may hold a prohibition too


def verdict_words(found: RuleResult, rule: Rule, names: ArmNames) -> RuleWords:
    if found.verdict is None:
        return RuleWords("no verdict", "inconclusive")
    if found.verdict == "did_not_come_up":
        advice = "These tasks did not test it, which is no reason to remove it."
        return RuleWords("did not come up", "inconclusive", advice)
    if found.verdict == "works":
        advice = "The agent keeps it more often. That does not show that its work is better."
        return RuleWords("works", "helps", advice)
    if found.verdict == "backfires":
        advice = (
            "The agent keeps it less often. Read a trial that broke it, and look for wording "
            "that is unclear or that says the opposite."
        )
        return RuleWords("backfires", "hurts", advice, "see why it is kept less")
    if found.verdict == "ignored":
        advice = "The agent mostly breaks it. Reword it, or enforce it with a hook."
        return RuleWords("ignored", "hurts", advice, "reword it, or enforce it with a hook")
    if found.verdict == "kept_anyway":
        return _kept_anyway(rule, names.without(found))
    return RuleWords("unclear", "inconclusive", "There are too few trials to tell.")


def _kept_anyway(rule: Rule, without: str | None) -> RuleWords:
    if not without:
        return RuleWords("kept on both sides", "equivalent", "Both sides mostly keep it.")
    if may_be_untested(rule):
        advice = "These tasks may never have tempted the agent to break it, so leave it in."
    else:
        advice = "It may not be needed. Test the rest without it before you remove it."
    return RuleWords(f"kept {without} too", "equivalent", advice)


def rule_marks(found: RuleResult, results: Results) -> list[str]:
    """Why to take one rule's figures with care."""
    marks = []
    if found.model_labelled:
        marks.append("model-labelled")
    if found.name in results.late_rules:
        marks.append("added after the run")
    unknown = found.unknown + found.control_unknown
    if unknown:
        marks.append(f"{unknown:,} unknown")
    return marks


def habit_name(habit: HabitResult, results: Results) -> str:
    """Such as "Ran mypy" or "Turns"."""
    if habit.kind == "metric":
        metric = METRICS.get(habit.subject)
        return capitalized(metric.label if metric else habit.subject)
    subject = habit.subject
    if habit.kind == "came_up":
        subject = rule_title(rule_named(results, subject))
    return HABIT_NAMES[habit.kind].format(subject)
