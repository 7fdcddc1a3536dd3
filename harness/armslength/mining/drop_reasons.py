"""Why a commit is not made into a task."""

from dataclasses import dataclass
from enum import Enum, auto

from armslength.languages.known_languages import LANGUAGES

MAX_SOURCE_FILES = 15
MAX_CHANGED_LINES = 500
MIN_CHANGED_LINES = 5  # in a task with no oracle


class Remedy(Enum):
    """What the user could supply to get tasks from such commits."""

    ENVIRONMENT = auto()
    REWRITTEN_PROMPT = auto()


@dataclass(frozen=True)
class DropReason:
    """One reason, by which dropped commits are counted."""

    text: str  # it is also a key in the output of `mine --json`, so do not reword it
    remedy: Remedy | None = None


class Dropped(Exception):
    """A commit cannot be used as a task."""

    def __init__(self, reason: DropReason, detail: str = "") -> None:
        super().__init__(reason.text, detail)
        self.reason = reason
        self.detail = detail


# What the commit changes
NOT_SOURCE_AND_TESTS = DropReason("did not change both source and tests")
NO_SOURCE = DropReason("changed no source")
NO_TEST_MODULE = DropReason("changed no test module")
BRANCH_MERGE = DropReason("merged a whole branch of other changes")
REVERT = DropReason("a revert, or reverted later")
CHORE = DropReason("a chore")
TOO_LARGE = DropReason(
    f"too large: over {MAX_SOURCE_FILES} source files or {MAX_CHANGED_LINES} lines"
)
TOO_SMALL = DropReason(f"too small: under {MIN_CHANGED_LINES} lines of source")
DUPLICATE = DropReason("a duplicate of a later commit")

# Its prompt
NEEDS_PRIVATE_NAME = DropReason("unfair: tests need a new private name", Remedy.REWRITTEN_PROMPT)
NEEDS_TOO_MUCH = DropReason(
    "unfair: tests need too many new names and texts", Remedy.REWRITTEN_PROMPT
)
LACKS_MESSAGE = DropReason(
    "unfair: tests need an exact message that the prompt lacks", Remedy.REWRITTEN_PROMPT
)
LACKS_FILE = DropReason("unfair: tests need a file that the prompt lacks", Remedy.REWRITTEN_PROMPT)
SAYS_TOO_LITTLE = DropReason("unfair: the message says too little", Remedy.REWRITTEN_PROMPT)
QUOTES_FIX = DropReason("the prompt quotes the fix")
FAILED_CHECK = DropReason("found unfair or too telling by the model, even after a revision")
BUDGET_SPENT = DropReason("not rewritten, since the budget was spent")
REWRITE_REFUSED = DropReason("not rewritten, since the provider refused to")
REWRITE_INCOMPLETE = DropReason("not rewritten, since the model's answer was empty or cut off")
NOT_REWRITTEN = (FAILED_CHECK, BUDGET_SPENT, REWRITE_REFUSED, REWRITE_INCOMPLETE)

# The layer
LAYER_DESCRIBES_IT = DropReason("the layer describes its change")
ANSWER_GIVEN_AWAY = DropReason("the layer or the fixture gives its answer away")
CHANGES_LAYER_FILE = DropReason("it changes a file that the layer imports or runs")

# Validation
NOT_LOADABLE = DropReason("it cannot be written as a task")
TESTS_FAIL = DropReason("its own tests do not pass on it here", Remedy.ENVIRONMENT)
PASSES_UNFIXED = DropReason("its tests pass without it")
FLAKY = DropReason("its tests are flaky")
OF_VALIDATION = (TESTS_FAIL, PASSES_UNFIXED, FLAKY)


def unknown_language() -> DropReason:
    known = " or ".join(language.title for language in LANGUAGES.values())
    return DropReason(f"not {known}: give --test-command")


def no_project_file(name: str) -> DropReason:
    return DropReason(f"no {name} covers its source and its tests: give --test-command")
