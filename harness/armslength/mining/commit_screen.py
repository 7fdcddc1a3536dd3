"""All the checks on a commit that need only the history and the layer, in their order."""

from armslength.mining import drop_reasons
from armslength.mining.candidate import Candidate
from armslength.mining.commit_filter import CommitFilter
from armslength.mining.drop_reasons import Dropped
from armslength.mining.hindsight import find_hindsight
from armslength.mining.prompts.prompt_checks import check_prompt
from armslength.study.model import Study
from armslength.text_search import text_of


class CommitScreen:
    """It must be given the commits from the newest back."""

    def __init__(self, study: Study, checks_prompts: bool) -> None:
        self._filter = CommitFilter()
        self._layer_text = _layer_text(study)
        self._checks_prompts = checks_prompts

    def check_change(self, candidate: Candidate) -> None:
        """The cheap checks, which every commit gets. May raise Dropped."""
        self._filter.check(candidate)

    def check_change_without_tests(self, candidate: Candidate, sources: list[str]) -> None:
        self._filter.check_without_tests(candidate, sources)

    def check_fairness(self, candidate: Candidate) -> None:
        """The checks that read the whole project, in any order. May raise Dropped."""
        if self._checks_prompts:
            check_prompt(candidate.free_prompt)
        evidence = find_hindsight(candidate, self._layer_text)
        if evidence:
            raise Dropped(drop_reasons.LAYER_DESCRIBES_IT, evidence)


def _layer_text(study: Study) -> str:
    """All that any arm of the study tells the agent."""
    texts = []
    for arm in study.arms.values():
        texts.append(arm.preamble)
        texts += map(text_of, study.trees[arm.files].values())
        texts += map(text_of, study.trees[arm.home].values())
    return "\n".join(texts)
