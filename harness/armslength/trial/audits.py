"""How an attempt came about, from its requests, transcript and tree. It needs no sandbox."""

from collections.abc import Iterator

from armslength.agents import AGENTS
from armslength.audit import leaks
from armslength.audit.delivery import DeliveryAudit, DeliveryReport
from armslength.audit.derivable import Given
from armslength.audit.hooks_and_servers import quote
from armslength.audit.receipts import ReceiptAudit, ReceiptReport
from armslength.gateway.conversation import read_conversation
from armslength.gateway.untrusted_json import json_lines, strings
from armslength.layers.parts import Part, find_parts
from armslength.results.records import SkillUse
from armslength.study.model import Arm
from armslength.trees import Entry
from armslength.trial.capture import StoredAttempt
from armslength.trial.endings import UNFLAGGED
from armslength.trial.trial_folder import ADVICE, AGENT_ERRORS, PROMPT, TRANSCRIPT


class Audit:
    def __init__(self, remains: StoredAttempt) -> None:
        self._remains, self._spec, self._store = remains, remains.spec, remains.store
        self._conversation = read_conversation(remains.folder)
        agent = AGENTS[remains.spec.agent.kind]
        self._events = agent.read_events(json_lines(remains.folder / TRANSCRIPT))

    @property
    def has_requests(self) -> bool:
        return bool(self._conversation.requests)

    def delivery(self) -> DeliveryReport:
        spec, store, folder = self._spec, self._store, self._remains.folder
        parts = self._parts(spec.arm)
        advice = spec.arm.preflight and (folder / ADVICE).read_text("utf-8", "replace")
        if advice.strip():
            parts.append(Part("prompt", "the preflight's output", advice))
        prompt = (folder / PROMPT).read_text("utf-8")
        return DeliveryAudit(spec.agent.kind, self._conversation, self._events, spec.model).report(
            parts,
            spec.arm.accept_cuts,
            {arm.name: self._parts(arm) for arm in spec.other_arms},
            [prompt, store[spec.arm.files], store[spec.arm.home], store[spec.task.base]],
        )

    def _parts(self, arm: Arm) -> list[Part]:
        parts = find_parts(self._store[arm.files], self._store[arm.home], self._spec.agent.kind)
        if arm.preamble.strip():
            parts.append(Part("prompt", "the preamble", arm.preamble))
        return parts

    def skill_use(self, delivery: DeliveryReport) -> SkillUse | None:
        if delivery.skill_use == "listed" and self._remains.attempt.ending not in UNFLAGGED:
            return "cut_short"  # it might yet have been opened
        return delivery.skill_use

    def flags(self) -> dict[str, list[str]]:
        """With the reasons for each."""
        remains, attempt, config = self._remains, self._remains.attempt, self._spec.task.config
        noted = {
            "leak": self._leaks(),
            "out_of_scope": []
            if config.judged
            else remains.changes.out_of_scope(remains.submission),
            "refusal": [f"the provider refused a request: {why}" for why in attempt.refusals],
            "web_tool": [f"the gateway refused {tool}" for tool in attempt.web_tools],
            "permission_denied": [
                f"the layer's permissions or hooks denied a call of {quote(tool)}"
                for tool in dict.fromkeys(self._events.denied_tools)
            ],
            "service_ended": [f"{name} ended before the agent" for name in attempt.ended_services],
        }
        flags = {flag: whys for flag, whys in noted.items() if whys}
        if attempt.ending not in UNFLAGGED:
            flags.setdefault(attempt.ending, [])
        may_be_unseen = not remains.has_tree or config.container  # in an image it may be anywhere
        if not (may_be_unseen or remains.changes.meant or config.no_change or config.judged):
            flags["no_action"] = []
        return flags

    def _leaks(self) -> list[str]:
        conversation, changes = self._conversation, self._remains.changes
        left = (changes.after[path] for path in changes.all if path in changes.after)
        places = {
            "the requests": [*conversation.given, *conversation.fetched, *conversation.said],
            "the transcript": self._transcript(),
            "the tree": (text for entry in left for text in leaks.texts_of(entry)),
        }
        spec, store = self._spec, self._store
        login, home = spec.environment.login, store[spec.arm.home]
        prompt = f"{spec.arm.preamble}\n{spec.task.issue}"
        given = Given(prompt, [store[spec.task.base], store[spec.arm.files], home])
        found = leaks.find_leaks(spec.secrets, places, given)
        if login.workdir == login.home:
            home = {**home, **self._remains.start}
        # What a preflight installs in HOME is not recorded, and is part of the layer.
        if not spec.arm.preflight:
            found += leaks.user_level_files(conversation, home, login.home, given)
        if conversation.used_hosted_tool or self._events.searched_web:
            found.append("the agent got results from a hosted web tool")
        return found

    def _transcript(self) -> Iterator[str]:
        for name in (TRANSCRIPT, AGENT_ERRORS):
            path = self._remains.folder / name
            yield from leaks.texts_of(Entry("file", path, path.stat().st_size))
            for event in json_lines(path):
                yield from strings(event)

    def receipts(self) -> ReceiptReport:
        spec, actions = self._spec, self._conversation.actions
        is_known = spec.agent.kind != "command"
        return ReceiptAudit(
            spec.arm.receipts,
            self._store[spec.arm.files],
            self._remains.changes,
            actions if is_known or actions else None,
            shows_subagents=is_known,
        ).report()
