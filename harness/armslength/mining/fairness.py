"""Whether a change's tests ask for a name or a message that nobody could guess."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from armslength.languages.language import Language
from armslength.mining.history import Change

STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n])*)\1""")
COMMENT = re.compile(r"(?s)\"\"\".*?\"\"\"|/\*.*?\*/|(?:^|(?<=\s))(?:#|//)[^\n]*")
NAME = re.compile(r"\b[A-Za-z_]\w*")
WORD = re.compile(r"[A-Za-z]+")
ASSIGNED_NAME = re.compile(r"(?m)^\s*(?:(?:const|let|var) +)?(\w+) = |\bas (\w+)")
# As an attribute, an argument, a key or a call.
PASSED_NAME = re.compile(r"""[.("'\[] ?(\w+)|(\w+)[=:(]""")
WORDS_IN_A_PHRASE = 3


@dataclass(frozen=True)
class Unguessable:
    """What a change's source and tests agree on, and neither the prompt nor the project has."""

    names: list[str]
    messages: list[str]


def find_unguessable(
    change: Change,
    language: Language,
    sources: Sequence[str],
    tests: Sequence[str],
    old_code: str,
    prompt: str,
) -> Unguessable:
    """`old_code` is the text of all the project's code before the change, with its tests."""
    new_source = _added_code(change, sources)
    new_tests = _added_code(change, tests)

    names = _names(new_source) & _names(new_tests)
    names -= _local_variables(new_tests)
    names -= set(NAME.findall(old_code))
    versions = [change.texts(path) for path in sources if language.is_code(path)]
    before = [old for old, _ in versions]
    after = [new for _, new in versions]
    names |= language.new_names(before, after, new_tests)
    names -= set(NAME.findall(prompt))

    source_strings = _words(" ".join(string for _, string in STRING.findall(new_source)))
    known_words = _words(old_code) + _words(prompt)
    messages = set()
    for phrase in _phrases(new_tests):
        if phrase in source_strings and phrase not in known_words:
            messages.add(phrase.strip())
    return Unguessable(sorted(names), sorted(messages))


def _added_code(change: Change, paths: Sequence[str]) -> str:
    """The lines that the change adds to these files, without comments."""
    added = []
    for path in paths:
        old, new = change.texts(path)
        old_lines = {line.strip() for line in COMMENT.sub("", old).splitlines()}
        for line in COMMENT.sub("", new).splitlines():
            if line.strip() not in old_lines:
                added.append(line)
    return "\n".join(added)


def _names(code: str) -> set[str]:
    """With keys and options in strings, but without the words of a sentence."""

    def unless_sentence(string: re.Match[str]) -> str:
        return "" if " " in string[0] else string[0]

    return set(NAME.findall(STRING.sub(unless_sentence, code)))


def _local_variables(code: str) -> set[str]:
    """Names that the tests chose for themselves, which the source may share by chance."""
    assigned = {"".join(groups) for groups in ASSIGNED_NAME.findall(code)}
    passed = {"".join(groups) for groups in PASSED_NAME.findall(code)}
    return assigned - passed


def _words(text: str) -> str:
    """Only its words, with a space on both sides of each."""
    return f" {' '.join(WORD.findall(text))} "


def _phrases(code: str) -> Iterator[str]:
    """Each run of three words in the code's strings, and each string of two words."""
    for _, string in STRING.findall(code):
        if " " not in string:
            continue
        without_escapes = re.sub(r"\\[A-Za-z]", " ", string)
        words = WORD.findall(without_escapes)
        if len(words) == 2:
            yield _words(without_escapes)
        for start in range(len(words) - WORDS_IN_A_PHRASE + 1):
            yield f" {' '.join(words[start : start + WORDS_IN_A_PHRASE])} "
