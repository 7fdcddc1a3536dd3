"""The questions that come up in one trial, and how far its stored answers settle them."""

from armslength.results.rule_answers import AskingOutcome, RuleAnswer
from armslength.results.rule_records import RuleFinding
from armslength.results.trial_records import TrialRecord
from armslength.rules.checking import comes_up
from armslength.rules.findings import Undecidable
from armslength.rules.rule_questions import RuleQuestions, answer_key, conclude, requests_for
from armslength.rules.work_view import WorkView
from armslength.study.model import TreeStore
from armslength.study.rules_file import Rule
from armslength.trial.audits import AttemptAudit
from armslength.trial.blind_view import blind_view
from armslength.trial.measure import activity_of
from armslength.trial.stored_attempt import StoredAttempt
from armslength.trial.trial_folder import TrialFolder


def rules_to_ask(trial: TrialFolder) -> list[Rule]:
    """None in a rehearsal, nor in a trial that only shows whether a skill fires."""
    if trial.rehearsed or trial.spec.task.config.should_trigger is not None:
        return []
    return [rule for rule in trial.spec.rules if rule.ask]


def awaits_answers(trial: TrialFolder) -> bool:
    """Whether it is graded, and a model might still decide one of its rules."""
    if not trial.is_settled or trial.damage:
        return False
    record = trial.record()
    for rule in rules_to_ask(trial):
        is_unanswered = record.asked.get(rule.name, "unanswered") == "unanswered"
        if is_unanswered and rule.name in record.unknown_rules:
            return True
    return False


class OpenQuestions:
    """Of a trial whose work is stored, for one model."""

    def __init__(self, trial: TrialFolder, trees: TreeStore, model: str) -> None:
        self._answers = trial.answers.answers
        self._model = model
        self._questions: dict[str, str] = {}  # by rule
        self._view = WorkView("", ())
        self._why_not: str | None = None
        stored = StoredAttempt(trial.spec, trees, trial.attempts[-1], trial.last_folder)
        activity = activity_of(stored, AttemptAudit(stored))
        for rule in rules_to_ask(trial):
            if rule.ask and comes_up(rule, activity):
                self._questions[rule.name] = rule.ask
        if self._questions:
            try:
                self._view = blind_view(stored, activity)
            except Undecidable as error:
                self._why_not = str(error)

    def requests(self) -> list[RuleQuestions]:
        """Those that are not paid for yet."""
        if self._why_not:
            return []
        answered = {question: len(self._to(question)) for question in self._questions.values()}
        return requests_for(answered, self._view)

    def keep(self, answers: dict[str, RuleAnswer]) -> None:
        for question, answer in answers.items():
            self._answers.setdefault(self._key(question), []).append(answer)

    def settle(self, record: TrialRecord) -> None:
        """Enter what the answers say in the trial's record."""
        findings = dict(record.rule_findings)
        asked: dict[str, AskingOutcome] = {}
        for name, question in self._questions.items():
            if self._why_not:
                findings[name] = RuleFinding(state="unknown", reason=self._why_not)
                asked[name] = "undecided"
            else:
                findings[name], asked[name] = conclude(self._to(question), self._view)
        record.set_rule_findings(findings)
        record.asked = asked

    def _to(self, question: str) -> list[RuleAnswer]:
        return self._answers.get(self._key(question), [])

    def _key(self, question: str) -> str:
        return answer_key(question, self._view, self._model)
