"""A benchmark's tasks, added to a study."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from armslength import trees
from armslength.agents import folders_for_a_skill
from armslength.benchmarks.importer import BenchmarkSource, ImportedTask, Importer, Unsupported
from armslength.benchmarks.known_benchmarks import IMPORTERS
from armslength.errors import InputError, SetupError
from armslength.generated_study import new_study, toml
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.run.checks.doctor import Diagnosis, diagnose
from armslength.run.planning.shuffling import drawn
from armslength.sandbox.docker import connection
from armslength.study.config import Benchmark
from armslength.study.parsing import choices
from armslength.trees import Entry, Tree

SKILLS_ARM = "skills"
NAME = re.compile(r"\w[\w.+@-]{0,199}")


@dataclass(frozen=True)
class Selection:
    """Which of a benchmark's tasks to import, and into which suite."""

    patterns: Sequence[str] = ()
    sample: int | None = None
    seed: int | None = None
    suite: str | None = None


@dataclass(frozen=True)
class ImportResult:
    """What an import added to the study, and what it refused."""

    benchmark: Benchmark
    tasks: list[str]
    refused: dict[str, str]
    has_skills: bool
    want_network: int  # how many ask for the open network, and will get none


def import_into(root: Path, kind: str, source: BenchmarkSource, wanted: Selection) -> ImportResult:
    if kind not in IMPORTERS:
        raise InputError(f"'{kind}' is no benchmark that is known. {choices(kind, IMPORTERS)}")
    if wanted.seed is not None and not wanted.sample:
        raise InputError("--seed chooses the tasks of --sample. Add --sample N, or leave it out.")
    present = read_inputs(root) if (root / "study.toml").exists() else {}
    inputs = dict(present or new_study(root))
    found = _read(IMPORTERS[kind], source)
    tasks, refused = _select(found, wanted)
    local_copy = Path(source.place)
    benchmark = Benchmark(
        kind=kind,
        source=local_copy.resolve().name if local_copy.exists() else source.place,
        tasks=len(found),
        imported=len(tasks),
        seed=(wanted.seed or 0) if wanted.sample else None,
        selected=list(wanted.patterns),
        caveat=" ".join(sorted({task.caveat for task in tasks.values()})).strip(),
    )
    for name, task in tasks.items():
        own = trees.files(_inputs(name, task, benchmark, wanted.suite or kind))
        is_taken = any(f"{folder}/{name}" in present for folder in ("benchmarks", "oracles"))
        if is_taken and trees.difference(present, own)[0]:
            raise InputError(
                f"{root} already has another task called {name}, and nothing is overwritten. "
                "Import into a new folder with --study DIR."
            )
        inputs |= own
    has_skills = any(task.skills for task in tasks.values())
    if has_skills:
        described = toml({"description": "The skills that the benchmark gives each task."})
        inputs.setdefault(f"arms/{SKILLS_ARM}/arm.toml", described)
    study = load_study(trees.overlay(inputs))
    root.mkdir(parents=True, exist_ok=True)
    added = {path: entry for path, entry in inputs.items() if path not in present}
    trees.write_directory(added, root)
    want_network = 0
    if not (study.config.allow_hosts or study.config.verifier_hosts):
        want_network = sum(study.tasks[name].config.network == "public" for name in tasks)
    return ImportResult(benchmark, sorted(tasks), refused, has_skills, want_network)


def _read(importer: Importer, source: BenchmarkSource) -> dict[str, ImportedTask | Unsupported]:
    found: dict[str, ImportedTask | Unsupported] = {}
    for name, task in importer.read(source):
        if name in found:
            raise InputError(f"{source.place} has {name!r} twice. Remove one.")
        if NAME.fullmatch(name):
            found[name] = task
        else:
            found[name] = Unsupported("a name that no folder can have")
    return found


def _select(
    found: Mapping[str, ImportedTask | Unsupported], wanted: Selection
) -> tuple[dict[str, ImportedTask], dict[str, str]]:
    for pattern in wanted.patterns:
        if not any(fnmatchcase(name, pattern) for name in found):
            raise InputError(f"--task '{pattern}' matches no task. {choices(pattern, found)}")
    patterns = wanted.patterns or ["*"]
    usable = {}
    refused = {}
    for name, task in found.items():
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        if isinstance(task, Unsupported):
            refused[name] = task.reason
        else:
            usable[name] = task
    if not usable:
        lines = "".join(f"\n  {name}: {reason}" for name, reason in list(refused.items())[:20])
        raise InputError(f"No task can be imported, since these are not supported:{lines}")
    sample = wanted.sample or len(usable)
    if sample > len(usable):
        raise InputError(
            f"--sample is {sample}, and {len(usable)} tasks can be imported. Lower it."
        )
    sampled = drawn(usable, wanted.seed or 0)[:sample]  # so a larger sample holds a smaller one
    return {name: usable[name] for name in sorted(sampled)}, refused


def _inputs(name: str, task: ImportedTask, benchmark: Benchmark, suite: str) -> Tree:
    settings = {"suite": suite, **task.settings, "benchmark": benchmark.model_dump()}
    own = {**task.files, "task.toml": toml(settings), "issue.md": Entry.of(task.prompt.encode())}
    inputs = {
        **trees.under(f"benchmarks/{name}", own),
        **trees.under(f"oracles/{name}", {**task.oracle, **task.gold()}),
        **{f"services/{path}": entry for path, entry in task.shared.items()},
    }
    if task.skills:
        for folder in folders_for_a_skill():
            inputs |= trees.under(f"arms/{SKILLS_ARM}/tasks/{name}/home/{folder}", task.skills)
    return inputs


def readiness() -> Iterator[Diagnosis]:
    """Only a study's own needs stop it from running, so none of these is a lack."""
    for kind, importer in IMPORTERS.items():
        yield diagnose(kind, partial(_ready, importer), needed=False)


def _ready(importer: Importer) -> str:
    if importer.needs_docker:
        try:
            connection.connect().close()
        except SetupError:
            raise SetupError("It needs a Docker engine that runs Linux containers.") from None
    states = ["Docker answers" if importer.needs_docker else "needs no Docker"]
    for judge in importer.judges:
        if judge.missing:
            states.append(judge.missing)
        else:
            when = "is installed" if judge.is_installed else "will be installed when first used"
            states.append(f"{judge.description} {when}")
    return "; ".join(states)
