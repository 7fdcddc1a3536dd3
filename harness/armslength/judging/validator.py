"""A user's validator, run in a sandbox once on each kit."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.gateway.untrusted_json import json_object
from armslength.judging.kits import Kit
from armslength.judging.pairing import Blinding
from armslength.layers.masking import Mask
from armslength.loading.load import load_study
from armslength.results.judgements import Counts, KitCount
from armslength.run.progress import Progress
from armslength.run.stored.store import COUNTS, RunStore
from armslength.run.stored_plan import stored_engine
from armslength.sandbox.engine import has_images
from armslength.sandbox.execution import Command
from armslength.sandbox.layout import WORKSPACE
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.config import Limits
from armslength.study.input_folder import Folder
from armslength.study.model import TreeStore
from armslength.study.parsing import write_document
from armslength.study.programs import Program
from armslength.trees import Entry, Tree
from armslength.workbench.environment import Environment
from armslength.workbench.opening import EngineChoice, open_workbench
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

ANSWER = "/tmp/kit/answer.md"
INPUTS = "/tmp/kit/inputs"
REMOVAL_S = 3600
MAX_DETAILS = 20
MAX_DETAIL_LENGTH = 300


@dataclass(frozen=True)
class _KitToCheck:
    """One kit, with what the validator needs to run on it."""

    name: str
    kit: Kit
    inputs: Tree
    image: str
    installed_paths: Sequence[str]  # what the image has in the workspace, which is no output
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
        blinding = Blinding(store)
        run_setup = store.manifest.setup
        engine = stored_engine(choice, store.manifest)
        found: dict[str, KitCount] = {}

        def keep(job: _KitToCheck, count: KitCount) -> None:
            found[job.name] = count
            progress.advance()

        with open_workbench(root, TreeStore(), engine, progress.notify) as workbench:
            same_images = workbench.engine.has_images and has_images(run_setup.sandbox)
            run_images = run_setup.images if same_images and not choice.image else None
            installed = _installed_environments(store, blinding, workbench) if run_images else {}
            jobs = _kits_to_check(blinding, workbench, run_images, installed, setup)
            progress.begin("Kits to check", len(jobs))
            finish_each(
                workbench, partial(_check, workbench, validator, run_setup.limits), jobs, keep
            )
        if not any(kit.assets or kit.problems for kit in found.values()):
            raise InputError(
                f"The validator found nothing to check in {len(found)} kits, so it has not shown "
                "that they are free of problems. Make it look in its working folder, which has "
                "one trial's new and changed files."
            )
        counts = Counts(validator=validator.text, kits=dict(sorted(found.items())))
        if store.manifest.judging:
            progress.warn("the run is unblinded, so this count changes none of its results")
        else:
            write_document(store.folder / COUNTS, counts)
        return counts


def _installed_environments(
    store: RunStore, blinding: Blinding, workbench: Workbench
) -> dict[str, Environment]:
    """By task. One that has been removed since the run is made again."""
    tasks = sorted({task for task, _, _ in blinding.kit_names()})
    tasks = [task for task in tasks if blinding.kits.task_inputs(task).config.install]
    if not tasks:
        return {}
    inputs = dict(store.inputs)
    for name in Folder("", inputs).folder("benchmarks").folders():
        path = f"benchmarks/{name}/task.toml"
        if not blinding.kits.task_inputs(name).config.judged:  # a run stores no oracles
            inputs[path] = Entry.of(_as_judged(inputs[path].read() if path in inputs else b""))
    study = load_study(inputs)
    own = replace(workbench, trees=study.trees)
    return own.environments(study, [study.tasks[task] for task in tasks])


def _as_judged(settings: bytes) -> bytes:
    return b"judged = true\n" + re.sub(rb"(?m)^judged *= *false", b"", settings)


def _kits_to_check(
    blinding: Blinding,
    workbench: Workbench,
    run_images: Mapping[str, str] | None,
    installed: Mapping[str, Environment],
    setup: str | None,
) -> list[_KitToCheck]:
    """`run_images` has each task's image in the run. With None, the engine's default is used."""
    setup_commands = [setup] if setup else []
    jobs = []
    for (task, arm, repeat), name in blinding.kit_names().items():
        kit = blinding.kits.kit(task, arm, repeat)
        if not kit:
            continue
        base_image = None if run_images is None else run_images[task]
        paths: Sequence[str] = ()
        if task in installed:
            base_image, paths = installed[task].image, installed[task].installed_paths
        image = workbench.engine.resolve_image(base_image, setup_commands)
        given = blinding.kits.task_inputs(task)
        mask = Mask(blinding.kits.skills, given.prompt, blinding.kits.plugins)
        jobs.append(_KitToCheck(name, kit, given.base, image, paths, mask))
    return jobs


def _check(workbench: Workbench, validator: Program, limits: Limits, job: _KitToCheck) -> KitCount:
    workspace = trees.overlay(job.kit.files)
    spec = SandboxSpec(job.image, limits, {}, agent_files=validator.files, is_grader=True)
    answer = {"answer.md": Entry.of(job.kit.answer.encode(errors="replace"))}
    script = validator.command
    if validator.ends_in_file:
        script += ' "$1"'
    argv = ["sh", "-c", script, "sh", WORKSPACE]
    env = {"ARMSLENGTH_ANSWER": ANSWER, "ARMSLENGTH_INPUTS": INPUTS}
    with (
        scratch_directory() as scratch,
        workbench.engine.sandbox(spec, workbench.cancel) as sandbox,
    ):
        output = scratch / "output"
        errors = scratch / "errors"
        if job.installed_paths:
            sandbox.exec(Command(["rm", "-rf", "--", *job.installed_paths], REMOVAL_S, errors))
        sandbox.put({WORKSPACE: workspace, "/tmp/kit": answer | trees.under("inputs", job.inputs)})
        outcome = sandbox.exec(Command(argv, limits.test_timeout_s, output, errors, env=env))
        count = None if outcome.limit else _parse_count(output.read_bytes())
        # A validator may exit with an error because it found problems.
        if not count or (outcome.exit_code and not count.problems):
            sandbox.stop()  # raises if the engine is to blame
            message = _crash_message(outcome.limit, outcome.exit_code, tail(errors) or tail(output))
            assets = count.assets if count else 0
            count = KitCount(assets=assets, problems=1, details=[message], crashed=True)
    count.details = [job.mask.text(detail) for detail in count.details]
    return count


def _crash_message(limit: str | None, exit_code: int | None, printed: str) -> str:
    if limit:
        cause = limit
    elif exit_code:
        cause = f"exit status {exit_code}"
    else:
        cause = "it printed no JSON object with `assets` and `problems`"
    message = f"the validator failed ({cause})"
    last_line = printed.rpartition("\n")[2]
    if last_line:
        message += f": {last_line}"
    return message


def _parse_count(output: bytes) -> KitCount | None:
    """The JSON object may be all of the output, or its last line."""
    last_line = output.strip().rpartition(b"\n")[2]
    report = json_object(output) or json_object(last_line)
    assets = _how_many(report.get("assets"))
    problems = _how_many(report.get("problems"))
    if assets is None or problems is None:
        return None
    details = []
    if isinstance(report["problems"], list):
        details = [_detail(problem) for problem in report["problems"][:MAX_DETAILS]]
    return KitCount(assets=assets, problems=problems, details=details)


def _how_many(value: object) -> int | None:
    """A validator gives a number or a list. None for anything else, including true and false."""
    if isinstance(value, list):
        return len(value)
    if type(value) is int and value >= 0:
        return value
    return None


def _detail(problem: object) -> str:
    text = problem if isinstance(problem, str) else json.dumps(problem)
    return text[:MAX_DETAIL_LENGTH].encode(errors="replace").decode()
