"""What mining kept and dropped, and what to tell the user about it."""

from dataclasses import dataclass, field

from armslength.mining import drop_reasons
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.unmet_needs import UnmetNeed, unmet_need
from armslength.results.usage import Usage
from armslength.trees import Entry

# In a row, with one cause. Installs are slow, so fewer are tried.
MOST_FAILED_INSTALLS = 2
MOST_UNMET_NEEDS = 5


@dataclass(frozen=True)
class DroppedCommit:
    """A commit that did not become a task."""

    name: str  # that the task would have had
    reason: DropReason
    detail: str
    kept_before: int  # how many tasks had been found

    @property
    def was_tried(self) -> bool:
        """Whether it passed the filters, and failed in a sandbox."""
        return self.is_of_install or self.reason in drop_reasons.OF_VALIDATION

    @property
    def is_of_install(self) -> bool:
        return self.reason.remedy == Remedy.ENVIRONMENT and self.reason != drop_reasons.TESTS_FAIL

    @property
    def unmet_need(self) -> UnmetNeed | None:
        return unmet_need(self.detail) if self.reason == drop_reasons.TESTS_FAIL else None

    @property
    def fault(self) -> str:
        """The same for commits that fail in the same way."""
        need = self.unmet_need
        return need.cause if need else self.reason.text


@dataclass
class MiningResult:
    """The tasks that were mined, and the commits that were dropped on the way."""

    inputs: dict[str, Entry] = field(default_factory=dict)  # the new tasks' files in a study
    kept: list[Candidate] = field(default_factory=list)
    prompts_cost: Usage = field(default_factory=Usage)  # of those that a model wrote just now
    dropped: dict[str, list[DroppedCommit]] = field(default_factory=dict)  # by the reason's text
    has_oracle: bool = True
    met_passing_fault: bool = False  # so mining again may go otherwise
    tried_with_tests: "MiningResult | None" = None  # if these tasks stand in for such ones

    def drop(self, candidate: Candidate, why: Dropped) -> None:
        commit = DroppedCommit(candidate.name, why.reason, why.detail, len(self.kept))
        self.dropped.setdefault(why.reason.text, []).append(commit)

    @property
    def dropped_commits(self) -> list[DroppedCommit]:
        commits = []
        for with_one_reason in self.dropped.values():
            commits += with_one_reason
        return commits

    @property
    def environment_keeps_failing(self) -> bool:
        """Whether all that was tried since the last task met one fault, often enough to stop."""
        recent = [each for each in self.dropped_commits if each.kept_before == len(self.kept)]
        tried = [commit for commit in recent if commit.was_tried]
        if len({commit.fault for commit in tried}) != 1:
            return False
        patience = 2 if self.kept else 1
        if tried[0].is_of_install:
            # Commits that share an install share its account, and cost nothing more.
            return len({commit.detail for commit in tried}) >= patience * MOST_FAILED_INSTALLS
        return bool(tried[0].unmet_need) and len(tried) >= patience * MOST_UNMET_NEEDS

    def summary(self) -> str:
        counts = {reason: len(commits) for reason, commits in self.dropped.items()}
        total = len(self.kept) + sum(counts.values())
        lines = [f"Kept {len(self.kept):,} of {total:,} commits as tasks."]
        if counts:
            lines[0] += " Dropped:"
        for reason in sorted(counts, key=lambda reason: -counts[reason]):
            lines.append(f"  {counts[reason]:>5,}  {reason}")
        return "\n".join(lines)

    def dropped_log(self) -> str:
        lines = []
        if self.tried_with_tests and self.tried_with_tests.dropped:
            earlier = self.tried_with_tests.dropped_log()
            lines.append(f"# As tasks with tests\n{earlier}\n# As tasks with no oracle\n")
        for commit in self.dropped_commits:
            lines.append(f"{commit.name}: {commit.reason.text}\n")
            lines += [f"    {line}\n" for line in commit.detail.splitlines()]
        return "".join(lines)
