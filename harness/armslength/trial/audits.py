"""How an attempt came about, from its requests, transcript and tree. It needs no sandbox."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from armslength.activity.step import Step
from armslength.activity.step_reader import read_steps
from armslength.audit import leaks
from armslength.audit.delivery import DeliveryAudit
from armslength.audit.delivery_report import DeliveryReport
from armslength.audit.derivable import Given
from armslength.audit.home_files import user_level_files
from armslength.audit.hooks_and_servers import quote
from armslength.audit.receipts import ReceiptAudit, ReceiptReport
from armslength.gateway.conversation import read_conversation
from armslength.gateway.untrusted_json import json_lines, strings
from armslength.layers.part import Part
from armslength.layers.parts import find_parts
from armslength.results.trial_records import SkillUse
from armslength.study.model import Arm, TreeStore
from armslength.trees import Entry
from armslength.trial.attempt_files import ADVICE, AGENT_ERRORS, PROMPT, TRANSCRIPT
from armslength.trial.attempt_spec import AttemptSpec, Layer
from armslength.trial.endings import UNFLAGGED
from armslength.trial.stored_attempt import StoredAttempt

Flags = dict[str, list[str]]  # with the reasons for each


class AttemptLog:
    """The requests and the transcript in an attempt's folder. Reading them needs no task."""

    def __init__(self, spec: AttemptSpec, store: TreeStore, folder: Path) -> None:
        self._spec = spec
        self._store = store
        self._folder = folder
        self.conversation = read_conversation(folder)
        self.events = spec.treatment.program.read_events(json_lines(folder / TRANSCRIPT))

    def delivery(self, accept_cuts: tuple[str, ...], other_arms: Sequence[Arm]) -> DeliveryReport:
        """Whether the attempt's own layer reached the model, and no other arm's did."""
        treatment = self._spec.treatment
        layer = treatment.layer
        parts = self._parts(layer)
        if layer.preflight:
            advice = (self._folder / ADVICE).read_text("utf-8", "replace")
            if advice.strip():
                parts.append(Part("prompt", "the preflight's output", advice))
        other_parts = {arm.name: self._parts(Layer.of(arm)) for arm in other_arms}
        prompt = (self._folder / PROMPT).read_text("utf-8")
        given = [self._store[tree] for tree in (layer.files, layer.home, self._spec.fixture)]
        audit = DeliveryAudit(treatment.agent.kind, self.conversation, self.events, treatment.model)
        return audit.report(parts, accept_cuts, other_parts, [prompt, *given])

    def _parts(self, layer: Layer) -> list[Part]:
        agent = self._spec.treatment.agent.kind
        parts = find_parts(self._store[layer.files], self._store[layer.home], agent)
        if layer.preamble.strip():
            parts.append(Part("prompt", "the preamble", layer.preamble))
        return parts

    def printed_texts(self) -> Iterator[str]:
        """All that the agent printed, as it is and with any JSON decoded."""
        for name in (TRANSCRIPT, AGENT_ERRORS):
            path = self._folder / name
            yield from leaks.texts_of(Entry("file", path, path.stat().st_size))
            for event in json_lines(path):
                yield from strings(event)


class AttemptAudit:
    """The audits of a trial's attempt: delivery, receipts, leaks and the other flags."""

    def __init__(self, stored: StoredAttempt) -> None:
        self._stored = stored
        self._spec = stored.spec
        self._store = stored.store
        self._log = AttemptLog(stored.spec.attempt, stored.store, stored.folder)

    @property
    def lacked_model(self) -> bool:
        """Whether the agent sent requests in a run that names no model."""
        return bool(self._log.conversation.requests) and not self._spec.attempt.treatment.model

    @cached_property
    def delivery(self) -> DeliveryReport:
        return self._log.delivery(self._spec.arm.accept_cuts, self._spec.other_arms)

    @cached_property
    def steps(self) -> list[Step] | None:
        """None if nothing shows the agent's tools."""
        return read_steps(
            self._spec.attempt.treatment.program,
            self._log.conversation,
            self._log.events,
            root=self._spec.environment.login.workdir,
            was_stopped=self._stored.attempt.ending not in UNFLAGGED,
        )

    @cached_property
    def receipts(self) -> ReceiptReport:
        arm = self._spec.arm
        audit = ReceiptAudit(
            arm.receipts,
            self._store[arm.files],
            self._stored.changes,
            self.steps,
            shows_subagents=self._spec.attempt.treatment.program.is_known,
        )
        return audit.report()

    def skill_use(self) -> SkillUse | None:
        was_cut_short = (
            self._stored.attempt.ending not in UNFLAGGED or self._log.events.used_all_turns
        )
        if self.delivery.skill_use == "listed" and was_cut_short:
            return "cut_short"  # it might yet have been opened
        return self.delivery.skill_use

    def flags(self) -> Flags:
        attempt = self._stored.attempt
        denied_tools = dict.fromkeys(self._log.events.denied_tools)
        reasons = {
            "leak": self._leaks(),
            "out_of_scope": self._out_of_scope(),
            "refusal": [f"the provider refused a request: {why}" for why in attempt.refusals],
            "web_tool": [f"the gateway refused {tool}" for tool in attempt.web_tools],
            "permission_denied": [
                f"the layer's permissions or hooks denied a call of {quote(tool)}"
                for tool in denied_tools
            ],
            "service_ended": [f"{name} ended before the agent" for name in attempt.ended_services],
        }
        flags = {flag: found for flag, found in reasons.items() if found}
        if attempt.ending not in UNFLAGGED:
            flags.setdefault(attempt.ending, [])
        if self._log.events.used_all_turns:
            flags.setdefault("turn_limit", [])
        if self._took_no_action():
            flags["no_action"] = []
        return flags

    def _out_of_scope(self) -> list[str]:
        if not self._spec.task.has_oracle:
            return []
        return self._stored.changes.out_of_scope(self._stored.submission)

    def _took_no_action(self) -> bool:
        config = self._spec.task.config
        asks_for_change = self._spec.task.has_oracle or config.commit  # others may want an answer
        if config.no_change or not asks_for_change:
            return False
        if config.container or not self._stored.has_tree:  # its work may be where we cannot see
            return False
        return not self._stored.changes.meant

    def _leaks(self) -> list[str]:
        task = self._spec.task
        arm = self._spec.arm
        conversation = self._log.conversation
        places = {
            "the requests": [*conversation.given, *conversation.fetched, *conversation.said],
            "the transcript": self._log.printed_texts(),
            "the tree": self._written_texts(),
        }
        home = self._store[arm.home]
        given_trees = [self._store[task.base], self._store[arm.files], home]
        given = Given(f"{arm.preamble}\n{task.issue}", given_trees)
        found = leaks.find_leaks(self._spec.secrets, places, given)

        login = self._spec.environment.login
        if login.workdir == login.home:
            home = {**home, **self._stored.start}
        # What a preflight installs in HOME is not recorded, and is part of the layer.
        if not arm.preflight:
            found += user_level_files(conversation, home, login.home, given)
        if conversation.used_hosted_tool or self._log.events.searched_web:
            found.append("the agent got results from a hosted web tool")
        return found

    def _written_texts(self) -> Iterator[str]:
        changes = self._stored.changes
        for path in changes.all:
            if path in changes.after:
                yield from leaks.texts_of(changes.after[path])
