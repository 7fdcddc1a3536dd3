"""What a stored run has spent and decided, even if some of its files are lost.

An attempt is recorded in its own attempt.json and ledger, in the journal, in its trial's record and
in the run's results. Any one of them is enough to keep it from being forgotten or bought again.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from armslength.gateway.request_log import REQUESTS
from armslength.gateway.untrusted_json import json_lines
from armslength.results.manifest import MANIFEST_NAME, RunManifest
from armslength.results.records import Results
from armslength.results.rule_answers import RuleCosts, StoredAnswers
from armslength.results.trial_records import Attempt, Trial, TrialRecord
from armslength.results.usage import Usage
from armslength.run.stored.journal import Journal
from armslength.run.stored.store import RunStore, read_results, trial_folder
from armslength.study.parsing import read_if_whole, write_document
from armslength.trial.attempt_files import ATTEMPT, PATCH, RECOVERED, read_attempt
from armslength.trial.endings import ENDINGS
from armslength.trial.trial_folder import ANSWERS, RECORD, TrialFolder, read_answers

UNKNOWN = Usage(tokens=None, cost_usd=None)


@dataclass
class AttemptAccount:
    """The best that is known of one attempt."""

    folder: Path
    attempt: Attempt
    is_exact: bool  # as the attempt wrote it, and not pieced together
    has_cost: bool = True

    @property
    def action(self) -> str:
        return ENDINGS[self.attempt.ending].action


def fuller(one: Usage, other: Usage) -> Usage:
    """Of two accounts of the same requests, the one that has lost fewer lines."""
    return max(one, other, key=lambda usage: (usage.requests, -usage.cut, usage.charged_usd))


def account_of(folder: Path, journal: Journal, recorded: Attempt | None = None) -> AttemptAccount:
    """`recorded` is the copy in its trial's record."""
    exact = read_if_whole(folder / ATTEMPT, Attempt) or journal.attempt(folder)
    if exact:
        return AttemptAccount(folder, exact, is_exact=True)
    recovered = read_if_whole(folder / RECOVERED, Attempt)
    if recovered:
        return AttemptAccount(folder, recovered, is_exact=False)
    if recorded:
        return AttemptAccount(folder, recorded, is_exact=True)

    attempt = read_attempt(folder)
    attempt.usage = fuller(attempt.usage, journal.usage(folder))
    if (folder / ATTEMPT).exists() and (folder / PATCH).exists():
        attempt.ending = "exited"  # a patch is only written once the agent has had its turn
        attempt.reason = None
    answered = sum(request.get("status") == 200 for request in json_lines(folder / REQUESTS))
    left_a_trace = folder.exists() or attempt.usage.requests > 0
    has_cost = left_a_trace and attempt.usage.requests >= answered
    return AttemptAccount(folder, attempt, is_exact=False, has_cost=has_cost)


def _accounts_of_trial(
    folder: Path, journaled: Iterable[Path], journal: Journal, listed: Trial | None
) -> list[AttemptAccount]:
    record = read_if_whole(folder / RECORD, TrialRecord)
    recorded = dict(enumerate(record.attempts if record else [], start=1))
    last = len(recorded)
    for path in (*folder.glob("*/"), *journaled):
        suffix = path.name.removeprefix("attempt-")
        if suffix.isdecimal():
            last = max(last, int(suffix))

    accounts = []
    for number in range(1, last + 1):
        accounts.append(account_of(folder / f"attempt-{number}", journal, recorded.get(number)))
    if listed:
        _add_what_results_know(folder, accounts, listed)
    return accounts


def _add_what_results_know(folder: Path, accounts: list[AttemptAccount], listed: Trial) -> None:
    """The results have a trial's grade and its whole cost, though not its attempts."""
    last_action = accounts[-1].action if accounts else None
    had_turn = listed.status != "error" and last_action != "void"
    lacks_turn = had_turn and last_action != "grade"
    known = sum((account.attempt.usage for account in accounts), Usage())
    paid_usd = 0 if listed.reused else listed.cost_usd or 0
    unexplained = round(paid_usd - known.charged_usd, 9)
    was_unmetered = listed.cost_usd is None or listed.metering == "partial"
    lacks_money = unexplained > 0 or (was_unmetered and not accounts)
    may_lack_attempt = not accounts or (accounts[-1].is_exact and last_action != "grade")
    if may_lack_attempt and (lacks_turn or lacks_money):
        place = folder / f"attempt-{len(accounts) + 1}"
        lost = Attempt(reason=listed.reason)
        accounts.append(AttemptAccount(place, lost, is_exact=False, has_cost=False))
    if lacks_turn:
        accounts[-1].attempt.ending = "exited"
    pieced = [account for account in accounts if not account.is_exact]
    if pieced and unexplained > 0:
        pieced[-1].attempt.usage += Usage(
            tokens=None, cost_usd=unexplained, charged_usd=unexplained
        )
    if not was_unmetered and (had_turn or unexplained > 0):
        for account in pieced:
            account.has_cost = True


