"""The names and texts on which a commit's fix and its tests agree, and that nobody could guess."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from armslength.languages.names import Definition
from armslength.mining.prompts.code_change import WORD, CodeChange, FileVersions

KEY = re.compile(r"(?<![\w-])-{0,2}[A-Za-z_][\w-]{2,}\w")
DOTTED_KEY = re.compile(r"\w+([.:/]\w[\w-]*)+")
REGULAR_EXPRESSION = re.compile(r"\\[dsw][+*]")
QUOTED_KEY = re.compile(r'"([\w-]+)[",]')  # as in a field's tag
WRITES_A_LOG = re.compile(r"(?i)\b(s?log|logger|logging)(\.|::)(debug|info|warn|error)")
READS_A_LOG = re.compile(r"(?i)log|std(err|out)")
ESCAPE = re.compile(r"\\[A-Za-z]")
PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#\d.]*[A-Za-z]")
EXPRESSION_IN_A_STRING = re.compile(r"(?<=\{)\w+[.(\[][^{}!:]*(?=[}!:])")  # a piece of the fix
MIN_KEY_LENGTH = 4
WORDS_IN_A_PHRASE = 3
WORDS_IN_A_PASSAGE = 6
MAX_MESSAGE_LENGTH = 160
# Gives those of the texts that the project's code had before the commit.
FindOld = Callable[[Collection[str]], set[str]]


@dataclass(frozen=True)
class NeededDefinition:
    """One that the fix adds or changes, and that the tests use."""

    path: str
    definition: Definition
    is_new: bool  # or else its parameters have changed
    new_words: frozenset[str]  # its name, or those of its new parameters


@dataclass(frozen=True)
class Needs:
    """What a prompt has to state."""

    definitions: list[NeededDefinition]
    keys: list[str]  # options, variables and the like, which no declaration shows
    messages: list[str]
    unstated: list[str]  # passages of a snapshot that are too long to dictate

    @property
    def names(self) -> set[str]:
        return {word for needed in self.definitions for word in needed.new_words}

    @property
    def private(self) -> list[NeededDefinition]:
        return [each for each in self.definitions if each.definition.is_private]

    @property
    def count(self) -> int:
        return len(self.definitions) + len(self.keys) + len(self.messages)


def find_needs(code: CodeChange, find_old: FindOld) -> Needs:
    changed = list(_changed_definitions(code))
    keys = _shared_keys(code, changed)
    members = {each.definition.name for each in changed if each.definition.owner}
    in_doubt = (members & code.new_tests.members) | keys
    old = (in_doubt & code.words_before) | find_old(in_doubt - code.words_before)

    used = [
        each for each in changed if _is_used(each, code, is_novel=each.definition.name not in old)
    ]
    # A member of a new type is of no use without the type.
    owners = {(each.path, each.definition.owner.partition(".")[0]) for each in used}
    definitions = [e for e in changed if e in used or (e.path, e.definition.name) in owners]
    definitions = _with_their_types(definitions, changed)
    stated = " ".join(each.definition.signature for each in definitions)
    keys -= {*old, *KEY.findall(stated)}
    messages = _shared_messages(code)
    keys = {key for key in keys if not any(key in text for text in (*messages, *keys - {key}))}
    return Needs(definitions, sorted(keys), messages, _unstated(code, messages))


def _with_their_types(
    needed: list[NeededDefinition], changed: list[NeededDefinition]
) -> list[NeededDefinition]:
    """A signature says little while a new type in it is unknown."""
    mentioned = set(WORD.findall(" ".join(each.definition.signature for each in needed)))
    types = [each for each in changed if each.is_new and each.definition.name[:1].isupper()]
    types = [e for e in types if e.definition.name in mentioned and not e.definition.owner]
    more = [each for each in changed if each in needed or each in types]
    return _with_their_types(more, changed) if len(more) > len(needed) else needed


def _changed_definitions(code: CodeChange) -> Iterator[NeededDefinition]:
    before: dict[tuple[str, str, str], list[Definition]] = {}
    for file in code.sources:
        for definition in file.old_definitions:
            before.setdefault(_identity(file, definition), []).append(definition)
    seen = set()
    for file in code.sources:
        for definition in file.reader.definitions(file.path, file.new):
            identity = _identity(file, definition)
            if identity in before:
                words = _new_parameters(file, definition, before[identity], code)
            else:
                words = {definition.name}
            if words and identity not in seen:
                seen.add(identity)
                yield NeededDefinition(
                    file.path, definition, identity not in before, frozenset(words)
                )


def _identity(file: FileVersions, definition: Definition) -> tuple[str, str, str]:
    return file.reader.scope_of(file.path), definition.owner, definition.name


def _new_parameters(
    file: FileVersions, now: Definition, earlier: list[Definition], code: CodeChange
) -> set[str]:
    """The words to state if the tests call a function as they could not before."""
    if any(each.parameters == now.parameters for each in earlier):
        return set()
    if file.reader.checks_types:
        return {now.name}
    old_words = set(WORD.findall(" ".join(each.signature for each in earlier)))
    added = set(WORD.findall(" ".join(now.parameters))) - old_words
    arguments = code.new_tests.most_arguments.get(_called_as(now), 0)
    if arguments > max(len(each.parameters) for each in earlier):
        return added
    return added & code.new_tests.members


def _called_as(definition: Definition) -> str:
    return definition.owner if definition.is_constructor else definition.name


def _is_used(needed: NeededDefinition, code: CodeChange, is_novel: bool) -> bool:
    definition = needed.definition
    tests = code.new_tests
    if definition.name not in needed.new_words or definition.is_constructor:
        return _called_as(definition) in tests.most_arguments
    if not definition.owner:
        return definition.name in tests.names
    if definition.name not in tests.members:
        return False
    # Another type may have a member of this name. Tests may name this one only as `NewServer`.
    owner = definition.owner.partition(".")[0]
    return is_novel or any(word.endswith(owner) for word in code.words_of_tests)


def _shared_keys(code: CodeChange, changed: list[NeededDefinition]) -> set[str]:
    """As the tests spell them: the field `dry_run` may be the option `--dry-run`."""
    fix = code.fix
    tests = code.new_tests
    made_up = set(fix.keys)
    for string in fix.strings:
        made_up.update(QUOTED_KEY.findall(string) if " " in string else KEY.findall(string))
        made_up.update(key for key in KEY.findall(string) if key.startswith("--"))
    fields = {each.definition.name for each in changed if each.definition.owner}
    spellings = set(map(_plain, fields))

    in_text = KEY.findall(ESCAPE.sub(" ", "\n".join([*tests.strings, *code.new_data])))
    shared = {key for key in in_text if key in made_up or _plain(key) in spellings}
    shared |= made_up & (tests.members | tests.keys)
    shared |= fix.members & tests.keys
    shared.update(filter(DOTTED_KEY.fullmatch, set(fix.strings) & set(tests.strings)))
    old_text = "\n".join(file.old for file in (*code.sources, *code.tests))
    return {key for key in shared if len(key) >= MIN_KEY_LENGTH and key not in old_text}


def _plain(key: str) -> str:
    return re.sub(r"[-_]", "", key).lower()


def _shared_messages(code: CodeChange) -> list[str]:
    """The fix's new strings of which the tests have a part."""
    old_source = "\n".join(file.old for file in code.sources)
    strings = [text for text in code.new_strings if " " in text]
    if not strings:
        return []
    old = _spaced(old_source)
    replaced = _spaced(" ".join(code.replaced.strings))
    expected = [_words(text) for text in dict.fromkeys([*code.new_tests.strings, *code.new_data])]
    phrases = {phrase for words in expected for phrase in _phrases(words, WORDS_IN_A_PHRASE)}
    sought = {_spaced(string) for string in code.sought_strings if len(string) >= MIN_KEY_LENGTH}
    sought = {text for text in sought if text.strip() and text not in replaced}
    # A word that many of the strings have picks out none of them.
    sought = {text for text in sought if sum(text in _spaced(each) for each in strings) <= 2}
    unread_logs = ""
    if not any(map(READS_A_LOG.search, code.new_tests.lines)):
        unread_logs = "\n".join(filter(WRITES_A_LOG.search, code.fix.lines))
    messages = []
    for string in strings:
        if string in old_source or REGULAR_EXPRESSION.search(string):
            continue
        if string in unread_logs:
            continue
        own = _spaced(PLACEHOLDER.sub(" _ ", string))
        has_phrase = any(phrase in own and phrase not in old for phrase in phrases)
        if has_phrase or any(text in own for text in sought):
            messages.append(_as_stated(string, expected))
    return [text for text in messages if not any(text in other for other in set(messages) - {text})]


