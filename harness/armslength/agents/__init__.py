"""The programs under test, and the one table of them.

To add an agent, write a subclass of `Rehearsable` in a file of its own and list it in `AGENTS`.
"""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import NoReturn, TypeVar

from armslength.agents.agent import Agent
from armslength.agents.claude import Claude
from armslength.agents.codex import Codex
from armslength.agents.command import CommandAgent
from armslength.agents.front_matter import Document, Repair, read_document
from armslength.agents.gemini.gemini_agent import Gemini
from armslength.agents.layer_reader import LayerReader
from armslength.agents.opencode.opencode_agent import OpenCode
from armslength.agents.places import Places
from armslength.agents.tools import Tools
from armslength.errors import InputError

Facts = TypeVar("Facts", Places, Tools)


class AgentTable(dict[str, Agent]):
    """The agents by kind. A stored run may name one that this release does not have."""

    def __missing__(self, kind: str) -> NoReturn:
        raise InputError(
            f"This release of armslength has no agent '{kind}'. It has {', '.join(self)}. "
            "If a later release wrote that name, upgrade armslength."
        )


AGENTS = AgentTable(
    {agent.kind: agent for agent in (Claude(), Codex(), OpenCode(), Gemini(), CommandAgent())}
)


def known_agents() -> list[Agent]:
    """Those whose way of loading a layer is known."""
    return [agent for agent in AGENTS.values() if agent.is_known]


def all_places() -> Places:
    """The paths of every agent. A layer written for one may be run with another."""
    return _places_of(*AGENTS.values())


def all_tools() -> Tools:
    """The tools of every agent. A command agent may wrap any of them."""
    return _tools_of(*AGENTS.values())


def readers_for(kind: str | None) -> list[LayerReader]:
    """The ways in which this agent may load a layer. With no agent or an unknown one, all."""
    if kind is not None and AGENTS[kind].is_known:
        return [AGENTS[kind].reader]
    return [agent.reader for agent in known_agents()]


def repairs_for(kind: str | None) -> list[Repair]:
    """What this agent may try on front matter that is not valid YAML."""
    repairs: list[Repair] = []
    for reader in readers_for(kind):
        repairs += reader.repairs
    return repairs


def read_front_matter(text: str, kind: str | None = None) -> Document:
    """As this agent reads it. With no agent or an unknown one, as any agent can."""
    return read_document(text, repairs_for(kind))


def folders_for_a_skill() -> list[str]:
    """Where to install a skill so that every agent finds it, in as few places as will do."""
    chosen: list[str] = []
    for agent in AGENTS.values():
        folders = agent.places.skill_folders
        if folders and set(folders).isdisjoint(chosen):
            chosen.append(folders[0])
    return chosen


@cache
def _places_of(*agents: Agent) -> Places:
    return _merged([agent.places for agent in agents])


@cache
def _tools_of(*agents: Agent) -> Tools:
    return _merged([agent.tools for agent in agents])


def _merged(of_each: Sequence[Facts]) -> Facts:
    merged = {}
    for field in fields(of_each[0]):
        values: list[str] = []
        for facts in of_each:
            values += getattr(facts, field.name)
        merged[field.name] = tuple(dict.fromkeys(values))
    return type(of_each[0])(**merged)
