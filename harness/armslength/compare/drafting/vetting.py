"""From a model's answer to a file of rules. Only a rule that passes every test gets in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from armslength.compare.drafting.draft_question import (
    MAX_ASKED_RULES,
    MAX_DRAFTED_RULES,
    DraftSource,
)
from armslength.compare.drafting.made_up_work import MadeUpWork
from armslength.errors import InputError
from armslength.gateway.untrusted_json import objects, objects_in_prose, strings
from armslength.results.rule_records import RuleFinding, RuleState
from armslength.rules.checking import check_rule, comes_up
from armslength.rules.findings import Undecidable, printable, quoted
from armslength.rules.work_view import WorkView
from armslength.study.parsing import validated
from armslength.study.rules_file import Rule, RulesFile, UncheckedRule
from armslength.text_search import squeeze

EXAMPLES: dict[str, RuleState] = {"keeps": "kept", "breaks": "broken"}
MAX_LISTED = 100
MAX_CHARACTERS = 300


class Unfit(Exception):
    """A drafted rule failed a test. Its text is the reason, for people."""


def draft_in(answer: str) -> dict[str, Any] | None:
    drafts = [each for each in objects_in_prose(answer) if isinstance(each.get("rules"), list)]
    return drafts[-1] if drafts else None


@dataclass(frozen=True)
class Vetting:
    """Tests what a model drafted. `ask` puts a question about some work to the model."""

    source: DraftSource
    model: str
    ask: Callable[[str, WorkView], RuleFinding]

    def rules_in(self, answer: str) -> RulesFile | None:
        """None if the answer is no draft."""
        draft = draft_in(answer)
        if not draft:
            return None
        rules: list[Rule] = []
        unchecked = []
        for given in objects(draft["rules"])[:MAX_LISTED]:
            try:
                rules.append(self._vetted(given, rules))
            except (Unfit, Undecidable) as error:
                text = self.source.quotation(given.get("text")) or given.get("text")
                unchecked.append(UncheckedRule(text=_plain(text), reason=_plain(str(error))))
        for given in objects(draft.get("unchecked"))[:MAX_LISTED]:
            quotation = self.source.quotation(given.get("text"))
            if quotation:
                reason = _plain(given.get("reason")) or "The model gave no reason."
                unchecked.append(UncheckedRule(text=printable(quotation), reason=reason))
        for name in self.source.left_out:
            reason = "The layer is too long, so the model was not shown this file."
            unchecked.append(UncheckedRule(text=_plain(name), reason=reason))
        quotations = map(self.source.quotation, list(strings(draft.get("not_rules")))[:MAX_LISTED])
        not_rules = [printable(each) for each in dict.fromkeys(quotations) if each]
        return RulesFile(
            drafted_by=self.model, not_rules=not_rules, unchecked=unchecked, rule=rules
        )

    def _vetted(self, given: dict[str, Any], earlier: list[Rule]) -> Rule:
        text = self.source.quotation(given.get("text"))
        if not text:
            raise Unfit("The model quoted these words, but the layer does not have them.")
        rule = _valid_rule({**given, "text": printable(text)})
        if rule.check:
            raise Unfit(
                f"The model proposed the command {quoted(rule.check)}, which is not run unless a "
                "person has read it and written it into a rule."
            )
        _refuse_surplus(rule, earlier)
        for key, wanted in EXAMPLES.items():
            found = self._finding(rule, given.get(key))
            if found.state != wanted:
                raise Unfit(
                    f"The drafted rule was not {wanted} in the example where it should be. "
                    f"{found.reason}"
                )
        return rule

    def _finding(self, rule: Rule, example: object) -> RuleFinding:
        try:
            work = MadeUpWork.model_validate({"steps": example})
        except ValueError:
            raise Unfit("The drafted rule lacked an example that could be read.") from None
        activity = work.activity()
        if rule.ask and comes_up(rule, activity):
            return self.ask(rule.ask, work.view())
        return check_rule(rule, activity)


def _valid_rule(given: dict[str, Any]) -> Rule:
    """Models write null or [] for keys that they do not use."""
    keys = {key: value for key, value in given.items() if value and key not in EXAMPLES}
    if not all(text.replace("\t", " ").isprintable() for text in strings(keys)):
        raise Unfit("The drafted rule had characters that cannot be printed.")
    try:
        return validated("The drafted rule was not valid", keys, Rule)
    except InputError as error:
        raise Unfit(str(error)) from None


def _refuse_surplus(rule: Rule, earlier: list[Rule]) -> None:
    if any(other.name.lower() == rule.name.lower() for other in earlier):
        raise Unfit(f"Another drafted rule is named {rule.name}.")
    if len(earlier) >= MAX_DRAFTED_RULES:
        raise Unfit(f"A draft has at most {MAX_DRAFTED_RULES} rules.")
    if rule.ask and sum(bool(other.ask) for other in earlier) >= MAX_ASKED_RULES:
        raise Unfit(f"A draft has at most {MAX_ASKED_RULES} rules that ask a model.")


def _plain(value: object) -> str:
    return printable(squeeze(value)[:MAX_CHARACTERS]) if isinstance(value, str) else ""
