"""Why a repository gave no task with tests: the likeliest cause, and its remedy."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from armslength.errors import InputError
from armslength.languages.known_languages import LANGUAGES
from armslength.languages.language import Language
from armslength.mining import drop_reasons
from armslength.mining.any_source import sources_among, suffix_of
from armslength.mining.drop_reasons import Remedy
from armslength.mining.file_roles import is_mined_code
from armslength.mining.history import History
from armslength.mining.mining_result import DroppedCommit, MiningResult
from armslength.report.numbers import and_list, counted

BY_HAND = "write tasks by hand, starting with `armslength init`"
OWN_COMMAND = (
    "Give --test-command a command that writes JUnit XML to $JUNIT_XML, and --image or --setup "
    "what that command needs."
)
WITHOUT_TESTS = (drop_reasons.NOT_SOURCE_AND_TESTS, drop_reasons.NO_TEST_MODULE)


@dataclass(frozen=True)
class NoTaskCause:
    """Its `cause` and `remedy` may be published, so only `example` quotes any output."""

    cause: str  # a clause about the repository
    remedy: str  # whole sentences
    example: str = ""
    is_lasting: bool = False  # it is how the repository is, and no fault of this machine or run
    is_of_install: bool = False

    @property
    def text(self) -> str:
        if self.is_of_install:  # the install's own account has a better remedy
            return f"{self.cause}. {self.example}"
        return f"{self.cause}. {self.remedy}\n{self.example}".strip()


class NoTasks(InputError):
    """No commit made a task with tests."""

    def __init__(self, why: NoTaskCause, result: MiningResult) -> None:
        super().__init__(f"No commit can be used as a task with tests: {why.text}")
        self.why = why
        self.result = result


def refuse_unknown_languages(history: History) -> None:
    """At once, since reading a long history would only come to the same."""
    why = other_language(history)
    paths = _todays_paths(history)
    if why and not any(_may_have_tests(language, paths) for language in LANGUAGES.values()):
        raise NoTasks(why, MiningResult())


def _may_have_tests(language: Language, paths: Sequence[str]) -> bool:
    """A few scripts do not. A project's tests may be inside its source."""
    code = list(filter(language.is_code, paths))
    project_files = language.ecosystem.project_files if language.ecosystem else ()
    is_project = any(posixpath.basename(path) in project_files for path in paths)
    return bool(code) and (is_project or any(map(language.is_test_module, code)))


def why_no_tasks(result: MiningResult, history: History, has_test_command: bool) -> NoTasks:
    for commit in result.dropped_commits:
        if commit.reason in drop_reasons.NOT_REWRITTEN:  # so its tests were sound
            cause = f"the prompts of its valid commits were {commit.reason.text}"
            return NoTasks(NoTaskCause(cause, "Raise --budget, or try another --model."), result)
    tried = [commit for commit in result.dropped_commits if commit.was_tried]
    if tried:
        return NoTasks(_of_tried(tried), result)
    why = None if has_test_command else other_language(history)
    return NoTasks(why or _of_untried(result.dropped_commits, history), result)


def other_language(history: History) -> NoTaskCause | None:
    """If most of today's source is in languages whose tests cannot be run unaided."""
    sources = sources_among(_todays_paths(history))
    unknown = [path for path in sources if not _is_known(path)]
    if 2 * len(unknown) <= len(sources):
        return None
    [(suffix, _)] = Counter(map(suffix_of, unknown)).most_common(1)
    known = and_list([language.title for language in LANGUAGES.values()])
    cause = f"its source is mostly .{suffix} files, and armslength runs only {known} tests unaided"
    remedy = f"To have an oracle, {BY_HAND}."
    if is_mined_code(f"any.{suffix}"):
        remedy = OWN_COMMAND
    return NoTaskCause(cause, remedy, is_lasting=True)


def _todays_paths(history: History) -> list[str]:
    return list(history.listing(history.commit("HEAD").hexsha))


def _is_known(path: str) -> bool:
    return any(language.is_code(path) for language in LANGUAGES.values())


def _of_tried(tried: Sequence[DroppedCommit]) -> NoTaskCause:
    """The commonest fault of those that reached a sandbox."""
    [(fault, count)] = Counter(commit.fault for commit in tried).most_common(1)
    commit = next(each for each in tried if each.fault == fault)
    share = f"This stopped {count} of the {counted(len(tried), 'commit')} tried"
    example = f"{share}, such as {commit.name}:\n{commit.detail}"
    if commit.is_of_install:
        remedy = "The study's dropped.txt says what stops the install, and how to mend that."
        return NoTaskCause(fault, remedy, example, is_of_install=True)
    if commit.unmet_need:
        remedy = commit.unmet_need.remedy
    elif commit.reason == drop_reasons.TESTS_FAIL:
        remedy = "Give the tests what they need with --package, --setup, --image or --test-command."
    else:
        remedy = f"Name better commits with --pins, or {BY_HAND}."
    return NoTaskCause(fault, remedy, example)


def _of_untried(dropped: Sequence[DroppedCommit], history: History) -> NoTaskCause:
    if history.is_shallow:
        return NoTaskCause("the clone is shallow", "For more commits, run `git fetch --unshallow`.")
    if any(commit.reason.remedy == Remedy.REWRITTEN_PROMPT for commit in dropped):
        return NoTaskCause(
            "the messages of its commits with tests do not say what those tests need",
            "With --model, a model writes the prompts.",
        )
    if any(commit.reason == drop_reasons.unknown_language() for commit in dropped):
        cause = "its commits with tests are in a language that armslength cannot test unaided"
        return NoTaskCause(cause, OWN_COMMAND, is_lasting=True)
    remedy = f"Commit a change to the source together with a test for it, or {BY_HAND}."
    reasons = Counter(each.reason for each in dropped if each.reason not in WITHOUT_TESTS)
    cause = "no commit changes its source together with a test"
    if reasons:
        [(commonest, _)] = reasons.most_common(1)
        cause += f", but for those dropped for reasons such as '{commonest.text}'"
    return NoTaskCause(cause, remedy, is_lasting=True)
