"""One part of a layer."""

from dataclasses import dataclass, field
from typing import Literal

from armslength.agents.claude_plugins.plugin import Plugin
from armslength.agents.front_matter import Document
from armslength.agents.places import FileKind

PartKind = FileKind | Literal["prompt", "hook", "mcp", "lsp", "program", "plugin", "file"]
# The kinds of agent that look in a place. None stands for all of them.
Readers = frozenset[str] | None

DEFINITIONS = ("skill", "subagent", "command")
FIRST_HOOKS = ("SessionStart", "UserPromptSubmit")
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class Part:
    """One thing in a layer that an agent loads, or should."""

    kind: PartKind
    name: str
    text: str = ""  # what is sent with each request, or for a file when it is read
    body: str = ""  # what is sent when a skill or subagent is used
    labels: tuple[str, ...] = ()  # what the agent calls it
    on_demand: bool = False
    readers: Readers = None
    flaw: str = ""  # why it may not load, and the remedy
    document: Document = field(default=Document(""), compare=False)  # of a skill or subagent
    setting: object = field(default=None, compare=False)  # of a hook or a server
    plugin: Plugin | None = field(default=None, compare=False)  # that it is, or belongs to
    file: str = ""  # that defines it in the layer, if that is not its name

    @property
    def path(self) -> str:
        return self.file or self.name

    def is_read_by(self, agent: str) -> bool:
        return self.readers is None or agent in self.readers

    def is_twin_of(self, other: "Part") -> bool:
        """Whether the two are one thing, written for different agents."""
        return self.kind == other.kind and self.labels[:1] == other.labels[:1]


def is_sure_to_fire(event: str, groups: object) -> bool:
    """Whether a hook runs in every trial, whatever the agent does."""
    if event not in FIRST_HOOKS:
        return False
    if not isinstance(groups, list):
        return True  # it is malformed, and should be reported
    for group in groups:
        if event != "SessionStart" or not isinstance(group, dict):
            return True
        occasions = str(group.get("matcher") or "*").split("|")
        if "*" in occasions or "startup" in occasions:
            return True
    return False