def _unstated(code: CodeChange, messages: list[str]) -> list[str]:
    """A snapshot may hold all of a long text or a comment, as one of `--help` does."""
    if not code.new_data:
        return []
    added = [line for file in code.sources for line in file.added_lines]
    in_source = set(_phrases(_words(" ".join(added)), WORDS_IN_A_PASSAGE))
    known = _spaced(" ".join([*messages, *(file.old for file in code.sources)]))
    in_data = _phrases(_words(" ".join(code.new_data)), WORDS_IN_A_PASSAGE)
    return [phrase.strip() for phrase in in_data if phrase in in_source and phrase not in known]


def _as_stated(string: str, expected: list[list[str]]) -> str:
    """Of a long text, only the longest passage that a test has."""
    if len(string) <= MAX_MESSAGE_LENGTH:
        return EXPRESSION_IN_A_STRING.sub("...", " ".join(string.split("\n")))
    text = ESCAPE.sub("  ", string)
    places = list(WORD.finditer(text))
    own = [place[0] for place in places]
    matches = [SequenceMatcher(None, own, words, False).find_longest_match() for words in expected]
    longest = max(matches, key=lambda match: match.size)
    passage = text[places[longest.a].start() : places[longest.a + longest.size - 1].end()]
    return " ".join(passage.split())


def _words(text: str) -> list[str]:
    return WORD.findall(ESCAPE.sub(" ", text))


def _spaced(text: str) -> str:
    """Only its words, with a space on both sides of each."""
    return f" {' '.join(_words(text))} "


def _phrases(words: list[str], usual_length: int) -> Iterator[str]:
    """Each run of so many words, or the whole if it is shorter and has two."""
    length = max(2, min(len(words), usual_length))
    for start in range(len(words) - length + 1):
        yield f" {' '.join(words[start : start + length])} "
