"""Did each part of a layer reach the model, and did no other arm's?"""

from collections.abc import Iterator, Mapping, Sequence

from armslength.agents import AGENTS
from armslength.agents.agent import Events
from armslength.agents.layer_reader import INSTALL_IT
from armslength.audit.delivery_report import (
    ARRIVED,
    DeliveryReport,
    PartResult,
    absent,
    skill_use_of,
    unobserved,
    used,
    verdict_of,
)
from armslength.audit.hooks_and_servers import (
    added_context,
    describe_exit,
    hook_context,
    hook_failure,
    quote,
    remote_host,
    server_text,
)
from armslength.audit.listings import Listings
from armslength.audit.plugin_delivery import (
    is_in_absent_plugin,
    language_server_failure,
    ran_program,
    with_shared_hooks_joined,
)
from armslength.audit.repeated_text import without_repeats
from armslength.gateway.conversation import Conversation
from armslength.layers.part import DEFINITIONS, FIRST_HOOKS, Part
from armslength.layers.parts import is_accepted
from armslength.layers.token_estimate import estimate_tokens
from armslength.results.trial_records import PartDelivery
from armslength.sandbox.execution import NOT_RUNNABLE
from armslength.text_search import Haystack, lines_of, not_in
from armslength.trees import Tree

MIN_FOREIGN_LINE = 16
MUCH_FOREIGN_TEXT = 300


