"""The summary's table of what a layer changed: its rules, and the habits that really differ."""

from armslength.report.arm_names import ArmNames
from armslength.report.sections.rule_words import rule_named, rule_title, verdict_words
from armslength.report.tables.rule_tables import out_of
from armslength.report.tabular import Cell, Table
from armslength.results.records import Results


def change_tables(results: Results) -> list[Table]:
    """One for each arm. Its title is its first heading, and `Table.is_words` aligns it."""
    names = ArmNames(results)
    tables = []
    for arm in dict.fromkeys(each.arm for each in results.rules):
        rules = [each for each in results.rules if each.arm == arm]
        rows = []
        for found in rules:
            rule = rule_named(results, found.name)
            words = verdict_words(found, rule, names)
            ours = Cell(out_of(found.kept, found.applied))
            theirs = Cell(out_of(found.control_kept, found.control_applied))
            rows.append([Cell(rule_title(rule)), ours, theirs, Cell(words.brief, tone=words.tone)])
        title = f"What {names.contrast(rules[0]).subject} changed"
        headings = [title, *names.columns(rules[0]), ""]
        tables.append(Table(title, "", headings, rows, ends_in_words=True))
    return tables
