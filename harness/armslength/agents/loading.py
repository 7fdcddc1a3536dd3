"""How each pinned agent lists a skill or subagent, and why it may not."""

import re
from codecs import BOM_UTF8

from armslength.agents.front_matter import Document

MAX_CODEX_NAME = 64
# The pinned claude lets a layer's skill replace a built-in one of its name, except for these.
KEPT_BY_CLAUDE = ("claude-api", "workflow-authoring")
NAME_IS_TAKEN = "claude keeps its built-in skill of that name in place of this one. Rename it"
START_WITH_FRONT_MATTER = "Start the file with four lines: ---, name: ..., description: ... and ---"


def is_conditional(document: Document) -> bool:
    """Whether claude holds it back until the agent works on certain paths."""
    paths = document.fields.get("paths") or []
    patterns = paths if isinstance(paths, list) else str(paths).split(",")
    return any(str(pattern).strip() != "**" for pattern in patterns)


def listed_description(document: Document, agent: str, is_skill: bool) -> str:
    """What its author meant the model to choose it by, even if the agent cannot read that."""
    description = document.text("description") or _unread_description(document)
    occasion = document.text("when_to_use")
    if description and occasion and is_skill and agent == "claude":
        return f"{description} - {occasion}"
    return description


def _unread_description(document: Document) -> str:
    if document.fields and not isinstance(document.fields.get("description"), list | dict):
        return ""
    written = document.header
    if not written and document.body.lstrip().startswith("---"):
        written = document.body
    lines = re.search(r"(?m)^description:[ \t]*[>|]?[+-]?(.*(?:\n[ \t]+.*)*)", written)
    return lines[1].strip() if lines else ""


def folder_flaw(name: str) -> str:
    """Why claude does not load a skill from a folder of this name. Empty if it does."""
    if name in KEPT_BY_CLAUDE:
        return NAME_IS_TAKEN
    if name == "synced" or re.search("[<>]", name):
        return "claude skips a folder of that name. Rename it"
    return ""


def loading_flaw(document: Document, content: bytes, kind: str, agent: str) -> str:
    """Why this agent drops it or loses its description, and the remedy. Empty if all is well."""
    if document.error:
        return document.error
    if agent == "codex" and content.startswith(BOM_UTF8):
        return "it starts with a BOM. Save it as UTF-8 without one"
    if not document.header and _unread_description(document):
        fault = "is never closed" if document.body.startswith("---") else "is not on line 1"
        return f"its front matter {fault}. {START_WITH_FRONT_MATTER}"
    if not document.text("description"):
        if _unread_description(document):
            return "YAML takes its 'description' for a list or a table. Put it in quotes"
        if (agent, kind) != ("claude", "skill"):  # claude lists a skill by its first line
            return "it has no 'description'. Give it front matter with a name and a description"
    if agent == "claude" and kind == "subagent" and not document.text("name"):
        return "it has no 'name'. Add one to its front matter"
    if agent == "claude" and "---" in document.text("description"):
        return "claude ends the front matter at the --- in its description. Take that out"
    if agent == "codex" and len(document.text("name")) > MAX_CODEX_NAME:
        return f"its name has over {MAX_CODEX_NAME} characters. Shorten it"
    return ""
