"""The summary's table of what a layer changed: its rules, and the habits that really differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from armslength.analysis.intervals import ALPHA
from armslength.analysis.power import fewest_tasks
from armslength.analysis.rule_verdicts import CHANGES
from armslength.report.arm_names import ArmNames, ArmPair
from armslength.report.numbers import counted
from armslength.report.sections.habit_findings import failed_tries, habit_count, telling_habits
from armslength.report.sections.rule_words import (
    LATE,
    drafted_notice,
    habit_name,
    is_stated,
    rule_marks,
    rule_named,
    short_title,
    shortened,
    verdict_words,
)
from armslength.report.tables.rule_tables import habit_figures, may_show_conduct, out_of
from armslength.report.tabular import Cell, Table
from armslength.results.habit_records import HabitResult
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult

MAX_RULES = 10  # shared by the tables
MAX_HABITS = 6
MIN_ROWS = 3  # of each kind, in each table
MAX_TABLES = 4
CHANGED = tuple(CHANGES.values())
MOST_USEFUL_FIRST = ("backfires", "ignored", "works", "kept_anyway", "unclear", "did_not_come_up")
AS_LISTED = ("works", "backfires", "ignored", "kept_anyway", "unclear", "did_not_come_up")


def change_tables(results: Results) -> list[Table]:
    """One for each arm with something to show. Its title is also its first heading."""
    if not may_show_conduct(results):
        return []
    arms = dict.fromkeys(each.arm for each in results.rules)
    arms |= dict.fromkeys(each.arm for each in results.habits)
    every = [_ArmChanges(arm, results) for arm in arms]
    with_news = [each for each in every if each.rules or each.habits]
    if results.rehearsal:  # one table is enough to show that the rules can be checked
        shown = sorted(with_news, key=lambda each: -len(each.rules))[:1]
    else:
        shown = sorted(with_news, key=lambda each: not each.has_change)[:MAX_TABLES]
    tables = [each.table(len(shown)) for each in shown]
    if not tables:
        return []
    notes = [tables[-1].note]
    if len(with_news) > len(shown):
        others = counted(len(with_news) - len(shown), "more arm")
        notes.append(f"For {others}, see the report's full tables.")
    notes += _legend(results, has_rules=any(each.rules for each in shown))
    tables[-1] = replace(tables[-1], note=" ".join(filter(None, notes)))
    return tables


def _legend(results: Results, has_rules: bool) -> Iterator[str]:
    if has_rules:
        yield "A rule's figures are the trials that kept it, of those in which it came up."
        yield _cost_of_many_rules(results)
        yield drafted_notice(results)
        if _are_all_late(results):
            yield f"The rules were {LATE}."
    if results.rehearsal:
        yield "A script chose these steps, so the counts are no evidence, and get no verdict."
    else:
        yield "This shows what the agent did, and not whether its work was better."


def _cost_of_many_rules(results: Results) -> str:
    """Why a wide gap may have no verdict. Empty unless the correction alone is the reason."""
    tested = [each for each in results.rules if each.p is not None]
    is_held_back = any((each.p or 1) <= ALPHA < (each.p_holm or 0) for each in tested)
    if results.rehearsal or not is_held_back:
        return ""
    return (
        f"Among {len(tested)} comparisons, one wide gap could be luck. To show that a rule works "
        f"or backfires, it must differ on at least {fewest_tasks(len(tested))} tasks: run more "
        "tasks, or test fewer rules."
    )


def _are_all_late(results: Results) -> bool:
    return all(each.name in results.late_rules for each in results.rules)


class _ArmChanges:
    """What is worth a row for one arm, or for one part of a layer."""

    def __init__(self, arm: str, results: Results) -> None:
        self._results = results
        rules = [each for each in results.rules if each.arm == arm]
        self._compared = [each for each in results.habits if each.arm == arm]
        self._pair: ArmPair = rules[0] if rules else self._compared[0]
        self.rules = sorted(filter(self._is_of_interest, rules), key=_usefulness)
        changed = [rule_named(results, each.name) for each in rules if each.verdict in CHANGED]
        self.habits = telling_habits(self._compared, changed)
        self.has_change = bool(changed or self.habits)

    def _is_of_interest(self, found: RuleResult) -> bool:
        """Another arm's rule is not, unless this arm changes how often it is kept."""
        results = self._results
        if found.verdict in CHANGED:
            return True
        if found.arm in results.generated:
            return False
        if found.arm in results.parts:
            return is_stated(found.name, found.arm, results)
        return any(is_stated(found.name, arm, results) for arm in (found.arm, found.control))

    def table(self, tables: int) -> Table:
        """It is shorter if it is one of several `tables`."""
        rules = self.rules[: max(MAX_RULES // tables, MIN_ROWS)]
        habits = self.habits[: max(MAX_HABITS // tables, MIN_ROWS)]
        notes = [self._rules_left_out(self.rules[len(rules) :])]
        if self._compared and not self._results.rehearsal:
            notes.append(habit_count(self._compared))
        if len(habits) < len(self.habits):
            notes.append(f"The report has {len(self.habits) - len(habits):,} more that differ.")

        if not self._results.rehearsal:
            rules.sort(key=lambda each: AS_LISTED.index(each.verdict))
        rows = [*self._rule_rows(rules), *map(self._habit_row, habits)]
        names = ArmNames(self._results)
        sides = names.contrast(self._pair)
        if self._results.rehearsal:
            title = f"Rules of {sides.subject}, as rehearsed"
        else:
            title = f"What {sides.subject} changed"
        headings = [title, *names.columns(self._pair), ""]
        has_remarks = any(row[-1].text for row in rows)
        if not has_remarks:
            headings.pop()
            rows = [row[:-1] for row in rows]
        note = " ".join(filter(None, notes))
        return Table(title, note, headings, rows, ends_in_words=has_remarks)

    def _rules_left_out(self, rules: Sequence[RuleResult]) -> str:
        if not rules:
            return ""
        start = f"The report has {counted(len(rules), 'more rule')}"
        if self._results.rehearsal:
            return f"{start}."
        labels = Counter(verdict_words(each, self._results).label for each in rules)
        return f"{start} ({'; '.join(f'{label}: {count}' for label, count in labels.items())})."

    def _rule_rows(self, rules: Sequence[RuleResult]) -> Iterator[list[Cell]]:
        titles = [short_title(rule_named(self._results, each.name)) for each in rules]
        for found, title in zip(rules, titles, strict=True):
            yield [
                Cell(
                    title,
                    found.name if titles.count(title) > 1 else "",
                    rule=(found.name, found.arm),
                ),
                Cell(out_of(found.kept, found.applied)),
                Cell(out_of(found.control_kept, found.control_applied)),
                self._remark(found),
            ]

    def _remark(self, found: RuleResult) -> Cell:
        marks = rule_marks(found, self._results)
        if _are_all_late(self._results):
            marks.remove(LATE)
        if found.verdict:
            words = verdict_words(found, self._results)
            return Cell(words.brief, ", ".join(marks), words.tone)
        if not (found.applied or found.control_applied or found.unknown or found.control_unknown):
            marks.insert(0, "did not come up")
        return Cell(", ".join(marks))

    def _habit_row(self, habit: HabitResult) -> list[Cell]:
        name = shortened(habit_name(habit, self._results))
        remark = failed_tries(habit, self._compared)
        if habit.kind == "came_up":
            remark = f"comes up {'more' if habit.delta > 0 else 'less'} often"
        if self.rules and not remark:
            remark = "a habit, which differs"  # it would look like a rule with no verdict
        return [Cell(text) for text in (name, *habit_figures(habit), remark)]


def _usefulness(found: RuleResult) -> tuple[int, float]:
    """With no verdict, the widest gap comes first."""
    if found.verdict:
        return MOST_USEFUL_FIRST.index(found.verdict), 0
    if found.rate is None or found.control_rate is None:
        return 1, 0
    return 0, -abs(found.rate - found.control_rate)
