"""Did each part of a layer reach the model, and did no other arm's?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from armslength.agents.base import Events
from armslength.agents.layer import Part, is_accepted
from armslength.gateway.conversation import Conversation
from armslength.grade.texts import MIN_EVIDENCE, Haystack, lines_of, not_in, squeeze
from armslength.study.records import Delivery, PartDelivery, PartState
from armslength.trees import Tree

COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
BYTES_PER_TOKEN = 4
MIN_FOREIGN_LINE = 16
MUCH_FOREIGN_TEXT = 300
ARRIVED = ("whole", "listed", "opened", "ran", "connected", "cut")
Outcome = tuple[PartState, str]  # and the part of its text that each request carries


@dataclass(frozen=True)
class DeliveryReport:
    verdict: Delivery
    parts: list[PartDelivery]
    foreign: list[str]

    @property
    def faults(self) -> list[str]:
        """Those that the user has not accepted."""
        return [*self.foreign, *(p.problem for p in self.parts if p.problem and not p.accepted)]

    @property
    def voids(self) -> bool:
        return self.verdict in ("missing", "contaminated") and bool(self.faults)

    @property
    def findings(self) -> list[str]:
        accepted = (part for part in self.parts if part.problem and part.accepted)
        return [*self.faults, *(f"{p.name} is {p.state}, as accepted" for p in accepted)]


class DeliveryAudit:
    def __init__(self, agent: str, conversation: Conversation, events: Events) -> None:
        self._agent, self._events, self._requests = agent, events, conversation.requests
        self._seen = Haystack([*conversation.given, *conversation.fetched])
        # A file that the model chose to read does not show that the set-up loads it.
        self._given = self._seen if agent == "command" else Haystack(conversation.given)
        self._unprompted = Haystack(conversation.given)
        self._said = Haystack(conversation.said)

    def report(
        self,
        parts: Sequence[Part],
        accept: tuple[str, ...],
        other_arms: Mapping[str, Sequence[Part]],
        own: Sequence[Tree | str],
    ) -> DeliveryReport:
        """`own` is all that this trial may rightly show: its prompt, layer and fixture."""
        if not self._requests:
            unseen = [PartDelivery(kind=p.kind, name=p.name, state="unobserved") for p in parts]
            return DeliveryReport("unobserved", unseen, [])
        outcomes = {part: self._outcome(part) for part in parts}
        found = [
            self._describe(part, state, sent, is_accepted(part, accept))
            for part, (state, sent) in outcomes.items()
            if state != "missing" or not self._has_stand_in(part, outcomes)
        ]
        foreign = list(self._foreign(other_arms, own))
        verdict: Delivery = "delivered"
        if any(part.problem for part in found):
            verdict = "partial" if any(part.state in ARRIVED for part in found) else "missing"
        return DeliveryReport("contaminated" if foreign else verdict, found, foreign)

    def _has_stand_in(self, part: Part, outcomes: Mapping[Part, Outcome]) -> bool:
        """A command agent may read either agent's files, and need not read both."""
        return self._agent == "command" and any(
            (other.kind, other.labels[:1]) == (part.kind, part.labels[:1])
            and other.reader != part.reader
            and state in ARRIVED
            for other, (state, _) in outcomes.items()
        )

    def _outcome(self, part: Part) -> Outcome:
        if part.kind in ("skill", "subagent", "command"):
            return self._listing(part)
        if part.kind in ("hook", "mcp", "settings"):
            return self._tool(part), ""
        text = part.text if part.kind == "prompt" else COMMENT.sub("\n", part.text)
        if part.on_demand:
            return "opened" if text.strip() and self._seen.share_of(text) else "not_exercised", ""
        share = self._given.share_of(text)
        state: PartState = "whole" if share == 1 else "cut" if share else "missing"
        return state, text[: round(share * len(text))]

    def _listing(self, part: Part) -> Outcome:
        label = "(?:{})".format("|".join(map(re.escape, part.labels)))
        description, listed = squeeze(part.text), self._given.joined
        whole = bool(description) and description in listed
        if whole and self._agent != "command":  # skills may share a description
            whole = bool(re.search(rf"(?<![\w-]){label}\W{{1,6}}{re.escape(description)}", listed))
        start = re.escape(description[:MIN_EVIDENCE]) or r"\S"
        named = re.search(rf"- {label}(?![\w-])|(?<![\w-]){label}: \W*{start}", listed)
        body = re.split(r"\$|!`", part.body)[0]  # the agent fills in what follows
        used = body.strip() and (self._seen if part.kind == "skill" else self._given).share_of(body)
        if named and description and not whole and not part.on_demand:
            entry = listed[named.start() : named.start() + len(description) + 200]
            share = Haystack([entry]).share_of(description)
            return "cut", description[: round(share * len(description))]
        sent = f"{part.labels[0]}: {description}" if whole or named else ""
        if used and (sent or part.on_demand or self._agent == "command"):
            return "opened" if part.kind == "skill" else "ran", sent
        if not sent and self._agent == "command" and part.kind == "subagent":
            return "unobserved", ""
        return "listed" if sent else "not_exercised" if part.on_demand else "missing", sent

    def _tool(self, part: Part) -> PartState:
        events = self._events
        if self._agent == "command":
            return "unobserved"
        if part.flaw:
            return "missing"
        if part.kind == "mcp":
            name = re.sub(r"[^A-Za-z0-9]", ".", part.labels[0])
            offered = re.search(rf"mcp__{name}(__|(?![\w-]))", self._given.joined)
            return "connected" if offered or part.labels[0] in events.servers else "missing"
        if events.hooks is None:
            return "unobserved"
        if events.hooks.get(part.labels[0]):
            return "ran"
        if not part.on_demand:
            return "missing"
        # Never `missing`: whether it was tried is the agent's choice, and must not void a trial.
        return "cut" if part.labels[0] in events.hooks else "not_exercised"

    def _describe(self, part: Part, state: PartState, sent: str, accepted: bool) -> PartDelivery:
        problem = None
        if state in ("cut", "missing"):
            size, arrived = len(part.text.encode()), len(sent.encode())
            fate = f"lost about {size - arrived:,} of its {size:,} bytes"
            fate = "did not reach the model" if state == "missing" or not size else fate
            problem = f"{part.name} {fate}: {part.flaw or self._remedy(part, state)}"
        return PartDelivery(
            kind=part.kind,
            name=part.name,
            state=state,
            tokens=-(-len(sent.encode()) // BYTES_PER_TOKEN),
            problem=problem,
            accepted=accepted and bool(problem),
        )

    def _remedy(self, part: Part, state: PartState) -> str:
        if self._agent == "command":
            return "have the agent send it with its first request"
        if part.kind in ("hook", "mcp"):
            return "its command did not start. Correct it, or install it with 'setup'"
        if part.kind == "skill" and state == "cut":
            other = ", or raise SLASH_COMMAND_TOOL_CHAR_BUDGET in agent.env"
            remedy = "its description or the list of skills is too long. Shorten them"
            return remedy + other * (self._agent == "claude")
        if part.kind == "instructions" and self._agent == "codex":
            if state == "missing" and part.name.endswith("AGENTS.md"):
                return "an AGENTS.override.md replaces it, or earlier files fill 32 KiB. Merge them"
            return (
                "codex reads 32 KiB of instructions. Shorten them, or add "
                '"--config=project_doc_max_bytes=N" to agent.args'
            )
        if part.name == "AGENTS.md" and self._agent == "claude":
            return "a CLAUDE.md shadows it. Give the arm a CLAUDE.md with the line @AGENTS.md"
        return "check its syntax and size, and that no setting or argument turns it off"

    def _foreign(
        self, other_arms: Mapping[str, Sequence[Part]], own: Sequence[Tree | str]
    ) -> Iterator[str]:
        for arm, parts in other_arms.items():
            for part in parts:
                lines = {line for line in lines_of(part.text) if len(line) >= MIN_FOREIGN_LINE}
                here = (line for line in lines if line in self._unprompted)
                size = sum(map(len, not_in(here, self._said.joined, *own)))
                only_theirs = sum(map(len, not_in(lines, *own))) if size else 0
                if size and size >= min(only_theirs / 2, MUCH_FOREIGN_TEXT):
                    yield (
                        f"text of {part.name} from the arm {arm} reached the model: "
                        "take it out of the image, agent/ and study.toml, or out of that arm if "
                        "the agent's own prompt has it"
                    )
