"""How an agent loads a layer, how that shows in its requests, and what it cannot load."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from armslength.agents.at_imports import COMMENT
from armslength.agents.front_matter import Document, Repair, body_of, read_document
from armslength.agents.settings_files import Settings, read_text
from armslength.gateway.conversation import Action
from armslength.text_search import Haystack
from armslength.trees import Entry, Tree

INSTALL_IT = "Correct it, or install what it needs with --setup or 'setup'"
MORE_THAN_THE_LAYER = "so the arms differ in more than their instructions"
START_WITH_FRONT_MATTER = "Start the file with four lines: ---, name: ..., description: ... and ---"
MODEL_FIELDS = ("model", "effort", "model_reasoning_effort", "service_tier")
WRITTEN_DESCRIPTION = re.compile(r"(?m)^description:[ \t]*[>|]?[+-]?(.*(?:\n[ \t]+.*)*)")


@dataclass(frozen=True)
class NamedInstructions:
    """Instructions that a file of settings holds, or points to."""

    path: str
    text: str
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class NamedDefinition:
    """A subagent or command that a file of settings defines."""

    kind: Literal["subagent", "command"]
    name: str
    document: Document


class LayerReader:
    """The defaults suit an agent that follows the open standards for instructions and skills.

    An agent's subclass overrides what it does differently. `kind` is that of a part of a layer:
    "instructions", "skill", "subagent", "command", "hook" or "mcp".
    """

    repairs: tuple[Repair, ...] = ()  # what it tries on front matter that is not valid YAML
    follows_imports = False  # whether @path in its instructions brings in that file
    # An instruction file that it does not read, if the project has one of these others.
    shadowed_by: Mapping[str, Sequence[str]] = {}
    reads_a_linked_file_once = False  # however many links lead to that instruction file
    loads_plugins = False  # whether it loads Claude Code's plugins
    allows_comments = False  # in its settings, if those are JSON
    max_description: int | None = None  # how many characters of a skill's it shows the model
    effect_of_flaw = "drop"  # what it does to a skill that has a flaw, as a verb
    advice_to_authors = "Instructions go in files/AGENTS.md."  # told to a search's author
    # Those of the pinned build, by kind. A test compares them with the build's own requests.
    built_in: Mapping[str, Sequence[str]] = {}
    kept_built_in: Sequence[str] = ()  # skills that a layer's skill of that name cannot replace

    # Reading the layer's files.

    def instruction_text(self, written: str) -> str:
        """The part of an instruction file that is sure to reach the model."""
        return COMMENT.sub("\n", body_of(written))

    def instructions_in(
        self, path: str, settings: Settings, layer: Tree
    ) -> list[NamedInstructions]:
        return []

    def definitions_in(self, path: str, settings: Settings, layer: Tree) -> list[NamedDefinition]:
        return []

    def files_named(self, path: str, settings: Settings, project: Tree) -> list[str]:
        """Those that these settings make it load, which therefore belong to the layer."""
        return []

    def downloads(self, path: str, settings: Settings, layer: Tree) -> list[str]:
        """The packages and addresses that these settings make it fetch as it starts."""
        return []

    def passes_over(self, path: str, layer: Tree) -> bool:
        """Whether it reads another of the layer's files in place of this one."""
        return False

    def read_definition(self, path: str, entry: Entry, repairs: Sequence[Repair]) -> Document:
        """A skill, subagent or command in one of its places."""
        return read_document(read_text(entry), repairs)

    def description(self, kind: str, document: Document) -> str:
        """What its author meant the model to choose it by, even if the agent cannot read that."""
        return document.text("description") or _unread_description(document)

    def cuts_description(self, description: str) -> bool:
        return self.max_description is not None and len(description) > self.max_description

    def holds_back(self, kind: str, path: str, document: Document, layer: Tree) -> bool:
        """Whether it leaves this file out of its requests until something calls for it."""
        return False

    def servers_needed(self, skill: str, layer: Tree) -> list[str]:
        """The MCP servers that a skill declares in a way that only this agent reads."""
        return []

    def pass_variables(self, settings: dict[str, Any], references: Mapping[str, str]) -> None:
        """Changes settings in which ${NAME} has replaced a secret, so that it reads the variable.

        `references` has each variable's name by its ${NAME}.
        """

    # Flaws: why a part does not load whole, with the remedy. Empty if all is well.

    def flaw(self, kind: str, document: Document, content: bytes) -> str:
        """Why it drops a skill or subagent, or loses its description."""
        if document.error:
            return document.error
        is_unread = bool(_unread_description(document))
        if is_unread and not document.header:
            fault = "is never closed" if document.body.startswith("---") else "is not on line 1"
            return f"its front matter {fault}. {START_WITH_FRONT_MATTER}"
        if document.text("description"):
            return ""
        if is_unread:
            return "YAML takes its 'description' for a list or a table. Put it in quotes"
        if self.needs_description(kind):
            return "it has no 'description'. Give it front matter with a name and a description"
        return ""

    def needs_description(self, kind: str) -> bool:
        return True

    def move_remedy(self, kind: str, path: str) -> str:
        """What to do with a file that is in none of its places."""
        return "Move it: docs/agents.md lists the places"

    def folder_flaw(self, name: str) -> str:
        """Why it does not load a skill from a folder of this name."""
        return ""

    def import_flaw(self, path: str, origin: str, hops: int) -> str:
        """Why it does not load a file that is `hops` imports away from the file `origin`."""
        return ""

    # Limitations: what loads, and works differently in a trial. Each follows a file's name.

    def name_clash(self, kind: str, file_name: str, name: str) -> str:
        """What happens to a skill, subagent or command that is named like a built-in one."""
        return ""

    def definition_limitations(self, kind: str, document: Document) -> Iterator[str]:
        return iter(())

    def text_limitations(self, text: str) -> Iterator[str]:
        return iter(())

    def settings_limitations(self, settings: Settings) -> Iterator[str]:
        if settings.get("model"):
            yield f"sets model to {settings['model']}, and --model overrides that in every trial"

    def skill_warnings(self, document: Document) -> Iterator[str]:
        """What someone who tests this one skill should know, beside its flaws."""
        return iter(())

    # Finding the parts in its requests.

    def entry_start(self, names: str) -> str:
        """A regular expression for what precedes a description in its list of skills or subagents.

        `names` is one for the part's names. By default: `- name: ` or `- prefix:folder (name): `.
        """
        return rf"^- (?:[\w.-]+:)*(?:{names})(?: \(.*?\))?(?:: |:?$)"

    def is_entry_for(self, folder: str, entry: str, matches: bool, given: Haystack) -> bool | None:
        """Whether an entry of its list is for the layer's skill, if the entry itself tells.

        `matches` is whether the entry has any of the skill's description.
        """
        return None

    def shown_description(self, entry: str) -> str:
        return entry.partition(": ")[2]

    def has_opened_skill(self, folder: str, text: str) -> bool:
        """Whether the text has what it writes before the body of the skill in this folder."""
        return False

    def skill_called(self, action: Action) -> str | None:
        """The skill's name, if this is a call of its tool for opening skills."""
        return None

    def lacked_language_server(self, action: Action, suffixes: tuple[str, ...]) -> bool:
        """Whether this call was for the server of such files, and its program was not there."""
        return False

    def server_tool(self, server: str) -> str:
        """A regular expression for the name of an MCP server's tool, from one for the server's."""
        return rf"mcp__{server}(?:__[\w-]*|(?![\w-]))"

    def server_instructions(self, server: str, text: str) -> list[str]:
        """What it passes on in this text from an MCP server, beside the server's tools."""
        return []

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        """The likely reason why a part with no known flaw was missing or cut, and what to do."""
        if kind == "hook":
            return "it never ran. Check its syntax, and that no setting turns hooks off"
        if kind == "mcp":
            cause = "its command did not start, or needs a network, and trials are offline"
            return f"{cause}. {INSTALL_IT}"
        if kind == "plugin":
            return "the agent did not load it. `claude plugin validate DIR` finds most causes"
        if kind in ("skill", "command") and is_cut:
            return "its description or the list of skills is too long. Shorten them"
        return "check its syntax and size, and that no setting or argument turns it off"


def model_limitations(document: Document) -> Iterator[str]:
    """For a skill or subagent that chooses its own model or effort."""
    for key in MODEL_FIELDS:
        value = document.fields.get(key)
        if value and value != "inherit":
            yield (
                f"sets {key} to {value} for the requests that use it, {MORE_THAN_THE_LAYER}. "
                f"Remove '{key}' to test its text alone"
            )


def built_in_clash(effect: str, agent: str, kind: str, name: str) -> str:
    return (
        f"{effect} {agent}'s built-in {kind} of the same name, {name}. An arm without it still "
        f"has the built-in one, so the run compares the two {kind}s"
    )


def _unread_description(document: Document) -> str:
    """A description that is there to see, though YAML did not give it as text."""
    if document.fields and not isinstance(document.fields.get("description"), list | dict):
        return ""
    written = document.header
    if not written and document.body.lstrip().startswith("---"):
        written = document.body
    found = WRITTEN_DESCRIPTION.search(written)
    return found[1].strip() if found else ""
