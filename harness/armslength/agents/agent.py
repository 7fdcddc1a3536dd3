"""What the harness needs to know about an agent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength.gateway.scripted import Turn
from armslength.gateway.upstream import Provider
from armslength.gateway.wire.wire_values import ToolCall
from armslength.study.config import GATEWAY_PORT, AgentConfig
from armslength.wheels import Wheel

GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"


@dataclass(frozen=True)
class Access:
    """What an agent is told about its way to the model."""

    model: str | None
    token: str
    subscription: bool = False  # the real key is a subscription's, and needs other headers
    direct: frozenset[Provider] = frozenset()  # those whose own servers answer


@dataclass(frozen=True)
class HookRun:
    """One run of one of a layer's hooks."""

    event: str
    exit_code: object
    stdout: str
    stderr: str


@dataclass
class Events:
    """What an agent's own output says about its layer."""

    servers: set[str] = field(default_factory=set)
    searched_web: bool = False
    hook_runs: list[HookRun] | None = None  # None if the agent does not report them
    plugins: set[str] = field(default_factory=set)  # those that loaded, as name@marketplace
    denied_tools: list[str] = field(default_factory=list)  # one for each call that was denied


class Agent(ABC):
    build: Wheel | None = None
    providers: tuple[Provider, ...]

    @abstractmethod
    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        """It reads the prompt on standard input."""

    @abstractmethod
    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]: ...

    def verdict(self, line: bytes) -> bool | None:
        """Whether the agent finished well, if this line of its output says that it finished."""
        return None

    def invocation(self, skill: str) -> str:
        """The start of a prompt that makes it use this skill."""
        return f"Use the {skill} skill."

    @abstractmethod
    def answer(self, transcript: Path, changed_files: bool) -> str:
        """Its last words to the user."""

    def read_events(self, events: Iterable[dict[str, Any]]) -> Events:
        return Events()


class Rehearsable(Agent):
    """An agent whose tools are known, so that the scripted model can drive it."""

    kind: str
    rehearsal_model: str  # requests are laid out by model name, so it is pinned with the build
    usual_model: str  # whose list price goes into estimates, where none is named
    subagent_file: str  # where it reads the definition of subagent {name}

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...

    @abstractmethod
    def read(self, path: str) -> ToolCall: ...

    def open_skill(self, path: str) -> ToolCall:
        return self.read(path)

    @abstractmethod
    def write(self, path: str, text: str) -> ToolCall:
        """Replace a file that has been read, or add one."""

    @abstractmethod
    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        """Start a subagent, the default one unless the arm defines `name`, and wait for it."""
