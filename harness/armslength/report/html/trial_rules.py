"""The list of what became of each rule in one trial. A rule is known by its number in the page."""

from collections.abc import Mapping, Sequence

from armslength.report.html.blocks import Block, note_block, short_text
from armslength.results.rule_records import RuleFinding, RuleState
from armslength.results.trial_records import Trial

RULE_STATES: dict[RuleState, str] = {  # in the order in which they are listed
    "broken": "Broken",
    "unknown": "Unknown",
    "kept": "Kept",
    "did_not_come_up": "Did not come up",
}


def _rule_block(number: int, finding: RuleFinding, cap: int) -> Block:
    links = []  # each is a tab and its words, the most exact first
    if finding.path and finding.line:
        links.append(("patch", short_text(f"{finding.path}, line {finding.line}", cap)))
    if finding.step:
        links.append(("steps", f"Step {finding.step}"))
    if finding.path and not finding.line:
        links.append(("patch", short_text(finding.path, cap)))
    return {
        "kind": "rule",
        "rule": number,
        "state": finding.state,
        "title": RULE_STATES[finding.state],
        "reason": short_text(finding.reason, cap),
        "links": links,
        "cites": {number: 0},
    }


def rule_blocks(findings: Mapping[int, RuleFinding], cap: int) -> list[Block]:
    blocks = []
    for wanted in RULE_STATES:
        for number, finding in findings.items():
            if finding.state == wanted:
                blocks.append(_rule_block(number, finding, cap))
    return blocks or [note_block("No rule was checked in this trial.")]


def bare_findings(trial: Trial, rules: Sequence[str]) -> dict[int, RuleFinding]:
    """By each rule's number. The results have no evidence."""
    findings = {}
    for number, name in enumerate(rules):
        if name in trial.rules:
            findings[number] = RuleFinding(state=trial.rule_state(name))
    return findings
