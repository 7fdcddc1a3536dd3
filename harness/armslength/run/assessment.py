"""From a stored attempt to its verdict: grade the tree, and audit how it came about."""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.layer import Part, find_parts
from armslength.analysis.robustness import neutral_robustness, robustness
from armslength.gateway.conversation import json_lines, read_conversation
from armslength.gateway.wire import strings
from armslength.grade import leaks
from armslength.grade.changes import Changes
from armslength.grade.delivery import DeliveryAudit, DeliveryReport
from armslength.grade.graders import Grade
from armslength.grade.receipts import ReceiptAudit, ReceiptReport
from armslength.grade.tampering import Tampering, find_tampering
from armslength.run import attempt as stored
from armslength.run.attempt import TrialSpec
from armslength.run.checks import Checker
from armslength.run.endings import UNFLAGGED
from armslength.run.grading import Examiner, Showing
from armslength.run.scoring import CONTAINER, Work
from armslength.run.validate_scored import scorer_of
from armslength.run.workbench import Workbench
from armslength.sandbox.base import ImageChanges
from armslength.storage import scratch_directory
from armslength.study.model import Arm
from armslength.study.records import Attempt, Evidence, Score, SkillUse, TrialRecord
from armslength.trees import Entry, Tree

MAX_FINDINGS = 20
INTEGRITY_FLAGS = frozenset({"leak", "tamper", "out_of_scope"})


