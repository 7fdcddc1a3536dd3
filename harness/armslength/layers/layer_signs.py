"""The signs by which an agent's work would tell a reader that it had a layer."""

import re
from collections.abc import Iterable, Iterator, Sequence

from armslength.agents import all_places
from armslength.agents.places import SKILL_FILE, any_text
from armslength.layers.masking import A_SKILL, Mask
from armslength.layers.part import DEFINITIONS, Part

QUOTED_WORDS = 6  # fewer in a row can match by chance
ORDINARY_FILE = "README.md"
WORD = re.compile(r"[^\W_]+")
CODE_SPAN = re.compile(r"`[^`\n]*`")
AFTER_SENTENCE = re.compile(r"(?<=[.!?] )|(?<=\n)")
BEFORE_CLAUSE = re.compile(
    r"(?=[,;(]| (?:as|per|since|because|following|according to|in line with|which) )|(?<=\))"
)
ALLUSION = re.compile(
    rf"{A_SKILL}|\b(?:instruct(?:ions?|ed)|guidelines?|guidance|house rules?|system[- ]reminder"
    r"|(?:project|repo|repository)(?:'s)? (?:rules?|conventions?|policy)"
    r"|(?:stop|(?:pre|post)tooluse\S*) hook)\b",
    re.IGNORECASE,
)


class LayerSigns:
    """Finds the names and the words of a study's layers. It treats all arms alike."""

    def __init__(self, parts: Sequence[Part], paths: Iterable[str], prompt: str) -> None:
        """`paths` are the files that only a layer brings. What `prompt` has is no sign."""
        places = all_places()
        names = any_text([*paths, *places.in_project, SKILL_FILE])
        self._path = re.compile(rf"(?<![\w.-]){names}(?![\w-])(?:/[\w./-]*)?", re.IGNORECASE)
        labels = {label for part in parts if part.kind in DEFINITIONS for label in part.labels}
        plugins = {part.plugin.prefix for part in parts if part.plugin}
        labels |= {label.rpartition(":")[2] for label in labels}  # without a plugin's name
        tools = [f"mcp__plugin_{plugin}_" for plugin in plugins]
        self._label = re.compile(rf"(?<![\w-]){any_text(labels)}(?![\w-])|{any_text(tools)}")
        self._mask = Mask(sorted(filter(None, labels)), prompt, plugins)
        self._phrases: set[tuple[str, ...]] = set()
        for part in parts:
            self._phrases.update(_phrases(f"{part.text}\n{part.body}"))
        self._phrases.difference_update(_phrases(prompt))

    def names_file(self, text: str) -> bool:
        return bool(self._path.search(text))

    def names_definition(self, text: str) -> bool:
        """A skill, a subagent or a command."""
        return bool(self._label.search(text))

    def renamed(self, code: str) -> str:
        """With ordinary names for the layer's. Code may follow a layer's words honestly."""
        return self._mask.text(self._path.sub(ORDINARY_FILE, code))

    def cleaned_output(self, output: str) -> str:
        """Without the lines that name or quote a layer."""
        lines = output.splitlines()
        return "\n".join(line for line in lines if not (self._alludes(line) or self._quotes(line)))

    def cleaned_prose(self, prose: str) -> str:
        """Without the sentences that quote a layer, and the clauses that speak of one."""
        kept = []
        for sentence in AFTER_SENTENCE.split(prose):
            if self._quotes(CODE_SPAN.sub("", sentence)):  # it may report a command that it ran
                continue
            if self._alludes(sentence):
                sentence = self._without_allusions(sentence)
            kept.append(sentence)
        return "".join(kept).strip()

    def _without_allusions(self, sentence: str) -> str:
        words = sentence.rstrip(".!? \n")
        clauses = [clause for clause in BEFORE_CLAUSE.split(words) if not self._alludes(clause)]
        rest = "".join(clauses).strip(",; ")
        return rest and rest + sentence.removeprefix(words)

    def _alludes(self, text: str) -> bool:
        return bool(ALLUSION.search(text)) or self.renamed(text) != text

    def _quotes(self, text: str) -> bool:
        return not self._phrases.isdisjoint(_phrases(text))


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    words = WORD.findall(text.lower())
    for end in range(QUOTED_WORDS, len(words) + 1):
        yield tuple(words[end - QUOTED_WORDS : end])
