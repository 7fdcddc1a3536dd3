"""A user's validator, run in a sandbox once on each kit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.gateway.untrusted_json import json_object
from armslength.judging.kits import Kit
from armslength.judging.masking import Mask
from armslength.judging.pairing import Blinding
from armslength.results.judgements import SIDES, Counts, KitCount
from armslength.run.progress import Progress
from armslength.run.stored.store import COUNTS, RunStore
from armslength.sandbox.execution import Command
from armslength.sandbox.layout import WORKSPACE
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.config import Limits
from armslength.study.model import TreeStore
from armslength.study.parsing import write_document
from armslength.study.programs import Program
from armslength.trees import Entry, Tree
from armslength.workbench.opening import EngineChoice, open_workbench
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

ANSWER = "/tmp/kit/answer.md"
INPUTS = "/tmp/kit/inputs"
MAX_DETAILS = 20
MAX_DETAIL_LENGTH = 300


def kit_names(blinding: Blinding) -> dict[tuple[str, str, int], str]:
    """Each trial is called by the first pair and side that it is on, such as 007-B."""
    names: dict[tuple[str, str, int], str] = {}
    for name, pair in blinding.key.pairs.items():
        for side, arm in zip(SIDES, pair.arms, strict=True):
            names.setdefault((pair.task, arm, pair.repeat), f"{name}-{side}")
    return names


@dataclass(frozen=True)
class _Job:
    name: str
    kit: Kit
    inputs: Tree
    image: str
    mask: Mask


def count_run(
    root: Path,
    name: Path | None,
    validator: Program,
    setup: str | None,
    choice: EngineChoice,
    progress: Progress,
) -> Counts:
    with RunStore.open(root, name) as store:
        blinding, used = Blinding(store), store.manifest.setup
        choice = EngineChoice(choice.sandbox or used.sandbox, choice.image, choice.jobs)
        found: dict[str, KitCount] = {}

        def jobs(workbench: Workbench) -> Iterator[_Job]:
            for (task, arm, repeat), label in kit_names(blinding).items():
                if kit := blinding.kits.kit(task, arm, repeat):
                    is_same = workbench.engine.name == used.sandbox == "docker" and not choice.image
                    wanted = used.images[task] if is_same else None
                    image = workbench.engine.resolve_image(wanted, [setup] if setup else [])
                    brief = blinding.kits.brief(task)
                    yield _Job(
                        label, kit, brief.base, image, Mask(blinding.kits.skills, brief.prompt)
                    )

        def keep(job: _Job, count: KitCount) -> None:
            found[job.name] = count
            progress.advance()

        with open_workbench(root, TreeStore(), choice, progress.notify) as workbench:
            progress.begin("Kits to check", len(wanted := list(jobs(workbench))))
            finish_each(
                workbench, lambda job: _check(workbench, job, validator, used.limits), wanted, keep
            )
        counts = Counts(validator=validator.text, kits=dict(sorted(found.items())))
        if not any(kit.assets or kit.problems for kit in found.values()):
            raise InputError(
                f"The validator found nothing to check in {len(found)} kits, so they are not "
                "shown to be clean. It starts among a trial's new and changed files."
            )
        if store.manifest.judging:
            progress.warn("the run is unblinded, so this count changes none of its results")
        else:
            write_document(store.folder / COUNTS, counts)
        return counts


def _check(workbench: Workbench, job: _Job, validator: Program, limits: Limits) -> KitCount:
    workspace = trees.overlay(job.kit.files)
    spec = SandboxSpec(job.image, limits, workspace, agent_files=validator.files, is_grader=True)
    beside = {"answer.md": Entry.of(job.kit.answer.encode(errors="replace"))}
    argv = ["sh", "-c", validator.command + ' "$1"' * validator.ends_in_file, "sh", WORKSPACE]
    env = {"ARMSLENGTH_ANSWER": ANSWER, "ARMSLENGTH_INPUTS": INPUTS}
    with (
        scratch_directory() as scratch,
        workbench.engine.sandbox(spec, workbench.cancel) as sandbox,
    ):
        sandbox.put({"/tmp/kit": beside | trees.under("inputs", job.inputs)})
        output, errors = scratch / "output", scratch / "errors"
        outcome = sandbox.exec(Command(argv, limits.test_timeout_s, output, errors, env=env))
        count = None if outcome.limit else _read(output.read_bytes())
        if not count or (outcome.exit_code and not count.problems):
            sandbox.stop()  # raises if the engine is to blame
            cause = outcome.limit or f"exit status {outcome.exit_code}"
            if not (outcome.limit or outcome.exit_code):
                cause = "it printed no JSON object with `assets` and `problems`"
            said = (tail(errors) or tail(output)).rpartition("\n")[2]
            crash = f"the validator failed ({cause}){f': {said}' * bool(said)}"
            count = KitCount(assets=count.assets if count else 0, problems=1, details=[crash])
            count.crashed = True
    count.details = [job.mask.text(detail) for detail in count.details]
    return count


def _read(output: bytes) -> KitCount | None:
    """All of the output, or its last line. Each value is a number, or a list."""
    report = json_object(output) or json_object(output.strip().rpartition(b"\n")[2])
    values = [report.get(key) for key in ("assets", "problems")]
    assets, problems = (len(value) if isinstance(value, list) else value for value in values)
    if not (type(assets) is int and type(problems) is int and min(assets, problems) >= 0):
        return None
    listed = values[1][:MAX_DETAILS] if isinstance(values[1], list) else []
    texts = (item if isinstance(item, str) else json.dumps(item) for item in listed)
    details = [text[:MAX_DETAIL_LENGTH].encode(errors="replace").decode() for text in texts]
    return KitCount(assets=assets, problems=problems, details=details)
