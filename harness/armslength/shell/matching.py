"""Whether a command is the one that a rule or a layer names by its first words."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from armslength.shell.arguments import (
    VALUED_OPTIONS,
    Words,
    is_option,
    program_name,
    split_arguments,
)
from armslength.shell.wrappers import INTERPRETERS, wrapped_by

SHORT_OPTIONS = re.compile(r"-[A-Za-z]{1,3}")
RUN_IS_OPTIONAL = ("npm", "pnpm", "yarn")
ALIASES = {"i": "install", "t": "test"}


def matches(forms: Sequence[Words], folder: str, first_words: Words) -> bool:
    """The wrappers that the words name must be there too, in order. Others may come between."""
    found = iter(_own_words(forms))
    for named in _required(first_words):
        if not any(_is_same(words, folder, named) for words in found):
            return False
    return True


@lru_cache(maxsize=1024)
def _required(first_words: Words) -> list[Words]:
    *wrappers, command = _own_words((first_words, *wrapped_by(first_words)))
    required = []
    for words in wrappers:
        if words[0] in RUN_IS_OPTIONAL and words[-1] in ("run", "exec"):
            required.append(words[:-1])
        elif words[1:] or program_name(words[0]) not in INTERPRETERS:  # `bash lint.sh` needs none
            required.append(words)
    return [*required, command]


def _own_words(forms: Sequence[Words]) -> list[Words]:
    """`uv run mypy src` has `uv run` and `mypy src`."""
    return [outer[: -len(inner)] for outer, inner in pairwise(forms)] + [forms[-1]]


def _is_same(words: Words, folder: str, named: Words) -> bool:
    if not _is_same_program(words[0], folder, named[0]):
        return False
    if not all(_has_option(words, word) for word in named[1:] if is_option(word)):
        return False
    program = program_name(words[0])
    if program not in VALUED_OPTIONS:
        return _has_operands(words, _operands(program, named))
    values = split_arguments(program, words[1:]).options
    for option, value in split_arguments(program, named[1:]).options.items():
        if value and _plain(values.get(option, "")) != _plain(value):
            return False
    operands = _operands(program, words)
    wanted = _operands(program, named)
    if program == "make":  # it makes each target
        return set(wanted) <= set(operands)
    if wanted == ["run"]:
        return "run" in split_arguments(program, words[1:]).operands[:1]
    return operands[: len(wanted)] == wanted


def _is_same_program(word: str, folder: str, named: str) -> bool:
    if "/" not in named:
        return program_name(word) == program_name(named)
    if "/" not in word and "." not in word:  # found on the PATH: `test` is not `./test`
        return False
    path = posixpath.normpath(posixpath.join(folder, word))
    return f"/{path}".endswith(f"/{posixpath.normpath(named)}")


def _has_option(words: Words, option: str) -> bool:
    """Anywhere: `git push origin --force` is a `git push --force`, and `rm -f -r` an `rm -rf`."""
    if option in words or any(word.startswith(f"{option}=") for word in words):
        return True
    letters = "".join(filter(SHORT_OPTIONS.fullmatch, words))
    return bool(SHORT_OPTIONS.fullmatch(option)) and set(option) <= set(letters)


def _operands(program: str, words: Words) -> list[str]:
    operands = [_plain(word) for word in split_arguments(program, words[1:]).operands]
    if program == "cargo":
        return [word for word in operands if not word.startswith("+")]
    if program in RUN_IS_OPTIONAL and operands[1:] and operands[0] in ("run", "run-script"):
        return operands[1:]
    if program in RUN_IS_OPTIONAL and operands:
        operands[0] = ALIASES.get(operands[0], operands[0])
    return operands


def _has_operands(words: Words, wanted: list[str]) -> bool:
    """For a program whose options we do not know: a word after an option may be its value."""
    found = 0
    for before, word in pairwise(words):
        if found == len(wanted) or is_option(word):
            continue
        if _plain(word) == wanted[found]:
            found += 1
        elif not is_option(before) or "=" in before:
            return False
    return found == len(wanted)


def _plain(word: str) -> str:
    return word.removeprefix("./").removesuffix("/") or word
