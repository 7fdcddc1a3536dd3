"""Finding a skill or subagent in requests: its entry in the agent's list, and its use."""

import html
import os.path
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from armslength.agents import AGENTS, readers_for
from armslength.agents.places import any_pattern, any_text
from armslength.gateway.conversation import Action, Conversation
from armslength.layers.part import Part
from armslength.text_search import MIN_EVIDENCE, Haystack, lines_of, squeeze

# An agent may fill these in when it opens a skill: arguments, variables and the output of commands.
PLACEHOLDER = re.compile(r"```!.*?```|!`[^`]*`|\\?\$(?:\{[^}\n]*\}|\w+(?:\[\d+\])?)", re.DOTALL)
OPENING_LINES = 6
MIN_MATCH = 8  # fewer letters than this can match by chance


def letters(text: str) -> str:
    """The text without what agents change: spaces, quotes, escapes and other punctuation."""
    plain = unicodedata.normalize("NFKC", html.unescape(text))
    return re.sub(r"\\+n|\W", "", plain)


@dataclass(frozen=True)
class ListEntry:
    """What an agent's list has for one skill or subagent."""

    text: str
    share: float  # of the description, from its start: 0 to 1


class Listings:
    """The lists of skills and subagents in one trial's requests."""

    def __init__(
        self,
        agent: str,
        conversation: Conversation,
        parts: Sequence[Part],
        from_hooks: Sequence[str],
    ) -> None:
        """A hook may paste a skill's text into each request, which is no use of the skill."""
        self._from_hooks = from_hooks
        self._agent = AGENTS[agent]
        self._readers = readers_for(agent)
        self._conversation = conversation
        self._parts = parts
        self._given = Haystack(conversation.given)
        self._fetched = Haystack(conversation.fetched)

    def entry(self, part: Part) -> ListEntry | None:
        """None if the part is not listed."""
        wanted = letters(part.text)
        entries = list(self._entries(part, wanted))
        # An unknown agent may lay out its list in any way.
        if not self._agent.is_known and wanted and wanted in self._given_letters:
            entries.append(ListEntry(f"{part.labels[0]}: {part.text}", 1.0))
        return max(entries, key=lambda entry: entry.share, default=None)

    @cached_property
    def _given_letters(self) -> str:
        return "\0".join(map(letters, self._conversation.given))

    def _entries(self, part: Part, wanted: str) -> Iterator[ListEntry]:
        names = any_text(part.labels)
        starts = [reader.entry_start(names) for reader in self._readers]
        start = re.compile(any_pattern(starts), re.MULTILINE)
        for text in self._conversation.given:
            if not any(name in text for name in part.labels):
                continue
            for found in start.finditer(text):
                entry = _read_entry(found[0], text[found.end() :], wanted)
                if self._is_for(part, entry):
                    yield entry

    def _is_for(self, part: Part, entry: ListEntry) -> bool:
        """A line of the instructions or a built-in skill may start with the same name."""
        for reader in self._readers:
            verdict = reader.is_entry_for(part.labels[0], entry.text, entry.share > 0, self._given)
            if verdict is not None:
                return verdict
        if entry.share == 1:
            return True
        if part.labels[0] in self._agent.reader.kept_built_in:
            return False
        return squeeze(entry.text) not in self._instruction_lines

    @cached_property
    def _instruction_lines(self) -> set[str]:
        texts = [part.text for part in self._parts if part.kind in ("instructions", "prompt")]
        return set(lines_of("\n".join(texts)))

    def was_used(self, part: Part) -> bool:
        """Whether its body reached the model."""
        if part.kind == "skill" and self._has_skill_marker(part):
            return True
        opening = self._opening(part)
        if not opening:
            return self._has_whole_body(part)
        seen = 0
        for line in opening:
            # That the model read a subagent's file does not show that the subagent ran.
            if line in self._given or (part.kind == "skill" and line in self._fetched):
                seen += 1
        return seen * 2 >= len(opening)

    def _has_skill_marker(self, part: Part) -> bool:
        folder = posixpath.dirname(part.path).removeprefix("~/")
        for reader in self._readers:
            if any(reader.has_opened_skill(folder, text) for text in self._conversation.given):
                return True
        return False

    def _opening(self, part: Part) -> list[str]:
        """The first lines of its body that are sent unchanged, and that no other text has."""
        # An agent may list a skill by its first line if it has no description to show.
        listed_as = ""
        if part.flaw or not part.text:
            listed_as = "".join(lines_of(part.body)[:1])
        own = []
        for line in _fixed_lines(part.body):
            if len(line) < MIN_EVIDENCE or line in listed_as:
                continue
            if self._owners[line] <= 1 and line not in self._always_sent:
                own.append(line)
            if len(own) == OPENING_LINES:
                break
        return own

    @cached_property
    def _owners(self) -> Counter[str]:
        """For each line, how many skills or subagents have it. Twins count once."""
        owned = set()
        for part in self._parts:
            for line in _fixed_lines(part.body):
                owned.add((part.labels[0], line))
        return Counter(line for _, line in owned)

    @cached_property
    def _always_sent(self) -> Haystack:
        texts = [part.text for part in self._parts if part.kind != "file"]
        return Haystack([*texts, *self._from_hooks])

    def _has_whole_body(self, part: Part) -> bool:
        """For a body with no line of its own that is long enough to tell it by."""
        if not part.body.strip():
            return False
        if part.kind == "skill":
            for action in self._conversation.actions:
                is_about_it = part.labels[0] in action.text
                if is_about_it and Haystack([action.output or ""]).share_of(part.body) == 1:
                    return True
        is_inlined = part.kind == "subagent" or not self._agent.is_known
        if not is_inlined or part.body in self._always_sent:
            return False
        if len(squeeze(part.body)) >= MIN_EVIDENCE:
            return part.body in self._given
        return set(lines_of(part.body)) <= set(lines_of("\n".join(self._conversation.given)))

    def failed_call(self, part: Part) -> Action | None:
        """A call of the agent's tool for opening skills that did not open this one."""
        for action in self._conversation.actions:
            if not action.failed:
                continue
            if any(reader.skill_called(action) in part.labels for reader in self._readers):
                return action
        return None


def _fixed_lines(body: str) -> list[str]:
    return lines_of(PLACEHOLDER.sub("\n", body))


def _read_entry(head: str, rest: str, wanted: str) -> ListEntry:
    """An entry goes on for as many lines as follow the description."""
    lines = rest.split("\n")
    kept = []
    matched = 0
    for line in lines:
        own = letters(line)
        common = len(os.path.commonprefix([own, wanted[matched:]]))
        if common < min(MIN_MATCH, len(own), len(wanted) - matched):
            break
        kept.append(line)
        matched += common
        if common < len(own) or matched == len(wanted):
            break
    text = head + "\n".join(kept or lines[:1])
    return ListEntry(text, matched / len(wanted) if wanted else 1.0)
