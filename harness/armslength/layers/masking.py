"""Hiding the words by which an output would name its side, and noticing those that must stay."""

import re
import unicodedata
from collections.abc import Iterable

from armslength.agents import all_places
from armslength.agents.claude_plugins.installation import PLUGINS
from armslength.agents.places import SKILL_FILE, any_text
from armslength.text_search import plain_text

# Ordinary words, since a mark such as "[masked]" on one side would tell as much as the name.
FOLDER = "resources"
PHRASE = "guidelines"
NAME = ("local", "tools")
A_SKILL = r"\b(?:the|this|your|that) skill\b"
MATCHES_NOTHING = "(?!)"
QUOTE = r"[`'\"*]*"
BETWEEN_WORDS = r"[\s*_\u2010-\u2015-]*"


class Mask:
    """Replaces the names of skills and plugins in an output by ordinary words.

    It treats both sides alike, so a word that either could use honestly must be left alone.
    """

    def __init__(self, skills: Iterable[str], task: str, plugins: Iterable[str] = ()) -> None:
        """`task` is the text that both sides were given: the prompt, and the input files."""
        self._task = task.lower()
        patterns: dict[str, list[str]] = {"folder": [], "prefix": [], "phrase": [], "name": []}
        places = all_places()
        skills_folder = any_text(places.skill_folders)
        layer_file = any_text(name.lower() for name in (SKILL_FILE, *places.instruction_names))
        hints = [A_SKILL, rf"\b{layer_file}", skills_folder]
        plugins = set(plugins)
        for plugin in sorted(plugins, key=len, reverse=True):
            name = re.escape(plugin)
            patterns["folder"].append(
                rf"{re.escape(PLUGINS)}/(?:cache/[\w.-]+/{name}/[\w.-]+|data/[\w-]+)"
            )
            patterns["prefix"].append(rf"(?<![\w-])(?:plugin:)?{name}:(?=[a-z])|plugin_{name}_")
            if not re.search(rf"(?<![\w-]){name.lower()}(?![\w-])", self._task):
                patterns["folder"].append(rf"(?<=/){name}(?=/)")
        for skill in sorted({*skills, *plugins}, key=lambda name: (-len(name), name)):
            words = [re.escape(word) for word in re.split(r"[-_ ]+", skill.lower())]
            any_spelling = rf"(?<![a-z0-9]){BETWEEN_WORDS.join(words)}(?![a-z0-9])"
            hints.append(any_spelling)
            patterns["folder"].append(rf"{skills_folder}/{re.escape(skill)}(?![\w-])")
            patterns["phrase"] += _phrase_patterns(
                words, "skills?|plugin" if skill in plugins else "skill"
            )
            if len(words) > 1 and not re.search(any_spelling, self._task):
                patterns["name"] += _identifier_patterns(words)
        groups = []
        for kind, alternatives in patterns.items():
            if alternatives:
                groups.append(f"(?P<{kind}>{'|'.join(alternatives)})")
        self._pattern = re.compile("|".join(groups) or MATCHES_NOTHING, re.IGNORECASE)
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
        if match.lastgroup == "prefix":
            return ""
        if match.lastgroup == "phrase":
            return PHRASE
        return _spelled_like(found)


def _phrase_patterns(words: list[str], kind: str) -> list[str]:
    """Such as "brand kit skill" and "skill: `brand-kit`"."""
    name = "[-_ ]".join(words)
    return [
        rf"(?:(?<![\w`'\"*]){QUOTE}|\b){name}{QUOTE} (?:{kind})\b",
        rf"\b(?:{kind}):? {QUOTE}{name}\b{QUOTE}",
    ]


def _identifier_patterns(words: list[str]) -> list[str]:
    """Such as brand-kit, BRAND_KIT and brandKit."""
    camel_case = "".join(word.capitalize() for word in words[1:])
    return [
        rf"(?<![a-z0-9]){'[-_]'.join(words)}(?![a-z0-9])",
        rf"(?<![a-z0-9]){words[0]}(?-i:{camel_case}(?![a-z0-9]))",
    ]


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
