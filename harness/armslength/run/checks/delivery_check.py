"""Before money is spent: a free rehearsal of each arm, to prove that its layer arrives."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.audit.delivery import DeliveryReport
from armslength.errors import InputError, Interrupted, SandboxError, SetupError
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.scripted import ScriptedModel
from armslength.layers.parts import is_agent_file, skills_of
from armslength.results.records import PartDelivery
from armslength.run.progress import Progress
from armslength.storage import scratch_directory
from armslength.trees import Tree
from armslength.trial.audits import Audit
from armslength.trial.capture import StoredAttempt
from armslength.trial.endings import ENDINGS
from armslength.trial.spec import TrialSpec
from armslength.trial.steps import run_attempt
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

SMOKE_FILE = "armslength-smoke.txt"
MAX_FAULTS_SHOWN = 8
Layers = dict[str, list[PartDelivery]]  # by arm


def instruction_files(base: Tree) -> Tree:
    """A fixture's own, which all arms get and which can shadow or crowd out a layer."""
    return {path: entry for path, entry in trees.files(base).items() if is_agent_file(path)}


def prove_delivery(workbench: Workbench, specs: Sequence[TrialSpec], progress: Progress) -> Layers:
    """Each arm's parts. It is tried once for each kind of fixture and image."""
    distinct: dict[object, TrialSpec] = {}
    for spec in specs:
        own = trees.digest(instruction_files(workbench.trees[spec.task.base]))
        distinct.setdefault(
            (spec.arm.name, spec.arm.files, spec.arm.home, spec.environment.image, own), spec
        )
    reports: dict[tuple[str, str], DeliveryReport] = {}

    def keep(spec: TrialSpec, report: DeliveryReport) -> None:
        reports[spec.arm.name, spec.task.name] = report
        progress.advance()

    progress.begin("Free rehearsals to prove delivery", len(distinct))
    finish_each(workbench, lambda spec: _probe(workbench, spec), distinct.values(), keep)
    layers: Layers = {}
    faults: dict[str, dict[str, str]] = {}
    notes: dict[str, str] = {}
    for (arm, task), report in sorted(reports.items()):
        if arm not in layers:
            progress.layer_proved(arm, layers.setdefault(arm, report.parts))
        for note in report.notes:
            notes.setdefault(note, f"{arm}: {note}.")
        for fault in report.faults:
            faults.setdefault(arm, {}).setdefault(fault, f"arms/{arm}, on {task}: {fault}.")
    for note in notes.values():
        progress.warn(note)
    if faults:
        in_turns = zip_longest(*(own.values() for own in faults.values()))
        lines = [line for turn in in_turns for line in turn if line]
        more = (
            [f"And {len(lines) - MAX_FAULTS_SHOWN} more."] if len(lines) > MAX_FAULTS_SHOWN else []
        )
        cut = [p.name for r in reports.values() for p in r.parts if p.problem and not p.accepted]
        advice = "Nothing was spent."
        if cut:
            advice += (
                " To test a layer as it really arrives, name its cut or missing parts in "
                f'arm.toml: accept_cuts = ["{cut[0]}"].'
            )
        raise InputError("\n".join([*lines[:MAX_FAULTS_SHOWN], *more, advice]))
    return layers


def _probe(workbench: Workbench, spec: TrialSpec) -> DeliveryReport:
    """Its notes include the skills that fail when they are opened."""
    report = _rehearse(workbench, spec, [])
    # claude runs a skill's !`commands` as it opens it. They may need arguments that we lack, so
    # their failure is a warning and does not stop the run.
    skills = skills_of(spec.arm, workbench.trees, spec.agent.kind)
    with_commands = [skill.name for skill in skills if "!`" in skill.body or "```!" in skill.body]
    if not with_commands or spec.arm.invoke:
        return report
    known = {part.problem for part in report.parts}
    opened = _rehearse(workbench, spec, with_commands).parts
    failures = [part.problem for part in opened if part.problem and part.problem not in known]
    return replace(report, notes=[*report.notes, *failures])


def _rehearse(workbench: Workbench, spec: TrialSpec, skills: Sequence[str]) -> DeliveryReport:
    """The scripted model opens these skills, and writes a file."""
    agent = AGENTS[spec.agent.kind]
    assert isinstance(agent, Rehearsable)
    # A hook may send the agent back to work for ever.
    limits = spec.environment.limits.model_copy(update={"turns": 4, "timeout_s": 300})
    spec = replace(spec, environment=replace(spec.environment, limits=limits))
    turn = [agent.shell(f"touch {SMOKE_FILE}"), agent.write(f"{SMOKE_FILE}.new", "rehearsal\n")]
    turn += [agent.open_skill(path) for path in skills]
    with scratch_directory() as scratch:
        folder = scratch / "attempt"
        terms = GatewaySettings(ScriptedModel([[turn]]))
        attempt = run_attempt(spec, workbench, terms, spec.model or agent.rehearsal_model, folder)
        if attempt.ending == "interrupted":
            raise Interrupted
        where = f"arms/{spec.arm.name}, on {spec.task.name}"
        if ENDINGS[attempt.ending].action != "grade":
            kind = SandboxError if attempt.ending in ("engine", "disk_full") else SetupError
            raise kind(f"{where}: {attempt.reason}\nNothing was spent. Mend that, and run again.")
        remains = StoredAttempt(spec, workbench.trees, attempt, folder)
        report = Audit(remains).delivery()
        # An image's working directory may be closed to its user.
        may_forbid = spec.task.config.container or any(p.kind == "hook" for p in report.parts)
        if not (may_forbid or any(SMOKE_FILE in path for path in remains.changes.all)):
            raise SetupError(
                f"{where}: the agent was asked for one file, and wrote none. Nothing was spent. "
                "Check that agent.args and the arm's settings leave it its tools, with no 'ask' "
                "permission for them."
            )
        if attempt.web_tools:
            raise InputError(
                f"{where}: the agent asks for {attempt.web_tools[0]}, and the gateway refuses "
                "hosted tools. Turn it off in agent.args or the arm's settings."
            )
    return report
