"""All that an agent meets in one attempt, and the key that identifies it."""

import hashlib
import json
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

from pydantic import BaseModel

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.agent import Access, Agent
from armslength.gateway.money import NO_CAPS, TrialCaps
from armslength.gateway.providers import Providers
from armslength.study.config import AgentConfig
from armslength.study.model import Arm, TreeHash, TreeStore
from armslength.trees import Tree
from armslength.workbench.environment import Environment

# Raise it when the harness changes what an agent meets in a way that no spec shows, such as how
# the prompt is put together or how the repository is laid out.
KEY_VERSION = 1
# Every other field of an environment goes into the key, so a new one cannot be forgotten.
ONLY_FOR_GRADERS = ("verifier_login", "verifier_hosts")


@dataclass(frozen=True)
class Layer:
    """The part of an arm that reaches the agent."""

    files: TreeHash  # laid over the fixture
    home: TreeHash
    preamble: str = ""
    preflight: str = ""  # a shell command whose output goes into the prompt
    invoke: str = ""  # a skill that the prompt tells the agent to use

    @classmethod
    def of(cls, arm: Arm) -> Self:
        return cls(arm.files, arm.home, arm.preamble, arm.preflight, arm.invoke)


@dataclass(frozen=True)
class Treatment:
    """What is put to the test: an agent, its model and a layer."""

    agent: AgentConfig
    agent_files: TreeHash
    model: str | None
    layer: Layer

    @property
    def program(self) -> Agent:
        return AGENTS[self.agent.kind]


@dataclass(frozen=True)
class AttemptSpec:
    """The inputs of one attempt, as hashes and settings that any machine can run.

    It has no oracle, no arm's or task's name, no secret and no path on the host.
    """

    treatment: Treatment
    prompt: str
    fixture: TreeHash
    environment: Environment  # with the limits
    repeat: int = 1
    caps: TrialCaps = NO_CAPS

    def start(self, store: TreeStore) -> Tree:
        """The workspace as the agent gets it, before any preflight."""
        return trees.overlay(store[self.fixture], store[self.treatment.layer.files])

    def key(self, architecture: str, providers: Providers | None = None) -> str:
        """Equal for two attempts only if the agent meets the same in both."""
        direct = providers.direct if providers else frozenset()  # it can change an agent's flags
        hosts = providers.other_hosts if providers else {}  # also those of other arms' agents
        treatment = self.treatment
        program = treatment.program
        asked = program.providers_with(treatment.model)
        access = Access(treatment.model, token="", direct=direct)
        variables = providers.agent_variables if providers else {}
        inputs = {
            "treatment": treatment,
            "build": program.build.sha256(architecture) if program.build else None,
            "argv": program.argv(treatment.agent, access),
            "variables": variables | dict(program.environment(treatment.agent, access)),
            "upstreams": {name: hosts[name] for name in asked if name in hosts},
            "prompt": self.prompt,
            "fixture": self.fixture,
            "environment": _met_by_agent(self.environment, architecture),
            "architecture": architecture,
            # The other cap only decides whether an attempt counts at all.
            "cost_cap": self.caps.graded_usd,
            "repeat": self.repeat,
        }
        text = json.dumps(inputs, sort_keys=True, default=_as_json)
        return f"{KEY_VERSION}-{hashlib.sha256(text.encode()).hexdigest()}"


def _met_by_agent(environment: Environment, architecture: str) -> dict[str, Any]:
    settings = _fields_of(environment)
    for name in ONLY_FOR_GRADERS:
        del settings[name]
    del settings["installed_paths"], settings["custom_images"]  # they follow from the image
    del settings["agent_packages"]
    if environment.agent_folders:
        folders = environment.agent_folders
        settings["agent_packages"] = {at: each.cache_name(architecture) for at, each in folders}
    if environment.packages:
        settings["packages"] = environment.packages.cache_name(architecture)
    return settings


def _fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _as_json(value: object) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return _fields_of(value)
    raise TypeError(f"an attempt's key cannot hold a {type(value).__name__}")
