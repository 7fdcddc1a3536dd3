"""Which stored attempt stands in for which trial. No outcome has a part in the choice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from armslength.errors import Abort
from armslength.results.trial_records import Attempt, Purchase
from armslength.run.preparation import Preparation
from armslength.run.reuse.stored_work import StoredWork, who_answered
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder

Names = tuple[str, str, int]


class Reuser:
    """Offers each stored attempt to at most one of a run's trials."""

    def __init__(self, prepared: Preparation, stored: Iterable[StoredWork] = ()) -> None:
        self._prepared = prepared
        self._by_key: dict[str | None, list[StoredWork]] = defaultdict(list)
        for work in stored:
            self._by_key[work.attempt.key].append(work)
        self._used: set[Purchase] = set()
        self._answers: dict[str, frozenset[str]] = {}  # which all reused attempts must have had
        self._specs: dict[Names, TrialSpec] = {}
        self.offers: dict[Names, StoredWork] = {}
        # Until a new request has had an answer, it is not known which model gives them today.
        self.knows_who_answers = not prepared.plan.model

    def note_stored(self, run: str, trials: Iterable[TrialFolder]) -> None:
        """What a run that goes on has bought or reused already."""
        for trial in trials:
            self._used.add(Purchase(run, *trial.spec.names))
            if not trial.has_work:
                continue
            attempt = trial.attempts[-1]
            self._answers |= who_answered(attempt)
            if attempt.reused:
                self._used.add(attempt.reused.source)

    def offer_to(self, specs: Sequence[TrialSpec]) -> None:
        """Arms that are alike have one key, so each first gets the attempts that were its own."""
        if not self._by_key:
            return
        architecture = self._prepared.workbench.engine.architecture
        keys = [spec.attempt.key(architecture, self._prepared.providers) for spec in specs]
        for own_only in (True, False):
            for spec, key in zip(specs, keys, strict=True):
                for work in self._by_key.get(key, ()):
                    is_own = (work.reuse.source.task, work.arm) == spec.names[:2]
                    if spec.names not in self.offers and (is_own or not own_only):
                        self._offer(work, spec)

    def _offer(self, work: StoredWork, spec: TrialSpec) -> None:
        if work.reuse.source in self._used or not self._was_answered_alike(work):
            return
        if work.is_whole(spec):
            self._used.add(work.reuse.source)
            self._answers = work.answers | self._answers
            self._specs[spec.names] = spec
            self.offers[spec.names] = work

    def _was_answered_alike(self, work: StoredWork) -> bool:
        answers = work.answers
        return all(
            answers[model] == self._answers[model] for model in answers.keys() & self._answers
        )

    def learn_from(self, attempt: Attempt) -> int:
        """Of a new attempt. It returns how many offers are lost, as another model answered them."""
        self._answers |= who_answered(attempt)
        self.knows_who_answers |= bool(attempt.models)
        return self._withdraw_stale()

    def learn_from_first_requests(self, answers: Sequence[Mapping[str, str]]) -> int:
        """The same. Each has the name under which a model answered, or is empty if it did not."""
        for names in answers:
            self._answers |= {model: frozenset([name]) for model, name in names.items()}
        if answers and all(answers):
            self.knows_who_answers = True
        return self._withdraw_stale()

    def _withdraw_stale(self) -> int:
        stale = [names for names, w in self.offers.items() if not self._was_answered_alike(w)]
        for names in stale:
            del self.offers[names]
        self.offer_to([self._specs[names] for names in stale])
        return sum(names not in self.offers for names in stale)

    def has_offer(self, trial: TrialFolder) -> bool:
        return trial.spec.names in self.offers

    def take(self, trial: TrialFolder) -> Abort | None:
        """Give the trial its stored attempt, if it has an offer. It returns what prevented that."""
        work = self.offers.get(trial.spec.names)
        if not work:
            return None
        try:
            work.copy_into(trial)
        except OSError as error:
            return Abort.of(error)
        del self.offers[trial.spec.names]
        return None