class DeliveryAudit:
    """Looks for a layer's parts in one trial's requests, and in its agent's events."""

    def __init__(
        self, agent: str, conversation: Conversation, events: Events, model: str | None = None
    ) -> None:
        self._agent = AGENTS[agent]
        self._conversation = conversation
        self._events = events
        self._model = model
        self._seen = Haystack([*conversation.given, *conversation.fetched])
        self._unprompted = Haystack(conversation.given)
        self._said = Haystack(conversation.said)
        # A file that the model chose to read does not show that a known agent loads it.
        self._given = self._unprompted if self._agent.is_known else self._seen

    def report(
        self,
        parts: Sequence[Part],
        accept: tuple[str, ...],
        other_arms: Mapping[str, Sequence[Part]],
        own: Sequence[Tree | str],
    ) -> DeliveryReport:
        """`own` is all that this trial may rightly show: its prompt, layer and fixture."""
        if not self._conversation.requests:
            return unobserved(parts)
        parts = with_shared_hooks_joined(parts, self._events)
        from_hooks = [text for run in self._events.hook_runs or () for text in added_context(run)]
        listings = Listings(self._agent.kind, self._conversation, parts, from_hooks)
        texts = Haystack(f"{part.text}\n{part.body}" for part in parts)
        outcomes = {part: self._outcome(part, listings, texts) for part in parts}
        outcomes = without_repeats(outcomes, self._given, self._agent.reader)
        found = []
        for part, outcome in outcomes.items():
            if outcome.state == "missing" and self._has_stand_in(part, outcomes):
                continue
            if self._agent.is_known and is_in_absent_plugin(part, self._events):
                continue
            found.append(self._describe(part, outcome, is_accepted(part, accept)))
        foreign = list(self._foreign(other_arms, own))
        return DeliveryReport(
            verdict=verdict_of(found, foreign),
            parts=found,
            foreign=foreign,
            notes=list(dict.fromkeys(self._notes())),
            skill_use=skill_use_of(outcomes),
        )

    def _notes(self) -> Iterator[str]:
        for run in self._events.hook_runs or ():
            if run.event in FIRST_HOOKS and run.exit_code and not hook_failure(run, is_first=True):
                yield f"a {run.event} hook added nothing, and ended with {describe_exit(run)}"

    def _has_stand_in(self, part: Part, outcomes: Mapping[Part, PartResult]) -> bool:
        """An unknown agent may read any agent's files, and need not read them all."""
        if self._agent.is_known:
            return False
        for other, outcome in outcomes.items():
            is_twin = other.is_twin_of(part) and other.readers != part.readers
            if is_twin and outcome.state in ARRIVED:
                return True
        return False

    def _outcome(self, part: Part, listings: Listings, texts: Haystack) -> PartResult:
        if part.kind in DEFINITIONS:
            return self._listed(part, listings)
        if part.kind in ("prompt", "instructions", "file"):
            return self._text(part)
        if not self._agent.is_known:
            return PartResult("unobserved")
        if part.kind == "plugin":
            return self._plugin(part.labels[0])
        if part.flaw:
            return PartResult("missing")
        if part.kind == "mcp":
            return self._server(part, texts)
        if part.kind == "lsp":
            return self._language_server(part)
        if part.kind == "program":
            has_run = ran_program(part.labels[0], self._conversation, self._agent.tools.shells)
            return PartResult("ran" if has_run else "not_exercised")
        return self._hook(part)

    def _language_server(self, part: Part) -> PartResult:
        failure = language_server_failure(part, self._conversation, self._agent.reader)
        if failure:  # whether it was asked is the agent's choice, so this must not void a trial
            return PartResult("cut", failure=f"did not start: {quote(failure)}. {INSTALL_IT}")
        return PartResult("listed" if self._events.has_language_servers else "missing")

    def _plugin(self, name: str) -> PartResult:
        if name in self._events.plugins:
            return PartResult("connected")
        error = self._events.plugin_errors.get(name)
        return PartResult("missing", failure=f"did not load: {quote(error)}" if error else "")

    def _text(self, part: Part) -> PartResult:
        if part.on_demand:
            is_opened = part.text.strip() and self._seen.share_of(part.text)
            return PartResult("opened" if is_opened else "not_exercised")
        if part.flaw and not part.text.strip():  # it only imports, so no text shows its absence
            return PartResult("missing")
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
        if entry is None:
            return self._unlisted(part, listings)
        if listings.was_used(part):
            return used(part, entry.text)
        call = listings.failed_call(part)
        if call:
            error = quote(call.output or "")
            failure = f"failed to load when the model opened it: {error}. {INSTALL_IT}"
            return PartResult("cut", entry.text, failure=failure)
        return PartResult("listed", entry.text)

    def _unlisted(self, part: Part, listings: Listings) -> PartResult:
        may_be_used = part.on_demand or not self._agent.is_known
        if may_be_used and listings.was_used(part):
            return used(part, sent="")
        if part.kind == "subagent" and not self._agent.is_known:
            return PartResult("unobserved")
        is_plugins_command = part.kind == "command" and part.plugin and self._agent.is_known
        if is_plugins_command and part.labels[0] not in self._events.commands:
            return PartResult("missing")
        return absent(part)

    def _server(self, part: Part, texts: Haystack) -> PartResult:
        sent = server_text(part.labels[0], self._conversation.given, texts, self._agent.reader)
        is_connected = sent or part.labels[0] in self._events.servers
        return PartResult("connected" if is_connected else "missing", sent)

    def _hook(self, part: Part) -> PartResult:
        if self._events.hook_runs is None:
            return PartResult("unobserved")
        event = part.labels[0]
        runs = [run for run in self._events.hook_runs if run.event == event]
        if not runs:
            return absent(part)
        is_first = event in FIRST_HOOKS
        sent = hook_context(runs, self._given) if is_first else ""
        failures = [hook_failure(run, is_first) for run in runs]
        causes = [cause for cause in failures if cause]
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
            tokens=estimate_tokens(outcome.sent, self._agent.kind, self._model),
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
        reader = self._agent.reader
        is_cut = outcome.state == "cut"
        if part.kind == "skill" and is_cut and not outcome.share:
            listed_as = reader.shown_description(outcome.sent)
            if listed_as:
                return (
                    f"it is listed as '{quote(listed_as)}'. Put its description in quotes, on one "
                    "line, and check that no other skill has its name"
                )
        host = remote_host(part)
        if host:
            return (
                f"it is at {host}, and trials are offline. To let every arm reach it, add that "
                "to 'allow_hosts' in study.toml"
            )
        return reader.remedy(part.kind, part.name, is_cut)

    def _foreign(
        self, other_arms: Mapping[str, Sequence[Part]], own: Sequence[Tree | str]
    ) -> Iterator[str]:
        for arm, parts in other_arms.items():
            for part in parts:
                if self._has_foreign_text(part, own):
                    yield (
                        f"text of {part.name} from the arm {arm} reached the model: "
                        "take it out of the image, agent/ and study.toml, or out of that arm if "
                        "the agent's own prompt has it"
                    )

    def _has_foreign_text(self, part: Part, own: Sequence[Tree | str]) -> bool:
        """Whether the requests have much of what only this part of another arm says."""
        lines = {line for line in lines_of(part.text) if len(line) >= MIN_FOREIGN_LINE}
        arrived = [line for line in lines if line in self._unprompted]
        size = sum(map(len, not_in(arrived, self._said.joined, *own)))
        if not size:
            return False
        only_theirs = sum(map(len, not_in(lines, *own)))
        return size >= min(only_theirs / 2, MUCH_FOREIGN_TEXT)
