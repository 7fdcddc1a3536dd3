"""The table of languages, and the questions that are put to all of them."""

from collections.abc import Sequence
from functools import cache

from armslength.errors import InputError
from armslength.languages import common_files
from armslength.languages.audit_patterns import GENERAL_PATTERNS, AuditPatterns
from armslength.languages.go.go_language import Go
from armslength.languages.javascript.javascript_language import JavaScript
from armslength.languages.language import Language
from armslength.languages.python.python_language import Python
from armslength.languages.rust.rust_language import Rust
from armslength.shell.first_words import work_name
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.shell.wrappers import INTERPRETERS
from armslength.study.config import TaskConfig

# By the name that `language` has in task.toml.
LANGUAGES: dict[str, Language] = {
    "python": Python(),
    "javascript": JavaScript(),
    "go": Go(),
    "rust": Rust(),
}
DEFAULT_LANGUAGE = "python"  # of a task that names none


def language_of(config: TaskConfig) -> Language:
    return LANGUAGES[config.language or DEFAULT_LANGUAGE]


def check_language(task_name: str, config: TaskConfig) -> None:
    if config.language and config.language not in LANGUAGES:
        raise InputError(
            f"benchmarks/{task_name}/task.toml: 'language' is {config.language!r}, and must be one "
            f"of: {', '.join(LANGUAGES)}. For any other, leave it out and set 'test_command'."
        )


def patterns_of_tests(config: TaskConfig) -> list[str]:
    """The task's own `public_tests`, or else the usual ones and those of its language."""
    usual = TaskConfig().public_tests
    if config.public_tests != usual:
        return config.public_tests
    added = [pattern for pattern in language_of(config).test_patterns if pattern not in usual]
    return [*usual, *added]


def is_code(path: str) -> bool:
    if common_files.CODE.search(path):
        return True
    return any(language.is_code(path) for language in LANGUAGES.values())


def language_of_file(path: str) -> Language | None:
    return next((language for language in LANGUAGES.values() if language.is_code(path)), None)


def audit_patterns_for(path: str) -> AuditPatterns:
    language = language_of_file(path)
    return language.audit_patterns if language else GENERAL_PATTERNS


def all_audit_patterns() -> list[AuditPatterns]:
    return [GENERAL_PATTERNS, *(language.audit_patterns for language in LANGUAGES.values())]


def line_comment(path: str) -> str | None:
    """What starts a comment in this file, if that is known."""
    language = language_of_file(path)
    if language:
        return language.line_comment
    for marker, suffixes in common_files.LINE_COMMENTS.items():
        if path.endswith(suffixes):
            return marker
    return None


def defines_test(path: str, line: str, is_test_file: bool) -> bool:
    """Whether this line of this file starts a test."""
    for language in LANGUAGES.values():
        if language.test_definition and language.is_code(path):
            return is_test_file and bool(language.test_definition.match(line))
    if not is_code(path):
        return False
    if is_test_file and common_files.TEST_DEFINITION.match(line):
        return True
    return bool(common_files.TEST_ATTRIBUTE.match(line))


def runs_tests(command: ShellCommand, config: TaskConfig) -> bool:
    """An agent may run the tests of any language, or the task's own command."""
    if command.only_asks_for_help:
        return False
    runners = [*common_files.TEST_RUNNERS, *_own_test_runner(config.test_command or "")]
    for language in LANGUAGES.values():
        runners += language.test_runners
    if any(command.starts_with(tuple(runner.split())) for runner in runners):
        return True
    name = work_name(command.forms[-1])
    return bool(name and common_files.TEST_COMMAND.fullmatch(name))


@cache
def _own_test_runner(test_command: str) -> list[str]:
    """The last command that does any work: those before it only prepare."""
    names = [work_name(command.forms[-1]) for command in commands_in(test_command)]
    last = list(filter(None, names))[-1:]
    return [name for name in last if name not in INTERPRETERS]  # `python -c` may do anything


def tool_leftovers() -> list[str]:
    """Gitignore patterns for what tools leave behind. An agent may run those of any language."""
    patterns = list(common_files.LEFTOVERS)
    for language in LANGUAGES.values():
        patterns += language.leftovers
    return patterns


def recognise_language(paths: Sequence[str]) -> str:
    """The name of the language of a commit that changes these files.

    Its tests decide, and then its other code. In a tie, the first in the table wins.
    """

    def evidence(name: str) -> tuple[bool, bool]:
        language = LANGUAGES[name]
        tests = {path for path in paths if language.is_test_module(path)}
        has_source = any(language.is_code(path) for path in paths if path not in tests)
        return bool(tests), has_source

    return max(LANGUAGES, key=evidence)
