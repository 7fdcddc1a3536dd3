"""A draft of rules as people read it: its file, and a few lines in a terminal."""

import textwrap

import tomli_w

from armslength.report.numbers import counted
from armslength.rules.findings import printable
from armslength.study.rules_file import Rule, RulesFile

HEADER = """\
# A model drafted these rules, and no person has reviewed them. Each quotes the layer, and passed
# one made-up example that keeps it and one that breaks it. That does not show that it means what
# its text means. Correct or delete any rule, and remove `drafted_by` once you have read them all.
"""
TEXT_WIDTH = 90


def draft_toml(draft: RulesFile) -> str:
    blocks = [HEADER + _assignment("drafted_by", draft.drafted_by)]
    if draft.not_rules:
        items = "".join(f"    {_value(text)},\n" for text in draft.not_rules)
        blocks.append(f"# Taken for no rule, since they ask nothing.\nnot_rules = [\n{items}]")
    blocks += [_table("rule", rule.model_dump()) for rule in draft.rule]
    if draft.unchecked:
        blocks.append("# The layer asks for these too, and no rule checks them.")
    blocks += [_table("unchecked", each.model_dump()) for each in draft.unchecked]
    return "\n\n".join(blocks) + "\n"


def draft_lines(draft: RulesFile) -> list[str]:
    lines = [f"{counted(len(draft.rule), 'rule')}, written by {draft.drafted_by or 'you'}:"]
    for rule in draft.rule:
        lines.append(f"  {textwrap.shorten(rule.text or rule.name, TEXT_WIDTH, placeholder='...')}")
        lines.append(f"      {_in_brief(rule)}")
    lines.append(
        f"The draft also lists {counted(len(draft.unchecked), 'demand')} that no rule checks, "
        f"and {counted(len(draft.not_rules), 'passage')} taken for no rule."
    )
    return [printable(line) for line in lines]


def _in_brief(rule: Rule) -> str:
    keys = rule.model_dump(exclude={"name", "text"})
    return ", ".join(_assignment(key, value) for key, value in keys.items())


def _table(name: str, keys: dict[str, object]) -> str:
    return "\n".join([f"[[{name}]]", *(_assignment(key, value) for key, value in keys.items())])


def _assignment(key: str, value: object) -> str:
    return f"{key} = {_value(value)}"


def _value(value: object) -> str:
    """A list on one line, and a regular expression without doubled backslashes."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")