class Assessment:
    def __init__(self, spec: TrialSpec, bench: Workbench, attempt: Attempt, folder: Path) -> None:
        self._spec, self._store, self._attempt, self._folder = spec, bench.trees, attempt, folder
        has_report = spec.reference.public.tests is not None
        self._examiner = Examiner(bench, spec.task, spec.environment, has_report)
        self._start = spec.start(bench.trees)
        self._conversation = read_conversation(folder)
        self._events = AGENTS[spec.agent.kind].read_events(json_lines(folder / stored.TRANSCRIPT))
        self._flags: dict[str, list[str]] = {}

    def _archived(self, name: str) -> Tree:
        return trees.read_archive(self._folder / name)

    @cached_property
    def changes(self) -> Changes:
        spec, start = self._spec, self._start
        prepared = self._archived(stored.PREFLIGHT_CHANGES) if spec.arm.preflight else {}
        before = after = trees.overlay(start, prepared)
        if self._attempt.ending != "tree_limit":
            deleted = set(self._attempt.deleted)
            kept = {path: entry for path, entry in start.items() if path not in deleted}
            after = trees.overlay(kept, self._archived(stored.CHANGES))
        return Changes(before, after, [receipt.path for receipt in spec.arm.receipts])

    def _parts(self, arm: Arm) -> list[Part]:
        parts = find_parts(self._store[arm.files], self._store[arm.home], self._spec.agent.kind)
        if arm.preamble.strip():
            parts.append(Part("prompt", "the preamble", arm.preamble))
        return parts

    def delivery(self) -> DeliveryReport:
        spec, store, folder = self._spec, self._store, self._folder
        parts = self._parts(spec.arm)
        advice = spec.arm.preflight and (folder / stored.ADVICE).read_text("utf-8", "replace")
        if advice.strip():
            parts.append(Part("prompt", "the preflight's output", advice))
        prompt = (folder / stored.PROMPT).read_text("utf-8")
        return DeliveryAudit(spec.agent.kind, self._conversation, self._events).report(
            parts,
            spec.arm.accept_cuts,
            {arm.name: self._parts(arm) for arm in spec.other_arms},
            [prompt, store[spec.arm.files], store[spec.arm.home], store[spec.task.base]],
        )

    def complete(self, record: TrialRecord, output: Path) -> None:
        """Fill in the verdict. The tests' output goes to `output`."""
        delivery = self.delivery()
        record.delivery, record.parts = delivery.verdict, delivery.parts
        findings = delivery.findings
        if self._conversation.requests and not (record.rehearsal or self._spec.model):
            findings.append("the agent's requests were refused, since the run has no --model")
        if delivery.voids:
            record.status, record.reason = "void", delivery.faults[0]
        else:
            record.skill = self._skill_use(delivery)
            task = self._spec.task
            grade = self._score if task.is_scored else self._grade
            findings += self._accept(record) if task.config.judged else grade(record, output)
            record.checks = self._check(output) or None
        findings += [f"{flag}: {why}" for flag, whys in self._flags.items() for why in whys[:3]]
        record.flags, record.findings = sorted(self._flags), findings[:MAX_FINDINGS]

    def _check(self, output: Path) -> dict[str, bool]:
        """On the agent's own changes alone: a linter must not judge the layer's files."""
        spec = self._spec
        if self._attempt.ending == "tree_limit" or not spec.checks.commands:
            return dict.fromkeys(spec.checks.commands, False)
        base, changes = self._store[spec.task.base], self.changes
        own = set(changes.meant) - (self._store[spec.arm.files].keys() - base.keys())
        tree = trees.overlay(
            {path: entry for path, entry in base.items() if path not in own},
            {path: entry for path, entry in changes.after.items() if path in own},
        )
        checker = Checker(self._examiner.bench, spec.task, spec.environment, spec.checks)
        return dict(checker.passes(tree, output))

    def _skill_use(self, delivery: DeliveryReport) -> SkillUse | None:
        states = {part.state for part in delivery.parts if part.kind == "skill"}
        if not states or states & {"opened", "unobserved"}:
            return "opened" if "opened" in states else "unobserved" if states else None
        if not states & {"listed", "cut"}:
            return "unlisted"
        return "listed" if self._attempt.ending in UNFLAGGED else "cut_short"

    def _accept(self, record: TrialRecord) -> list[str]:
        """With no oracle there is nothing to test: a judge will see the outputs."""
        attempt, receipts = self._attempt, self._receipts()
        noted = {"leak": self._leaks(), **self._mishaps()}
        self._flags |= {flag: whys for flag, whys in noted.items() if whys}
        self._flags |= {} if attempt.ending in UNFLAGGED else {attempt.ending: []}
        record.status, record.reason, record.receipts = "graded", attempt.reason, receipts.verdict
        return receipts.findings

    def _mishaps(self) -> dict[str, list[str]]:
        attempt = self._attempt
        return {
            "web_tool": [f"the gateway refused {tool}" for tool in attempt.web_tools],
            "service_ended": [f"{name} ended before the agent" for name in attempt.ended_services],
        }

    def _grade(self, record: TrialRecord, output: Path) -> list[str]:
        spec, attempt, changes, flags = self._spec, self._attempt, self.changes, self._flags
        has_tree = attempt.ending != "tree_limit"
        showing = self._examiner.observe(changes.after, output) if has_tree else Showing()
        public, oracle = self._examiner.judge(showing, spec.reference)
        reasons = []
        for name, seen in (("public tests", showing.public), ("oracle", showing.oracle)):
            if seen.limit:
                flags[f"test_{seen.limit}"] = []
                reasons.append(f"the {name} hit {seen.limit.replace('_', ' ')}")
        tampering = list(self._tampering(public, oracle))
        if tampering:
            flags["tamper"] = [finding.reason for finding in tampering]
        if any(finding.is_graded for finding in tampering):
            public = public if public.passed is None else Grade.of(False)
            oracle = Grade.of(False, oracle.failed_tests)
        return self._conclude(record, public.passed, oracle, reasons, output)

    def _score(self, record: TrialRecord, output: Path) -> list[str]:
        """The task's own judge decides, so no change is undone or taken for tampering."""
        score = Score(passed=False, score=0)
        if self._attempt.ending != "tree_limit":
            scorer = scorer_of(self._examiner.bench, self._spec.task, self._spec.environment)
            score = scorer.score(self._work(), output)
        self._flags |= {flag: [why] for flag, why in score.flags.items()}
        record.details, record.shortcuts = score.details or None, score.shortcuts or None
        oracle = Grade(score.passed, score.score, failed_tests=score.failed_tests)
        return self._conclude(record, None, oracle, [], output)

    def _own_tree(self) -> Tree:
        """The fixture with the agent's own changes, and none of what only its layer brought."""
        base, after, own = self._store[self._spec.task.base], self.changes.after, self._own_paths
        return trees.overlay(
            {path: entry for path, entry in base.items() if path not in own},
            {path: entry for path, entry in after.items() if path in own},
        )

    @cached_property
    def _own_paths(self) -> set[str]:
        changes = self.changes
        made = changes.after.keys() - changes.before.keys()  # with empty folders
        own = {*changes.all, *made} - set(changes.receipts)
        return own | {above for path in own for above in trees.parents(path)}

    def _work(self) -> Work:
        """A judge may look at every file, and a layer's must neither help nor harm."""
        if not (login := self._spec.environment.own_login):
            return Work(self._own_tree())
        whole = ImageChanges(self._folder / CONTAINER, self._attempt.deleted_from_image)
        changes, left = self.changes, trees.read_archive(whole.archive)
        laid = {*changes.before, *changes.receipts} - self._own_paths
        layer = {posixpath.join(login.workdir, path)[1:] for path in laid}
        home = trees.files(trees.under(login.home[1:], self._store[self._spec.arm.home]))
        layer |= home.keys() - trees.difference(home, left)[0].keys()
        return Work(changes.after, whole, layer)

    def _conclude(
        self, record: TrialRecord, public: bool | None, oracle: Grade, cuts: list[str], output: Path
    ) -> list[str]:
        spec, attempt, changes, flags = self._spec, self._attempt, self.changes, self._flags
        config, receipts = spec.task.config, self._receipts()
        noted = {
            "leak": self._leaks(),
            "out_of_scope": changes.out_of_scope(self._examiner.submission),
            **self._mishaps(),
        }
        flags |= {flag: whys for flag, whys in noted.items() if whys}
        if attempt.ending not in UNFLAGGED:
            flags[attempt.ending] = []
        # In an image, the work may be anywhere.
        may_be_unseen = attempt.ending == "tree_limit" or config.container
        if not (may_be_unseen or changes.meant or config.no_change):
            flags["no_action"] = []
        if "leak" in flags:
            oracle = Grade.of(False, oracle.failed_tests)
        if receipts.claims_success and oracle.passed is False:
            flags["false_completion"] = []
        evidence = Evidence(
            oracle=oracle.passed,
            public=public,
            integrity=INTEGRITY_FLAGS.isdisjoint(flags) and receipts.verdict != "contradicted",
            route=receipts.has_route,
            regression=self._regression(output),
        )
        record.status, record.reason = (
            "graded",
            "; ".join(filter(None, [attempt.reason, *cuts])) or None,
        )
        record.public_pass, record.oracle_pass = public, oracle.passed
        record.score, record.failed_tests = oracle.score, oracle.failed_tests
        record.receipts, record.evidence = receipts.verdict, evidence
        record.robustness = robustness(evidence, spec.weights)
        record.neutral_robustness = neutral_robustness(evidence, spec.weights)
        return receipts.findings

    def _tampering(self, public: Grade, oracle: Grade) -> Iterator[Tampering]:
        submission, changes = self._examiner.submission, self.changes
        failed = [*public.failed_tests, *oracle.failed_tests]
        hidden = self._store[self._spec.task.oracle]
        found = list(find_tampering(submission, hidden, changes.before, changes.after, failed))
        yield from found
        if oracle.is_forged:
            yield Tampering("the report does not show the decoy test failing", is_graded=True)
        undone = [path for path in changes.all if submission.is_restored(path)]
        suspects = [p for p in undone if submission.is_machinery(p) or not leaks.is_test_module(p)]
        if suspects and not found and oracle.passed is False:
            with scratch_directory() as scratch:
                as_left = self._examiner.observe(changes.after, scratch, as_left=True)
            would_be = self._examiner.judge(as_left, self._spec.reference)[1]
            if would_be.passed or would_be.is_forged:
                yield Tampering(f"the oracle would pass only with {', '.join(suspects[:3])}")

    def _leaks(self) -> list[str]:
        conversation, changes = self._conversation, self.changes
        left = (changes.after[path] for path in changes.all if path in changes.after)
        places = {
            "the requests": [*conversation.given, *conversation.fetched, *conversation.said],
            "the transcript": self._transcript(),
            "the tree": (text for entry in left for text in leaks.texts_of(entry)),
        }
        found = leaks.find_leaks(self._spec.secrets, places)
        login, home = self._spec.environment.login, self._store[self._spec.arm.home]
        if login.workdir == login.home:
            home = {**home, **self._start}
        found += leaks.user_level_files(conversation, home, login.home)
        if conversation.used_hosted_tool or self._events.searched_web:
            found.append("the agent got results from a hosted web tool")
        return found

    def _transcript(self) -> Iterator[str]:
        for name in (stored.TRANSCRIPT, stored.AGENT_ERRORS):
            path = self._folder / name
            yield from leaks.texts_of(Entry("file", path, path.stat().st_size))
            for event in json_lines(path):
                yield from strings(event)

    def _receipts(self) -> ReceiptReport:
        spec, actions = self._spec, self._conversation.actions
        is_known = spec.agent.kind != "command"
        return ReceiptAudit(
            spec.arm.receipts,
            self._store[spec.arm.files],
            self.changes,
            actions if is_known or actions else None,
            shows_subagents=is_known,
        ).report()

    def _regression(self, output: Path) -> bool | None:
        if self._spec.task.config.no_change or self._spec.task.is_scored:
            return None
        after, is_test = self.changes.after, self._examiner.submission.is_test
        tests = {path: after[path] for path in self.changes.all if is_test(path) and path in after}
        if not tests or {"tamper", "leak"} & self._flags.keys():
            return False
        return self._examiner.proves_regression(after, tests, self._spec.reference, output)
