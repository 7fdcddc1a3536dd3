"""Did each part of a layer reach the model, and did no other arm's?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from armslength.agents.agent import Events
from armslength.audit.hooks_and_servers import (
    describe_exit,
    hook_context,
    hook_failure,
    quote,
    server_text,
)
from armslength.audit.listings import Listings
from armslength.gateway.conversation import Conversation
from armslength.layers.parts import FIRST_HOOKS, Part, is_accepted
from armslength.layers.token_estimate import estimate_tokens
from armslength.results.records import Delivery, PartDelivery, PartState, SkillUse
from armslength.sandbox.execution import NOT_RUNNABLE
from armslength.text_search import Haystack, lines_of, not_in
from armslength.trees import Tree

MIN_FOREIGN_LINE = 16
MUCH_FOREIGN_TEXT = 300
ARRIVED = ("whole", "listed", "opened", "ran", "connected", "cut")
INSTALL_IT = "Correct it, or install what it needs with --setup or 'setup'"


@dataclass(frozen=True)
class PartResult:
    """What the requests show of one part."""

    state: PartState
    sent: str = ""  # what it adds to each request
    share: float = 0.0  # of its text, if that was cut
    failure: str = ""  # what went wrong when it was used, and the remedy
    was_used: bool = False  # its body reached the model, whatever became of its description


@dataclass(frozen=True)
class DeliveryReport:
    verdict: Delivery
    parts: list[PartDelivery]
    foreign: list[str]
    notes: Sequence[str] = ()  # worth knowing, and no fault in delivery
    skill_use: SkillUse | None = None  # None if the layer has no skill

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
        return [
            *self.faults,
            *(f"{p.name} is {p.state}, as accepted" for p in accepted),
            *self.notes,
        ]


def _skill_use(outcomes: Mapping[Part, PartResult]) -> SkillUse | None:
    skills = [outcome for part, outcome in outcomes.items() if part.kind == "skill"]
    states = {skill.state for skill in skills}
    if not skills:
        return None
    if any(skill.was_used for skill in skills):
        return "opened"
    if "unobserved" in states:
        return "unobserved"
    if any(skill.failure for skill in skills):
        return "cut_short"  # the model chose it and did not get it: neither a hit nor a miss
    return "unlisted" if states.isdisjoint({"listed", "cut"}) else "listed"


class DeliveryAudit:
    def __init__(
        self, agent: str, conversation: Conversation, events: Events, model: str | None = None
    ) -> None:
        self._agent, self._events, self._model = agent, events, model
        self._conversation = conversation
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
        if not self._conversation.requests:
            unseen = [PartDelivery(kind=p.kind, name=p.name, state="unobserved") for p in parts]
            use = _skill_use({part: PartResult("unobserved") for part in parts})
            return DeliveryReport("unobserved", unseen, [], skill_use=use)
        listings = Listings(self._agent, self._conversation, parts)
        texts = Haystack(f"{part.text}\n{part.body}" for part in parts)
        outcomes = {part: self._outcome(part, listings, texts) for part in parts}
        found = [
            self._describe(part, outcome, is_accepted(part, accept))
            for part, outcome in outcomes.items()
            if outcome.state != "missing" or not self._has_stand_in(part, outcomes)
        ]
        foreign = list(self._foreign(other_arms, own))
        verdict: Delivery = "delivered"
        if any(part.problem for part in found):
            verdict = "partial" if any(part.state in ARRIVED for part in found) else "missing"
        notes = list(dict.fromkeys(self._notes()))
        if foreign:
            verdict = "contaminated"
        return DeliveryReport(verdict, found, foreign, notes, _skill_use(outcomes))

    def _notes(self) -> Iterator[str]:
        for run in self._events.hook_runs or ():
            if run.event in FIRST_HOOKS and run.exit_code and not hook_failure(run, True):
                yield f"a {run.event} hook added nothing, and ended with {describe_exit(run)}"

    def _has_stand_in(self, part: Part, outcomes: Mapping[Part, PartResult]) -> bool:
        """A command agent may read either agent's files, and need not read both."""
        return self._agent == "command" and any(
            (other.kind, other.labels[:1]) == (part.kind, part.labels[:1])
            and other.reader != part.reader
            and outcome.state in ARRIVED
            for other, outcome in outcomes.items()
        )

    def _outcome(self, part: Part, listings: Listings, texts: Haystack) -> PartResult:
        if part.kind in ("skill", "subagent", "command"):
            return self._listed(part, listings)
        if part.kind in ("prompt", "instructions", "file"):
            return self._text(part)
        if self._agent == "command":
            return PartResult("unobserved")
        if part.kind == "plugin" and part.labels[0] in self._events.plugins:
            return PartResult("connected")
        if part.flaw:
            return PartResult("missing")
        return self._server(part, texts) if part.kind == "mcp" else self._hook(part)

    def _text(self, part: Part) -> PartResult:
        if part.on_demand:
            is_opened = part.text.strip() and self._seen.share_of(part.text)
            return PartResult("opened" if is_opened else "not_exercised")
        share = self._given.share_of(part.text)
        if share == 1:
            return PartResult("whole", part.text.strip())
        if share == 0:
            return PartResult("missing")
        return PartResult("cut", part.text[: round(share * len(part.text))], share)

    def _listed(self, part: Part, listings: Listings) -> PartResult:
        entry = listings.entry(part)
        if entry and entry.share < 1 and not part.on_demand:
            return PartResult("cut", entry.text, entry.share, was_used=listings.was_used(part))
        if entry and entry.share == 0:
            entry = None  # it is held back, and something else has its name
        sent = entry.text if entry else ""
        may_be_used = entry or part.on_demand or self._agent == "command"
        if may_be_used and listings.was_used(part):
            return PartResult("opened" if part.kind == "skill" else "ran", sent, was_used=True)
        if entry and (call := listings.failed_call(part)):
            failure = f"failed to load when the model opened it: {quote(call.output)}. {INSTALL_IT}"
            return PartResult("cut", sent, failure=failure)
        if entry:
            return PartResult("listed", sent)
        if self._agent == "command" and part.kind == "subagent":
            return PartResult("unobserved")
        return PartResult("not_exercised" if part.on_demand else "missing")

    def _server(self, part: Part, texts: Haystack) -> PartResult:
        sent = server_text(part.labels[0], self._conversation.given, texts)
        is_connected = sent or part.labels[0] in self._events.servers
        return PartResult("connected" if is_connected else "missing", sent)

    def _hook(self, part: Part) -> PartResult:
        if self._events.hook_runs is None:
            return PartResult("unobserved")
        event = part.labels[0]
        runs = [run for run in self._events.hook_runs if run.event == event]
        if not runs:
            return PartResult("not_exercised" if part.on_demand else "missing")
        is_first = event in FIRST_HOOKS
        sent = hook_context(runs, self._given) if is_first else ""
        causes = [cause for run in runs if (cause := hook_failure(run, is_first))]
        if not causes:
            return PartResult("ran", sent)
        # Whether a later hook was tried is the agent's choice, so it must not void a trial.
        if not part.on_demand and all(run.exit_code in NOT_RUNNABLE for run in runs):
            return PartResult("missing", failure=f"did not start: {causes[0]}. {INSTALL_IT}")
        return PartResult("cut", sent, failure=f"failed in the sandbox: {causes[0]}. {INSTALL_IT}")

    def _describe(self, part: Part, outcome: PartResult, accepted: bool) -> PartDelivery:
        problem = self._problem(part, outcome)
        return PartDelivery(
            kind=part.kind,
            name=part.name,
            state=outcome.state,
            tokens=estimate_tokens(outcome.sent, self._agent, self._model),
            problem=problem,
            accepted=accepted and bool(problem),
        )

    def _problem(self, part: Part, outcome: PartResult) -> str | None:
        if outcome.failure:
            return f"{part.name} {outcome.failure}"
        if outcome.state == "missing":
            fate = "did not reach the model"
        elif outcome.state == "cut":
            size = len(part.text.encode(errors="replace"))
            whose = "its" if part.kind in ("prompt", "instructions") else "its description's"
            fate = f"lost about {round(size * (1 - outcome.share)):,} of {whose} {size:,} bytes"
        else:
            return None
        return f"{part.name} {fate}: {part.flaw or self._remedy(part, outcome)}"

    def _remedy(self, part: Part, outcome: PartResult) -> str:
        state = outcome.state
        if self._agent == "command":
            return "have the agent send it with its first request"
        if part.kind == "hook":
            return "it never ran. Check its syntax, and that no setting turns hooks off"
        if part.kind == "mcp":
            return (
                "its command did not start, or needs a network, and trials are offline. "
                f"{INSTALL_IT}"
            )
        if part.kind == "skill" and state == "cut":
            listed_as = outcome.sent.partition(": ")[2]
            if listed_as and not outcome.share and not listed_as.startswith("(file: "):
                return (
                    f"it is listed as '{quote(listed_as)}'. Put its description in quotes, on one "
                    "line, and check that no other skill has its name"
                )
            remedy = "its description or the list of skills is too long. Shorten them"
            if self._agent == "claude":
                remedy += ", or raise SLASH_COMMAND_TOOL_CHAR_BUDGET in agent.env"
            return remedy
        if part.kind == "instructions" and self._agent == "codex":
            if state == "missing" and part.name.endswith("AGENTS.md"):
                return "an AGENTS.override.md replaces it, or earlier files fill 32 KiB. Merge them"
            return (
                "codex reads 32 KiB of instructions. Shorten them, or add "
                '"--config=project_doc_max_bytes=N" to agent.args'
            )
        if part.kind == "skill" and self._agent == "codex":
            return "codex failed to load it. Check that its front matter is plain YAML"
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
