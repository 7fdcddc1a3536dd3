"""What recorded requests show, in any wire format. Their content is untrusted."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength.gateway.request_log import read_requests
from armslength.gateway.request_reading import subagent_of
from armslength.gateway.untrusted_json import objects, strings
from armslength.gateway.wire import WIRE_FORMATS
from armslength.gateway.wire.wire_format import WireFormat
from armslength.gateway.wire.wire_values import ItemKind, RecordedCall, RecordedResult

Texts = dict[str, None]  # each once, in order
# Its id, its text, and how many like it came before: some servers give every call the same id.
CallKey = tuple[str, str, int]


@dataclass
class Action:
    """One tool call."""

    subagent: str | None
    tool: str
    arguments: dict[str, Any]
    output: str | None = None  # None if no request has its result
    failed: bool | None = None
    id: str = ""
    turn: int = 1  # which of the model's answers asked for it
    ended_after_turn: int = 1  # the last answer, to any agent, before it came back
    turn_seconds: float | None = None  # what all the calls of its turn took

    @property
    def text(self) -> str:
        return "\n".join(strings(self.arguments))


@dataclass(frozen=True)
class RequestFacts:
    """What the gateway noted of a request. Earlier releases noted no times."""

    was_answered: bool = True
    received_s: float | None = None
    ended_s: float | None = None


@dataclass
class AgentThread:
    """The requests of the main agent, or of one subagent."""

    subagent: str | None
    actions: dict[CallKey, Action] = field(default_factory=dict)
    inherited: set[CallKey] = field(default_factory=set)  # in a subagent's first request
    last_turn: int = 1
    ended_s: float | None = None
    offers_tools: bool = False


@dataclass
class Conversation:
    """The texts and tool calls in all of an attempt's requests."""

    requests: int = 0
    given: Texts = field(default_factory=dict)  # by the program: prompts, instructions, lists
    fetched: Texts = field(default_factory=dict)  # by tools
    said: Texts = field(default_factory=dict)  # by the model
    used_hosted_tool: bool = False
    threads: dict[str | None, AgentThread] = field(default_factory=dict)  # by subagent
    _turns: int = 0

    @property
    def actions(self) -> list[Action]:
        """In the order in which the model asked for them."""
        made: set[CallKey] = set()
        for thread in self.threads.values():
            made |= thread.actions.keys() - thread.inherited
        actions = []
        for thread in self.threads.values():
            for key, action in thread.actions.items():
                if key not in thread.inherited or key not in made:
                    made.add(key)
                    actions.append(action)
        return sorted(actions, key=lambda action: action.turn)

    def add(
        self, headers: dict[str, str], body: dict[str, Any], facts: RequestFacts | None = None
    ) -> None:
        facts = facts or RequestFacts()
        self.requests += 1
        subagent = subagent_of(headers, body)
        is_first = subagent not in self.threads
        thread = self.threads.setdefault(
            subagent, AgentThread(subagent, last_turn=self._turns or 1)
        )
        offers_tools = self._read_body(body, thread, facts)
        if is_first and subagent:
            thread.inherited = set(thread.actions)
        self._turns += facts.was_answered
        # A question on the side, such as for a title, offers no tools and brings no call.
        if facts.was_answered and (offers_tools or not thread.offers_tools):
            thread.last_turn = self._turns
            thread.ended_s = facts.ended_s
        thread.offers_tools |= offers_tools

    def _read_body(self, body: dict[str, Any], thread: AgentThread, facts: RequestFacts) -> bool:
        """Whether it offers the model any tools."""
        offers_tools = False
        repeats: Counter[tuple[str, str]] = Counter()
        # By id: those that had no result before this request.
        awaiting: dict[str, list[Action]] = {}
        pending: list[tuple[object, Texts]] = [(body, self.given)]
        while pending:
            item, texts = pending.pop()
            if isinstance(item, str):
                texts[item] = None
            elif isinstance(item, list):
                pending += [(inner, texts) for inner in reversed(item)]
            elif isinstance(item, dict):
                self.used_hosted_tool |= _is_hosted_result(item)
                offers_tools = offers_tools or bool(item.get("tools"))
                formats = _formats_by_kind(item, in_models_turn=texts is self.said)
                if "tool_call" in formats:
                    call = formats["tool_call"].read_tool_call(item)
                    action = self._add_call(call, thread, repeats, facts)
                    if action.output is None:
                        awaiting.setdefault(call.id, []).append(action)
                    continue
                if "tool_result" in formats:
                    _add_result(formats["tool_result"].read_tool_result(item), awaiting)
                    texts = self.fetched
                elif "from_model" in formats:
                    texts = self.said
                pending += [(inner, texts) for inner in reversed(item.values())]
        return offers_tools

    def _add_call(
        self,
        call: RecordedCall,
        thread: AgentThread,
        repeats: Counter[tuple[str, str]],
        facts: RequestFacts,
    ) -> Action:
        """Each request repeats the earlier calls."""
        text = "\n".join(strings(call.arguments))
        key = (call.id, text, repeats[call.id, text])
        repeats[call.id, text] += 1
        if key not in thread.actions:
            self.said[text] = None
            action = Action(thread.subagent, call.tool, call.arguments, id=call.id)
            action.turn = thread.last_turn
            action.ended_after_turn = self._turns
            if thread.ended_s is not None and facts.received_s is not None:
                action.turn_seconds = max(facts.received_s - thread.ended_s, 0)
            thread.actions[key] = action
        return thread.actions[key]


def _formats_by_kind(item: dict[str, Any], in_models_turn: bool) -> dict[ItemKind, WireFormat]:
    """What the formats take this object for, each with the first format that does."""
    formats: dict[ItemKind, WireFormat] = {}
    for wire_format in WIRE_FORMATS:
        kind = wire_format.item_kind(item, in_models_turn)
        if kind:
            formats.setdefault(kind, wire_format)
    return formats


def _is_hosted_result(item: dict[str, Any]) -> bool:
    return any(item.get("type") in each.hosted_result_types for each in WIRE_FORMATS)


def _add_result(result: RecordedResult, awaiting: dict[str, list[Action]]) -> None:
    """Calls that share an id get their results in order. The last may have more than one."""
    actions = awaiting.get(result.call_id)
    if not actions:
        return
    action = next((each for each in actions if each.output is None), actions[-1])
    blocks = objects(result.output)
    texts = list(strings([block.get("text") for block in blocks] if blocks else result.output))
    if action.output is not None:
        texts.insert(0, action.output)
    action.output = "\n".join(texts)
    action.failed = result.failed


def read_conversation(folder: Path) -> Conversation:
    conversation = Conversation()
    for request in read_requests(folder):
        was_answered = request.get("status") == 200 and not request.get("fault")
        facts = RequestFacts(was_answered, request.get("received_s"), request.get("ended_s"))
        conversation.add(request["headers"], request["body"], facts)
    return conversation
