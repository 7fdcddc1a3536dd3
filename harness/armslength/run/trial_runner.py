"""Running one of a run's trials, here or on a cluster, and entering it in the run's journal."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from armslength.errors import Abort
from armslength.gateway.channel import GatewaySettings
from armslength.run.cluster.dispatcher import Cluster
from armslength.run.questions.asker import RuleAsker
from armslength.run.questions.open_questions import awaits_answers
from armslength.run.reuse.reuser import Reuser
from armslength.run.stored.integrity import evidence_hashes, find_missing
from armslength.run.stored.journal import Journal
from armslength.run.stored.recovery import fuller
from armslength.storage import has_moved
from armslength.study.parsing import write_document
from armslength.trial.attempt import FAULTS
from armslength.trial.attempt_files import ATTEMPT
from armslength.trial.run_trial import run_trial
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.workbench import Workbench


@dataclass(frozen=True)
class TrialRunner:
    """Runs trials so that the journal has a second copy of all that they cost."""

    workbench: Workbench
    cluster: Cluster | None
    settings: GatewaySettings
    journal: Journal
    asker: RuleAsker
    reuser: Reuser

    def run(self, trial: TrialFolder) -> Abort | None:
        """Try once for a grade, and then for answers. It returns what prevented a grade."""
        failure = None if trial.is_settled else self._grade(trial)
        if failure or not awaits_answers(trial):
            return failure
        try:
            self.asker.answer(trial)
        except FAULTS as error:
            return Abort.of(error)
        return None

    def _grade(self, trial: TrialFolder) -> Abort | None:
        failure = self.reuser.take(trial)
        if failure:
            return failure
        folder = trial.next_attempt_folder
        settings = replace(self.settings, copy_ledger=partial(self.journal.add_request, folder))
        if self.cluster:
            failure = self.cluster.advance(trial, settings)
        else:
            after_attempt = partial(self._before_grading, trial)
            failure = run_trial(trial, self.workbench, settings, after_attempt)
        if has_moved(trial.folder):
            return Abort("interrupted", "the run's folder was moved or deleted")
        with suppress(OSError):  # the journal has its requests all the same
            self._add_to_journal(trial)
        return failure

    def _before_grading(self, trial: TrialFolder) -> None:
        self._add_to_journal(trial)
        if not trial.has_work:
            return
        missing = find_missing(trial)
        if missing:  # it was deleted while the agent worked
            trial.damage = missing
            raise Abort("no_verdict", missing)

    def _add_to_journal(self, trial: TrialFolder) -> None:
        """Its last attempt, once that has ended. A worker that was given up may end it anew."""
        folder = trial.last_folder
        if not (folder / ATTEMPT).exists():
            return
        attempt = trial.attempts[-1]
        if self.journal.attempt(folder) == attempt:
            return
        usage = fuller(attempt.usage, self.journal.usage(folder))
        if usage.requests > attempt.usage.requests:  # its ledger was deleted while it ran
            attempt.usage = usage
            write_document(folder / ATTEMPT, attempt)
        self.journal.add_attempt(folder, attempt, evidence_hashes(folder))
