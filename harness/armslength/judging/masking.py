"""Hiding the words by which an output would name its side, and noticing those that must stay."""

import re
import unicodedata
from collections.abc import Iterable

from armslength.judging.documents import plain_text

# Ordinary words, since a mark such as "[masked]" on one side would tell as much as the name.
FOLDER, PHRASE, NAME = "resources", "guidelines", ("local", "tools")
SKILLS_FOLDER = r"\.(?:claude|agents|codex)/skills"
HINTS = (r"\b(?:the|this|your|that) skill\b", r"\b(?:skill|agents|claude)\.md", SKILLS_FOLDER)
QUOTE = r"[`'\"*]*"
BETWEEN_WORDS = r"[\s*_\u2010-\u2015-]*"


class Mask:
    """It treats both sides alike, so a word that either could use honestly must be left alone."""

    def __init__(self, skills: Iterable[str], task: str) -> None:
        """`task` is the text that both sides were given: the prompt, and the input files."""
        self._task = task.lower()
        folders, phrases, names, hints = [], [], [], list(HINTS)
        for skill in sorted(skills, key=len, reverse=True):
            words = [re.escape(word) for word in re.split(r"[-_ ]+", skill.lower())]
            spaced = "[-_ ]".join(words)
            folders.append(rf"{SKILLS_FOLDER}/{re.escape(skill)}(?![\w-])")
            phrases.append(rf"(?:(?<![\w`'\"*]){QUOTE}|\b){spaced}{QUOTE} skill\b")
            phrases.append(rf"\bskill:? {QUOTE}{spaced}\b{QUOTE}")
            any_spelling = rf"(?<![a-z0-9]){BETWEEN_WORDS.join(words)}(?![a-z0-9])"
            hints.append(any_spelling)
            if len(words) > 1 and not re.search(any_spelling, self._task):
                camel_case = "".join(word.capitalize() for word in words[1:])
                names.append(rf"(?<![a-z0-9]){'[-_]'.join(words)}(?![a-z0-9])")
                names.append(rf"(?<![a-z0-9]){words[0]}(?-i:{camel_case}(?![a-z0-9]))")
        groups = {"folder": folders, "phrase": phrases, "name": names}
        shapes = [f"(?P<{kind}>{'|'.join(found)})" for kind, found in groups.items() if found]
        self._pattern = re.compile("|".join(shapes) or "(?!)", re.IGNORECASE)
        self._hints = [re.compile(hint) for hint in hints if not re.search(hint, self._task)]

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def content(self, content: bytes) -> bytes:
        """Only text is changed."""
        text = plain_text(content)
        return content if text is None else self.text(text).encode()

    def hints_in(self, text: str) -> set[str]:
        """Which signs of a skill the text has, of those that honest work can have too.

        Such as "Release Notes" for the skill release-notes: a mask would spoil the work.
        """
        plain = unicodedata.normalize("NFKC", text).lower()
        return {hint.pattern for hint in self._hints if hint.search(plain)}

    def _replacement(self, match: re.Match[str]) -> str:
        found = match[0]
        if found.lower() in self._task:
            return found
        if match.lastgroup == "folder":
            return FOLDER
        if match.lastgroup == "phrase":
            return PHRASE
        return _spelled_like(found)


def _spelled_like(name: str) -> str:
    """The name may be a variable, a class or a tag, and the code has to go on working."""
    first, second = NAME
    if name[0].isupper():
        first = first.capitalize()
    separator = re.search(r"[-_]", name)
    if not separator:
        return first + second.capitalize()
    spelled = first + separator[0] + second
    return spelled.upper() if name.isupper() else spelled
