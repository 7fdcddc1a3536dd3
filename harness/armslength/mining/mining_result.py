"""What mining kept and dropped, and what to tell the user about it."""

from dataclasses import dataclass, field

from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.history import MAX_COMMITS, History
from armslength.trees import Entry


@dataclass(frozen=True)
class DroppedCommit:
    """A commit that did not become a task."""

    name: str  # that the task would have had
    reason: DropReason
    detail: str


@dataclass
class MiningResult:
    """The tasks that were mined, and the commits that were dropped on the way."""

    inputs: dict[str, Entry] = field(default_factory=dict)  # the new tasks' files in a study
    kept: list[Candidate] = field(default_factory=list)
    dropped: dict[str, list[DroppedCommit]] = field(default_factory=dict)  # by the reason's text

    def drop(self, candidate: Candidate, why: Dropped) -> None:
        commit = DroppedCommit(candidate.name, why.reason, why.detail)
        self.dropped.setdefault(why.reason.text, []).append(commit)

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
        for commit in self._dropped_commits():
            lines.append(f"{commit.name}: {commit.reason.text}\n")
            lines += [f"    {line}\n" for line in commit.detail.splitlines()]
        return "".join(lines)

    def why_no_tasks(self, history: History) -> str:
        """The likeliest cause and its remedy."""
        first_with: dict[Remedy | None, DroppedCommit] = {}
        for commit in self._dropped_commits():
            first_with.setdefault(commit.reason.remedy, commit)

        if Remedy.ENVIRONMENT in first_with:
            example = first_with[Remedy.ENVIRONMENT]
            return (
                f"No commit made a valid task. For example, {example.name}:\n{example.detail}\n"
                "Give the tests what they need with --package, --setup, --image or --test-command."
            )
        if history.is_shallow:
            advice = "This clone is shallow, so run `git fetch --unshallow`"
        elif Remedy.TEST_COMMAND in first_with:
            advice = (
                "Give --test-command a command that writes JUnit XML to $JUNIT_XML, and --image "
                "an image that can run it"
            )
        elif Remedy.REWRITTEN_PROMPT in first_with:
            advice = "`armslength mine --model ID` can rewrite unfair prompts"
        else:
            advice = "Commit a change to the source together with a test for it"
        return (
            f"No commit of {history.root} can be used as a task (up to {MAX_COMMITS:,} are read). "
            f"{advice}. You can also write tasks by hand, starting with `armslength init`."
        )

    def _dropped_commits(self) -> list[DroppedCommit]:
        commits = []
        for with_one_reason in self.dropped.values():
            commits += with_one_reason
        return commits
