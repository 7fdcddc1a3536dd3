"""What the harness needs to know about an agent."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from armslength.agents.layer_reader import LayerReader
from armslength.agents.places import Places
from armslength.agents.tools import ReportedCall, Tools
from armslength.agents.transcript_entries import Event, TranscriptEntry
from armslength.builds.pinned_build import Build
from armslength.gateway.provider_choice import ModelRoute
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Provider
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.usage import Tokens
from armslength.study.config import GATEWAY_PORT, AgentConfig, AgentLimits
from armslength.trees import Tree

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
    """What an agent's own output says about its layer and its calls."""

    servers: set[str] = field(default_factory=set)
    searched_web: bool = False
    hook_runs: list[HookRun] | None = None  # None if the agent does not report them
    plugins: set[str] = field(default_factory=set)  # those that loaded, as name@marketplace
    plugin_errors: dict[str, str] = field(default_factory=dict)  # by the same names
    commands: set[str] = field(default_factory=set)  # those that a prompt may start with
    has_language_servers: bool = False  # it offers the model the tool that asks them
    used_all_turns: bool = False
    denied_tools: list[str] = field(default_factory=list)  # one for each call that was denied
    # An agent may report its calls in one of these ways.
    calls: list[ReportedCall] | None = None  # all of them, with its subagents' and with their ids
    omits_subagents_calls: bool = False  # from those
    main_agents_runs: list[ReportedCall] | None = None  # its commands and edits, with no ids


class Agent(ABC):
    """A program under test. The defaults suit one that the harness knows nothing about."""

    kind: str  # its name in study.toml and for --agent
    providers: tuple[Provider, ...]  # whose wire formats it speaks, and whose keys pay for it
    build: Build | None = None
    places = Places()
    tools = Tools()
    reader = LayerReader()
    # Whether its tools, its events and its way of loading a layer are known. If they are not,
    # the user supplies the program, and the audits allow for any agent's habits.
    is_known = False
    marks_subagents = False  # whether its requests show which subagent made them
    may_linger = True  # whether it is stopped if it does not exit soon after giving a verdict
    takes_subscription = True  # whether a subscription's token may pay for its requests

    def route(self, model: str) -> ModelRoute:
        """From the model's name as the user wrote it."""
        return ModelRoute(self.providers, model)

    def providers_with(self, model: str | None) -> tuple[Provider, ...]:
        """All that it can ask in a run with this model."""
        needed = self.route(model).providers if model else ()
        return tuple(dict.fromkeys([*self.providers, *needed]))

    @abstractmethod
    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        """Its command line. It reads the prompt on standard input."""

    @abstractmethod
    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        """Its variables, with those that send it to the gateway."""

    def project_files(self, project: Tree) -> Tree:
        """What it would itself write in this project. They are put there first, and are no work."""
        return {}

    def home_files(self, home: Tree, project: Tree, workdir: str) -> Tree:
        """What it needs in HOME, beside these files of the layer, to work on this project."""
        return {}

    def long_command_variables(self, seconds: float) -> Mapping[str, str]:
        """Those that let one shell command run this long, if it would otherwise cut it off."""
        return {}

    def limiting_arguments(self, limits: AgentLimits) -> list[str] | None:
        """Those that hold it to a task's limits. None if it has no way to keep them."""
        return None

    def invocation(self, skill: str, paths: Collection[str]) -> str:
        """The start of a prompt that makes it use this skill. `paths` are the layer's."""
        return f"Use the {skill} skill."

    def invocation_arguments(self, skill: str) -> list[str]:
        """For an agent that is told so on its command line."""
        return []

    def verdict(self, line: bytes) -> bool | None:
        """Whether the agent finished well, if this line of its output says that it finished."""
        return None

    def cause_in(self, errors: str) -> str:
        """Why it failed, if its standard error says so elsewhere than at the end."""
        return ""

    @abstractmethod
    def answer(self, transcript: Path, changed_files: bool) -> str:
        """Its last words to the user."""

    def read_events(self, events: Iterable[Event]) -> Events:
        return Events()

    def own_tokens(self, events: Iterable[Event]) -> Tokens | None:
        """Its own sum of its tokens, with reasoning. It may leave out subagents and side calls."""
        return None

    def transcript_entries(self, lines: Iterable[bytes]) -> list[TranscriptEntry]:
        """What it said and ran, in order, from the lines of its standard output."""
        entries: list[TranscriptEntry] = []
        calls: dict[str, TranscriptEntry] = {}
        for line in lines:
            if not line.strip():
                continue
            event = json_object(line) if self.is_known else None
            if event:
                entries.extend(self.entries_in(event, calls))
            else:
                printed = line.removesuffix(b"\n").decode(errors="backslashreplace")
                entries.append(TranscriptEntry("said", "Printed", printed))
        return entries

    def entries_in(
        self, event: Event, calls: dict[str, TranscriptEntry]
    ) -> Iterator[TranscriptEntry]:
        """Those that one event starts. It keeps in `calls` those that a later one completes."""
        return iter(())


class Rehearsable(Agent):
    """An agent with a pinned build and known tools, so that the scripted model can drive it."""

    is_known = True
    rehearsal_model: str  # requests are laid out by model name, so it is pinned with the build
    usual_model: str  # whose list price goes into estimates, where none is named
    subagent_file: str  # where it reads the definition of subagent {name}

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...

    @abstractmethod
    def read(self, path: str) -> ToolCall: ...

    def open_skill(self, path: str, name: str) -> ToolCall:
        return self.read(path)

    def ask_language_server(self, path: str) -> list[ToolCall]:
        """About this file. There is no call if it has no such tool."""
        return []

    @abstractmethod
    def write(self, path: str, text: str) -> ToolCall:
        """Replace a file that has been read, or add one."""

    @abstractmethod
    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        """Start a subagent, the default one unless the arm defines `name`, and wait for it."""
