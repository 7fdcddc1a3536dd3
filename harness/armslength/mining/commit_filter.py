"""The checks that a commit must pass before any sandbox is spent on it."""

from armslength.mining import commit_messages, drop_reasons
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import MAX_CHANGED_LINES, MAX_SOURCE_FILES, Dropped
from armslength.mining.history import Change
from armslength.text_search import squeeze


class CommitFilter:
    """Checks commits from the newest back, remembering reverts and changes that it has seen."""

    def __init__(self) -> None:
        self._reverted: set[str] = set()  # by the start of an id, or by subject
        self._seen: set[str] = set()  # changes to the source, and messages

    def check(self, candidate: Candidate) -> None:
        """Raise Dropped unless the commit is one new piece of work, of a fair size."""
        self._remember_reverts(candidate.change)
        check_files(candidate)
        self._check_work(candidate, candidate.roles.sources)

    def check_without_tests(self, candidate: Candidate, sources: list[str]) -> None:
        """The same, for a task with no oracle."""
        self._remember_reverts(candidate.change)
        if not sources:
            raise Dropped(drop_reasons.NO_SOURCE)
        self._check_work(candidate, sources)

    def _check_work(self, candidate: Candidate, sources: list[str]) -> None:
        if commit_messages.is_branch_merge(candidate.change):
            raise Dropped(drop_reasons.BRANCH_MERGE)
        if commit_messages.REVERT.match(candidate.subject) or self._is_reverted(candidate.change):
            raise Dropped(drop_reasons.REVERT)
        if commit_messages.CHORE.match(candidate.subject):
            raise Dropped(drop_reasons.CHORE)

        if len(sources) > MAX_SOURCE_FILES:
            raise Dropped(drop_reasons.TOO_LARGE)
        lines = [f"+{squeeze(line)}" for line in candidate.change.added_lines(sources)]
        lines += [f"-{squeeze(line)}" for line in candidate.change.removed_lines(sources)]
        if len(lines) > MAX_CHANGED_LINES:
            raise Dropped(drop_reasons.TOO_LARGE)

        fingerprints = {
            "\n".join([*sources, *sorted(lines)]),
            commit_messages.prompt(candidate.change),
        }
        if fingerprints & self._seen:
            raise Dropped(drop_reasons.DUPLICATE)
        self._seen |= fingerprints

    def _remember_reverts(self, change: Change) -> None:
        commits = [change.commit]
        if len(change.commit.parents) > 1:
            commits += change.merged
        messages = "\n".join(str(commit.message) for commit in commits)
        for commit_id, subject in commit_messages.REVERTED.findall(messages):
            self._reverted.add(commit_id or subject)

    def _is_reverted(self, change: Change) -> bool:
        for commit in (change.commit, *change.merged):
            if commit.hexsha[:7] in self._reverted or str(commit.summary) in self._reverted:
                return True
        return False


def check_files(candidate: Candidate) -> None:
    """Raise Dropped unless the commit changes source, and tests that can be run."""
    roles = candidate.roles
    if not (roles.sources and roles.tests):
        raise Dropped(drop_reasons.NOT_SOURCE_AND_TESTS)
    if roles.test_modules:
        _check_project_file(candidate)
        return
    if candidate.has_test_command or candidate.has_known_language:
        raise Dropped(drop_reasons.NO_TEST_MODULE)
    raise Dropped(drop_reasons.unknown_language())


def _check_project_file(candidate: Candidate) -> None:
    ecosystem = candidate.language.ecosystem
    if candidate.has_test_command or not (ecosystem and ecosystem.needs_project_file):
        return
    if candidate.project_folder is None:
        raise Dropped(drop_reasons.no_project_file(ecosystem.project_files[0]))