def _listed_trials(run: Path, results: Results | None) -> dict[Path, Trial]:
    """The trials in the results, by their folders."""
    if not results:
        return {}
    listed = {}
    for trial in results.trials:
        listed[trial_folder(run, trial.task, trial.arm, trial.repeat)] = trial
    return listed


def _accounts(run: Path, listed: dict[Path, Trial]) -> dict[Path, list[AttemptAccount]]:
    """By trial."""
    journal = Journal.of_run(run)
    journaled = defaultdict(list)
    for attempt in journal.folders(within=run / "trials"):
        journaled[attempt.parent].append(attempt)
    accounts = {}
    for folder in {*run.glob("trials/*/*/*/"), *journaled, *listed}:
        if folder.resolve().is_relative_to((run / "trials").resolve()):
            found = _accounts_of_trial(folder, journaled[folder], journal, listed.get(folder))
            accounts[folder] = found
    return accounts


def settle_charges(accounts: list[AttemptAccount], budget_usd: float | None = None) -> float:
    """Give a charge to each attempt whose cost is lost, and return the total.

    It may have used all that the budget had left. With no budget, it counts as the dearest attempt.
    """
    unknown = [account for account in accounts if not account.has_cost]
    charges = [account.attempt.usage.charged_usd for account in accounts]
    for account in unknown:
        if budget_usd:
            guess = max(budget_usd - sum(charges), 0) / len(unknown)
        else:
            guess = max(charges)
        account.attempt.usage += UNKNOWN.model_copy(update={"charged_usd": guess})
        account.has_cost = True
    return round(sum(account.attempt.usage.charged_usd for account in accounts), 10)


def charged_usd(run: Path) -> float:
    """What a run counts against a budget. Unlike its cost, this is never null."""
    by_trial = _accounts(run, _listed_trials(run, read_results(run)))
    charged = settle_charges(list(chain.from_iterable(by_trial.values())))
    journal = Journal.of_run(run)
    for folder in by_trial:
        charged += _known_answers(folder, journal).costs.asking.charged_usd
    manifest = read_if_whole(run / MANIFEST_NAME, RunManifest)
    if manifest:
        charged += rule_costs(manifest, []).within_budget.charged_usd
    return round(charged, 10)


def rule_costs(manifest: RunManifest, trials: Iterable[TrialFolder]) -> RuleCosts:
    asked = [trial.answers.costs for trial in trials if trial.answers.requests]
    before_trials = RuleCosts(
        drafting=manifest.drafting, prompts=manifest.prompts, first_requests=manifest.first_requests
    )
    return sum(asked, before_trials)


def _known_answers(trial: Path, journal: Journal) -> StoredAnswers:
    """With what any that are lost had cost."""
    stored = read_answers(trial)
    stored.requests = journal.requests(trial / ANSWERS) | stored.requests
    return stored


def recover(store: RunStore) -> list[str]:
    """Write lost accounts and records again from their copies. It returns warnings."""
    manifest = store.manifest
    results = read_results(store.folder)
    listed = _listed_trials(store.folder, results)
    by_trial = _accounts(store.folder, listed)
    every = list(chain.from_iterable(by_trial.values()))
    warnings = []
    if manifest.setup.model:
        unknown = sum(not account.has_cost for account in every)
        total = settle_charges(every, manifest.budget_usd)
        if unknown:
            warnings.append(
                f"the cost of {unknown} of this run's attempts is lost, so the run counts as "
                f"having spent ${total:.2f}"
            )

    restored = set()
    for account in every:
        if _restore_account(account):
            restored.add(account.folder.parent)
    journal = Journal.of_run(store.folder)
    for folder in by_trial:
        answers = _known_answers(folder, journal)
        if answers != read_answers(folder):
            write_document(folder / ANSWERS, answers)
    if results and results.regrades == manifest.regrades:
        for folder, accounts in by_trial.items():
            if folder in listed and _restore_record(folder, accounts, listed[folder], results):
                restored.add(folder)
    if restored:
        warnings.append(
            f"files of {len(restored)} of this run's trials are missing or damaged. What they "
            "cost and their grades were restored from copies"
        )
    return warnings


def _restore_account(account: AttemptAccount) -> bool:
    folder = account.folder
    if folder.exists() and read_attempt(folder) == account.attempt:
        return False
    write_document(folder / (ATTEMPT if account.is_exact else RECOVERED), account.attempt)
    return True


def _restore_record(
    folder: Path, accounts: list[AttemptAccount], listed: Trial, results: Results
) -> bool:
    if listed.status == "error" or accounts[-1].action != "grade":
        return False
    attempts = [account.attempt for account in accounts]
    record = read_if_whole(folder / RECORD, TrialRecord)
    if record and record.attempts == attempts:
        return False
    restored = TrialRecord(
        **listed.model_dump(),
        rehearsal=results.rehearsal,
        attempts=attempts,
        regrade=len(results.regrades),
    )
    write_document(folder / RECORD, restored)
    return True
