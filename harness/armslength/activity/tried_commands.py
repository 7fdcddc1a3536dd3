"""Which commands of a script were tried, by its result and its output: `a && b` may stop at `a`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from armslength.shell.arguments import program_name
from armslength.shell.first_words import BUILTINS, FILE_TOOLS, first_words
from armslength.shell.shell_command import ShellCommand

END_CHARACTERS = 20_000  # of each end of the output, which is all that is searched
NOT_FOUND_SIGNS = ("not found", "No module named", "No such file", "Failed to spawn")
# A line may also be in a JSON string.
NOT_FOUND = re.compile(
    r"""command\ not\ found:\ (?P<zsh>[\w./+-]++)
    | sh:\ (?:(?:line\ )?\d++:\ )?(?:eval:\ )?(?P<shell>[\w./+-]++):\ (?:(?:command\ )?not\ found
        | No\ such\ file)
    | :\ No\ module\ named\ (?P<module>[\w.]++)
    | (?:Failed\ to\ spawn:|failed\ to\ run\ command|env:|xargs:)\ \W?(?P<wrapped>[\w./+-]++)
        (?:`|\W?:\ No\ such\ file)""",
    re.VERBOSE,
)
# These say so when they fail.
PREPARING = (BUILTINS | FILE_TOOLS | {".", ":", "git add", "git status"}).difference(
    ("bash", "sh", "zsh", "eval", "false", "test", "which", "command", "type", "diff", "grep", "rg")
)
OWN_OUTPUT = {
    "black": r"would reformat|All done!",
    "cargo test": r"test result: ",
    "eslint": r"\d problems? \(",
    "git commit": r"nothing (added )?to commit|Please tell me who you are|\d files? changed, ",
    "git push": r"No configured push destination|failed to push|has no upstream branch",
    "go test": r"--- FAIL: ",
    "jest": r"Test Suites: ",
    "mypy": r"Found \d+ errors? in \d|Success: no issues found",
    "pyright": r"\d errors?, \d+ warnings?, ",
    "pytest": r"test session starts|\d (passed|failed|errors?) in \d|short test summary",
    "ruff check": r"All checks passed!|Found \d+ errors?(\.| \()",
    "ruff format": r"files? (would be reformatted|reformatted|left unchanged|already formatted)",
    "tsc": r"error TS\d",
    "unittest": r"Ran \d+ tests? in ",
}


def tried_commands(
    commands: Sequence[ShellCommand], has_failed: bool, output: str
) -> tuple[ShellCommand, ...]:
    """Without those that plainly never started. Marks those that were not found, or in doubt."""
    if len(output) > 2 * END_CHARACTERS:
        output = f"{output[:END_CHARACTERS]}\n{output[-END_CHARACTERS:]}"
    not_found = _not_found_in(output)
    if not (has_failed or not_found):
        return tuple(commands)

    tried: dict[int, ShellCommand] = {}
    for place, command in enumerate(commands):
        if all(needed in tried and not tried[needed].missing for needed in command.needs):
            tried[place] = replace(command, missing=_take_missing(command, not_found))
    if has_failed and any(command.needs for command in commands):
        _mark_doubtful(tried, output)
    return tuple(tried.values())


def _not_found_in(output: str) -> Counter[tuple[str, str]]:
    """How often each name was not found, by what looked for it."""
    found: Counter[tuple[str, str]] = Counter()
    if any(sign in output for sign in NOT_FOUND_SIGNS):
        for message in NOT_FOUND.finditer(output):
            seeker = message.lastgroup or ""
            found["shell" if seeker == "zsh" else seeker, message[seeker]] += 1
    return found


def _take_missing(command: ShellCommand, not_found: Counter[tuple[str, str]]) -> str:
    """Each message is about one try: `python -m mypy` may work where `mypy` did not."""
    sought = [("shell", command.words[0])]
    for outer, inner in pairwise(command.forms):
        sought.append(("module" if program_name(outer[0]) == "python" else "wrapped", inner[0]))
    for seeker, name in sought:
        if not_found[seeker, name]:
            not_found[seeker, name] -= 1
            return program_name(name)
    return ""


def _mark_doubtful(tried: dict[int, ShellCommand], output: str) -> None:
    shown = _shown_to_start(tried, output)
    passed: set[int] = set()
    for place, command in tried.items():
        if place not in shown and not passed.issuperset(command.needs):
            tried[place] = replace(command, is_doubtful=True)
        elif _seems_to_pass(command, output):
            passed.add(place)


def _shown_to_start(tried: dict[int, ShellCommand], output: str) -> set[int]:
    """A program's output speaks only for its first run, and for all that had to come before."""
    first_runs: dict[str, int] = {}
    for place, command in tried.items():
        first_runs.setdefault(_name(command), place)
    shown = {place for place, command in tried.items() if command.missing}
    for name, place in first_runs.items():
        if name in OWN_OUTPUT and re.search(OWN_OUTPUT[name], output):
            shown.add(place)
    for place in reversed(tried):
        if place in shown:
            shown.update(tried[place].needs)
    return shown


def _seems_to_pass(command: ShellCommand, output: str) -> bool:
    program = command.program
    if program == "python" and (command.written or command.may_write):
        return "Traceback (most" not in output and "SyntaxError" not in output
    if command.words[0] in ("source", "."):
        return f"{command.forms[-1][0]}: " not in output
    if _name(command) not in PREPARING:
        return False
    complaints = ["fatal: "] if program == "git" else [f"{program}: ", f"{program}:1: "]
    complaints += [f"{path}: No such" for path in command.written[:1]]
    return not any(complaint in output for complaint in complaints)


def _name(command: ShellCommand) -> str:
    return " ".join(first_words(command.forms[-1]))
