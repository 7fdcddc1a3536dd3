"""Before money is spent: a free rehearsal of each arm, to prove that its layer arrives."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from armslength import trees
from armslength.agents.agent import Rehearsable
from armslength.audit.delivery_report import DeliveryReport
from armslength.audit.plugin_delivery import served_suffixes
from armslength.errors import InputError, Interrupted, SandboxError, SetupError
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.scripted import Turn
from armslength.layers.part import Part
from armslength.layers.parts import find_parts, is_agent_file, skills_of
from armslength.results.trial_records import Attempt, PartDelivery
from armslength.run.preparation import Preparation
from armslength.run.progress import Progress
from armslength.storage import scratch_directory
from armslength.study.model import Arm, TreeStore
from armslength.trees import Tree
from armslength.trial.attempt import run_attempt
from armslength.trial.attempt_files import CHANGES
from armslength.trial.attempt_spec import AttemptSpec
from armslength.trial.audits import AttemptLog
from armslength.trial.endings import ENDINGS
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

SMOKE_FILE = "armslength-smoke.txt"
PROBE_LIMITS = {"turns": 4, "timeout_s": 300}  # a hook may send the agent back to work for ever
MAX_FAULTS_SHOWN = 8
Layers = dict[str, list[PartDelivery]]  # by arm
Reports = Mapping[tuple[str, str], DeliveryReport]  # by arm and task


@dataclass(frozen=True)
class DeliveryProbe:
    """One free attempt that shows how an arm's layer arrives on one task's fixture."""

    task: str
    arm: Arm
    other_arms: Sequence[Arm]
    attempt: AttemptSpec

    @property
    def where(self) -> str:
        return f"arms/{self.arm.name}, on {self.task}"


def instruction_files(base: Tree) -> Tree:
    """A fixture's own, which all arms get and which can shadow or crowd out a layer."""
    return {path: entry for path, entry in trees.files(base).items() if is_agent_file(path)}


def prove_delivery(prepared: Preparation) -> Layers:
    """How the parts of each arm's layer arrive. It raises if one does not."""
    progress = prepared.progress
    probes = _distinct_probes(prepared)
    reports: dict[tuple[str, str], DeliveryReport] = {}

    def keep(probe: DeliveryProbe, report: DeliveryReport) -> None:
        reports[probe.arm.name, probe.task] = report
        progress.advance()

    progress.begin("Free rehearsals to check that each layer reaches the model", len(probes))
    finish_each(prepared.workbench, partial(_run_probe, prepared.workbench), probes, keep)

    in_order = dict(sorted(reports.items()))
    layers: Layers = {}
    for (arm, _), report in in_order.items():
        if arm not in layers:
            layers[arm] = report.parts
            progress.layer_proved(arm, report.parts)
    _warn_of_notes(in_order, progress)
    _refuse_faults(in_order)
    return layers


def _distinct_probes(prepared: Preparation) -> list[DeliveryProbe]:
    """An arm is tried once for each image, and each set of instruction files in the fixtures."""
    probes: dict[object, DeliveryProbe] = {}
    for task, arm, repeat in prepared.plan.order():
        attempt = prepared.attempt_spec(task, arm, repeat, keeps_agent_limits=False)
        if not attempt.treatment.program.is_known:  # no script can drive it
            continue
        own_instructions = trees.digest(instruction_files(prepared.workbench.trees[task.base]))
        kind = (arm.name, attempt.treatment.layer, attempt.environment.image, own_instructions)
        if kind not in probes:
            other_arms = prepared.other_arms(task, arm)
            probes[kind] = DeliveryProbe(task.name, arm.on(task.name), other_arms, attempt)
    return list(probes.values())


def _warn_of_notes(reports: Reports, progress: Progress) -> None:
    shown = set()
    for (arm, _), report in reports.items():
        for note in report.notes:
            if note not in shown:
                shown.add(note)
                progress.warn(f"{arm}: {note}.")


def _refuse_faults(reports: Reports) -> None:
    by_arm: dict[str, dict[str, str]] = {}
    for (arm, task), report in reports.items():
        for fault in report.faults:
            by_arm.setdefault(arm, {}).setdefault(fault, f"arms/{arm}, on {task}: {fault}.")
    if not by_arm:
        return
    # The arms take turns, so that one with many faults does not hide the others.
    faults: list[str] = []
    for turn in zip_longest(*(own.values() for own in by_arm.values())):
        faults.extend(filter(None, turn))
    lines = faults[:MAX_FAULTS_SHOWN]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"And {len(faults) - MAX_FAULTS_SHOWN} more.")
    advice = "No trial was run."
    cut_part = _first_cut_part(reports.values())
    if cut_part is not None:
        advice += (
            " To test a layer as it really arrives, name its cut or missing parts in "
            f'arm.toml: accept_cuts = ["{cut_part}"].'
        )
    raise InputError("\n".join([*lines, advice]))


