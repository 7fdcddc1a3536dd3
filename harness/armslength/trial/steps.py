"""One trial, top to bottom: prepare, act, capture, grade, audit, record.

All that was paid for is on disk before grading starts. So a resumed trial and a regraded one
take this same way, and only skip the attempt.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from armslength.agents import AGENTS
from armslength.errors import Abort, Interrupted, SandboxError
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.scripted import ScriptedModel
from armslength.metrics.evidence import TrialEvidence
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.metrics.table import measure_all
from armslength.oracles.tests.graders import Grade
from armslength.results.records import MISCONDUCT, Attempt, Evidence, TrialRecord
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import make_folder, scratch_directory
from armslength.study.parsing import write_document
from armslength.trees import Tree, TreeTooLarge
from armslength.trial.acting import Actor
from armslength.trial.audits import Audit
from armslength.trial.capture import StoredAttempt, capture
from armslength.trial.git_repository import Repository
from armslength.trial.grade import Marker
from armslength.trial.rehearsal import write_script
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import ATTEMPT, CHANGES, PATCH, PREFLIGHT_CHANGES, TrialFolder
from armslength.workbench.workbench import Workbench

FAULTS = (Abort, SandboxError, Interrupted, OSError)
MAX_FINDINGS = 20
MAX_REASONS_OF_A_FLAG = 3


def run_trial(
    trial: TrialFolder,
    workbench: Workbench,
    terms: GatewaySettings,
    acted: Callable[[], None] = lambda: None,
) -> Abort | None:
    """Try once for a verdict, from what the folder holds. An abort is what stood in its way."""
    spec, model = trial.spec, trial.spec.model
    try:
        if not trial.has_work:
            if agent := trial.rehearsed:
                script = write_script(agent, spec.task, spec.arm, spec.repeat, workbench.trees)
                terms = replace(terms, upstream=ScriptedModel(script))
                model = agent.rehearsal_model
            with trial.new_attempt() as folder:
                run_attempt(spec, workbench, terms, model, folder)
            acted()
        if not trial.has_work:
            last = trial.attempts[-1]
            return Abort(last.ending, last.reason or "", last.retry_at)
        trial.save(_assess(trial, workbench))
    except FAULTS as error:
        return Abort.of(error)
    return None


def run_attempt(
    spec: TrialSpec, workbench: Workbench, terms: GatewaySettings, model: str | None, folder: Path
) -> Attempt:
    """One start of the agent. However it ends, `folder` then has an account of it and its cost."""
    actor, attempt = Actor(spec, terms, model, folder), Attempt()
    make_folder(folder)
    try:
        with scratch_directory() as scratch:
            _act(spec, workbench, actor, attempt, folder, scratch)
    except FAULTS as error:
        abort = Abort.of(error)
        attempt.ending, attempt.reason = abort.ending, str(abort)
        attempt.retry_at = abort.retry_at
    _note_requests(attempt, actor.channel)
    write_document(folder / ATTEMPT, attempt)
    actor.secrets.blank_folder(folder)  # an upstream's error or a host's name may quote one
    return attempt


def _note_requests(attempt: Attempt, channel: Channel) -> None:
    attempt.usage = channel.meter.usage
    attempt.cold_cost_usd = channel.meter.cold_cost_usd
    attempt.models = channel.meter.models or None
    attempt.rate_limits = sum(exchange.cause == "overload" for exchange in channel.exchanges)
    attempt.refusals = sorted({each.refusal for each in channel.exchanges if each.refusal})
    attempt.web_tools = sorted(channel.web_tools)


def _act(
    spec: TrialSpec,
    workbench: Workbench,
    actor: Actor,
    attempt: Attempt,
    folder: Path,
    scratch: Path,
) -> None:
    # Prepare: the fixture and the layer, as a new repository with one commit.
    environment, start = spec.environment, spec.start(workbench.trees)
    repository = Repository(scratch, start)
    wanted = SandboxSpec(
        environment.image,
        environment.limits,
        workspace=start if environment.own_login else repository.workspace,  # an image has its own
        home=workbench.trees[spec.arm.home],
        agent_files=workbench.trees[spec.agent_files],
        build=AGENTS[spec.agent.kind].build,
        secrets=actor.secrets,
    )
    with workbench.sandbox(environment, wanted, folder, actor.channel) as sandbox:
        advice, preflight_s = "", 0.0
        prepared: Tree = {}
        if spec.arm.preflight:
            advice, preflight_s = actor.preflight(sandbox)
            try:
                ready = capture(sandbox, start, folder / PREFLIGHT_CHANGES, scratch)
            except TreeTooLarge as excess:
                raise Abort("no_layer", f"the arm's preflight left {excess}") from None
            prepared, attempt.deleted_by_preflight = ready.changed, ready.deleted

        # Act: the gateway is the agent's only way out.
        outcome = actor.run_agent(sandbox, advice)
        attempt.exit_code = outcome.exit_code
        attempt.seconds = round(preflight_s + outcome.seconds, 3)

        # Capture: stop every process, and only then take the tree.
        sandbox.stop()
        attempt.ended_services = sandbox.ended_services()
        try:
            left = capture(sandbox, start, folder / CHANGES, scratch)
            attempt.deleted, attempt.deleted_from_image = left.deleted, left.deleted_from_image
        except TreeTooLarge as excess:
            left, too_large = None, f"the agent left {excess}"

    # Only now are all of its requests over. An ending that is not the agent's doing is raised.
    did_nothing = bool(left and not left.deleted and left.changed.keys() == prepared.keys())
    attempt.ending, attempt.reason = actor.ending(outcome, did_nothing)
    if left:
        repository.write_patch(left.changed, left.deleted, folder / PATCH)
    else:
        attempt.ending, attempt.reason = "tree_limit", too_large


def _assess(trial: TrialFolder, workbench: Workbench) -> TrialRecord:
    spec = trial.spec
    attempt = trial.attempts[-1]
    record = trial.blank_record()
    trial.output_folder.mkdir(exist_ok=True)
    remains = StoredAttempt(spec, workbench.trees, attempt, trial.last_folder)
    audit = Audit(remains)
    marker = Marker(workbench, remains, trial.output_folder)

    # A layer that did not arrive was not tested, so there is nothing to grade.
    delivery = audit.delivery()
    record.delivery, record.parts, findings = delivery.verdict, delivery.parts, delivery.findings
    if audit.has_requests and not (record.rehearsal or spec.model):
        findings.append("the agent's requests were refused, since the run has no --model")
    if delivery.voids:
        record.status, record.reason = "void", delivery.faults[0]
        record.findings = findings[:MAX_FINDINGS]
        return record

    # Grade: in fresh offline sandboxes, public tests before the oracle.
    marks = marker.mark()
    oracle = marks.oracle

    # Audit: what the agent did wrong is scored, never dropped.
    flags, receipts = marks.flags | audit.flags(), audit.receipts()
    if oracle and "leak" in flags:
        oracle = Grade.of(False, oracle.failed_tests)
    if oracle and oracle.passed is False and receipts.claims_success:
        flags["false_completion"] = []

    # Record.
    if oracle:
        record.public_pass, record.oracle_pass = marks.public_pass, oracle.passed
        record.score, record.failed_tests = oracle.score, oracle.failed_tests
        record.details, record.shortcuts = marks.details, marks.shortcuts
        record.evidence = Evidence(
            oracle=oracle.passed,
            public=marks.public_pass,
            integrity=flags.keys().isdisjoint(MISCONDUCT) and receipts.verdict != "contradicted",
            route=receipts.has_route,
            regression=marker.regression(is_honest=flags.keys().isdisjoint({"tamper", "leak"})),
        )
        record.robustness = robustness(record.evidence, spec.weights)
        record.neutral_robustness = neutral_robustness(record.evidence, spec.weights)
    record.checks = marker.checks() or None
    record.status, record.receipts = "graded", receipts.verdict
    record.skill = audit.skill_use(delivery)
    record.reason = "; ".join(filter(None, [attempt.reason, *marks.cuts])) or None
    reasons = [f"{flag}: {why}" for flag in flags for why in flags[flag][:MAX_REASONS_OF_A_FLAG]]
    record.flags = sorted(flags)
    record.findings = [*findings, *receipts.findings, *reasons][:MAX_FINDINGS]
    record.metrics = measure_all(
        TrialEvidence(
            trial=record,
            before=remains.changes.before,
            after=remains.changes.after if remains.has_tree else None,
            changed_paths=remains.changes.meant if remains.has_tree else None,
            usage=attempt.usage,
        )
    )
    return record
