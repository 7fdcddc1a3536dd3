"""The programs under test: how each is started, and what its events mean."""

from armslength.agents.agent import Agent
from armslength.agents.claude import Claude
from armslength.agents.codex import Codex
from armslength.agents.command import CommandAgent
from armslength.study.config import AgentKind

AGENTS: dict[AgentKind, Agent] = {"claude": Claude(), "codex": Codex(), "command": CommandAgent()}