def _first_cut_part(reports: Iterable[DeliveryReport]) -> str | None:
    for report in reports:
        for part in report.parts:
            if part.problem and not part.accepted:
                return part.name
    return None


def _run_probe(workbench: Workbench, probe: DeliveryProbe) -> DeliveryReport:
    """Its notes include the skills that fail when they are opened."""
    report = _rehearse(workbench, probe, skills=[])
    # claude runs a skill's !`commands` as it opens it. They may need arguments that we lack, so
    # their failure is a warning and does not stop the run.
    skills = skills_of(probe.arm, workbench.trees, probe.attempt.treatment.agent.kind)
    with_commands = [skill for skill in skills if "!`" in skill.body or "```!" in skill.body]
    if not with_commands or probe.arm.invoke:
        return report
    known = {part.problem for part in report.parts}
    notes = list(report.notes)
    for part in _rehearse(workbench, probe, with_commands).parts:
        if part.problem and part.problem not in known:
            notes.append(part.problem)
    return replace(report, notes=notes)


def _rehearse(workbench: Workbench, probe: DeliveryProbe, skills: Sequence[Part]) -> DeliveryReport:
    """The scripted model opens these skills, and writes a file."""
    agent = probe.attempt.treatment.program
    assert isinstance(agent, Rehearsable)
    environment = probe.attempt.environment
    limits = environment.limits.model_copy(update=PROBE_LIMITS)
    spec = replace(probe.attempt, environment=replace(environment, limits=limits))
    turn = [agent.shell(f"touch {SMOKE_FILE}"), agent.write(f"{SMOKE_FILE}.new", "rehearsal\n")]
    turn += [agent.open_skill(skill.path, skill.labels[0]) for skill in skills]
    turns = [turn, *_turns_for_language_servers(agent, probe.arm, workbench.trees)]

    with scratch_directory() as scratch:
        folder = scratch / "attempt"
        attempt = run_attempt(spec, workbench, GatewaySettings(), folder, script=[turns])
        _refuse_failed_attempt(probe, attempt)
        log = AttemptLog(spec, workbench.trees, folder)
        report = log.delivery(probe.arm.accept_cuts, probe.other_arms)
        # A hook or a plugin may forbid the write, and an image may close its working directory.
        may_forbid = any(part.kind in ("hook", "plugin") for part in report.parts)
        if not (may_forbid or environment.own_login or _wrote_smoke_file(folder)):
            raise SetupError(
                f"{probe.where}: the agent was asked for one file, and wrote none. Nothing was "
                "spent. Check that agent.args and the arm's settings leave it its tools, with no "
                "'ask' permission for them."
            )
    if attempt.web_tools:
        raise InputError(
            f"{probe.where}: the agent asks for {attempt.web_tools[0]}, and the gateway refuses "
            "hosted tools. Turn it off in agent.args or the arm's settings."
        )
    return report


def _turns_for_language_servers(agent: Rehearsable, arm: Arm, store: TreeStore) -> list[Turn]:
    """Such a server starts only when it is asked about a file."""
    paths = []
    for part in find_parts(store[arm.files], store[arm.home], agent.kind):
        if part.kind == "lsp":
            paths += [SMOKE_FILE + suffix for suffix in served_suffixes(part)[:1]]
    questions = [call for path in paths for call in agent.ask_language_server(path)]
    return [[agent.shell(shlex.join(["touch", *paths]))], questions] if questions else []


def _refuse_failed_attempt(probe: DeliveryProbe, attempt: Attempt) -> None:
    if attempt.ending == "interrupted":
        raise Interrupted
    if ENDINGS[attempt.ending].action == "grade":
        return
    message = f"{probe.where}: {attempt.reason}\nNo trial was run. Fix that, and run again."
    if attempt.ending in ("engine", "disk_full"):
        raise SandboxError(message)
    raise SetupError(message)


def _wrote_smoke_file(folder: Path) -> bool:
    if not (folder / CHANGES).exists():
        return False
    return any(SMOKE_FILE in path for path in trees.read_archive(folder / CHANGES))
