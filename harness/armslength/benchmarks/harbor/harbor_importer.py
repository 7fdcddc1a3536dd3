"""Reading Harbor's task folders as [container] tasks with a verifier."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from armslength import trees
from armslength.agents import all_places
from armslength.benchmarks.harbor.harbor_config import HarborTask, unsupported, variables
from armslength.benchmarks.harbor.harbor_skills import TaskSkills
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
    read_folder,
)
from armslength.errors import InputError
from armslength.study.parsing import parse_toml, read_limited, read_user_text
from armslength.study.task_files import SOLUTION_SCRIPT, VERIFIER_SCRIPT
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

CANARY_LINES = re.compile(r"\A([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*([ \t]*\n)*", re.I)
NEEDS_BUILDKIT = re.compile(
    r"(?im)^\s*(RUN\s+--|(COPY|ADD)\b.*--(chmod|link)|(RUN|COPY)\b.*\s<<-?\s*['\"]?[A-Z])"
)
ENTRYPOINT = re.compile(r"(?im)^\s*ENTRYPOINT\s+(?!\[\s*\])")
IN_EACH_HOME = " ".join(f"$h/{name}" for name in all_places().in_home)
# Harbor mounts these. And every arm starts from a HOME with no agent's settings.
SETUP = (
    "mkdir -p /logs/agent /logs/artifacts /logs/verifier; chmod 777 /logs/*\n"
    f"for h in /root /home/*; do rm -rf {IN_EACH_HOME}; done"
)
RUN_PYTHON = b'#!/bin/bash\nexec python3 "$(dirname "$0")/solve.py"\n'


def task_folders(source: BenchmarkSource) -> dict[Path, HarborTask | Unsupported]:
    """The source itself, or each task at any depth below it."""
    root = Path(source.place)
    if not root.is_dir():
        raise InputError(f"{root} is no folder. Download the benchmark, and name its folder.")
    found: dict[Path, HarborTask | Unsupported] = {}
    for folder, below, names in os.walk(root):
        below[:] = sorted(name for name in below if not name.startswith("."))
        if "task.toml" in names:
            below.clear()  # a task has no other inside it
            path = Path(folder, "task.toml")
            try:
                found[path.parent] = parse_toml("task.toml", read_limited(path), HarborTask)
            except InputError as error:
                found[path.parent] = Unsupported(str(error))
    if not found:
        raise InputError(f"{root} has no task.toml at any depth. Name the folder of the tasks.")
    return found


def instruction(folder: Path) -> str:
    """As Harbor shows it: without the lines that mark it as a benchmark's."""
    path = folder / "instruction.md"
    if not path.is_file():
        return ""
    return CANARY_LINES.sub("", read_user_text(path))


def read(source: BenchmarkSource) -> FoundTasks:
    root = Path(source.place)
    for folder, task in task_folders(source).items():
        name = "--".join(folder.relative_to(root).parts) or root.resolve().name
        if isinstance(task, Unsupported):
            yield name, task
        else:
            yield name, _task(folder, task)


def _task(folder: Path, task: HarborTask) -> ImportedTask | Unsupported:
    prompt = instruction(folder)
    context = _build_context(folder / "environment")
    tests = read_folder(folder / "tests")
    solution = _with_script(read_folder(folder / "solution"))
    reasons = [*unsupported(task), *_unsupported_files(task, prompt, context, tests)]
    if reasons:
        return Unsupported("; ".join(reasons))
    skills = TaskSkills(context)
    oracle = {**trees.under("verifier", tests), **trees.under("solution", solution)}
    files = {} if task.environment.docker_image else trees.under("image", context)
    return ImportedTask(prompt, _settings(task, skills), oracle, files, skills.files)


def _with_script(solution: Tree) -> Tree:
    """A solution that cannot be started is left out."""
    if SOLUTION_SCRIPT in solution:
        return solution
    if "solve.py" in solution:
        return {**solution, SOLUTION_SCRIPT: Entry.of(RUN_PYTHON)}
    return {}


def _build_context(folder: Path) -> Tree:
    from docker.utils.build import exclude_paths  # slow to import

    files = read_folder(folder)
    if ".dockerignore" not in files:
        return files
    patterns = []
    for line in text_of(files[".dockerignore"]).splitlines():
        pattern = line.strip()
        if pattern and not pattern.startswith("#"):
            patterns.append(pattern)
    kept = exclude_paths(str(folder), patterns)
    return trees.overlay({path: entry for path, entry in files.items() if path in kept})


def _unsupported_files(task: HarborTask, prompt: str, context: Tree, tests: Tree) -> Iterator[str]:
    dockerfile = text_of(context["Dockerfile"]) if "Dockerfile" in context else ""
    if {"docker-compose.yaml", "docker-compose.yml"} & context.keys():
        yield "Docker Compose"
    if ENTRYPOINT.search(dockerfile):
        yield "an ENTRYPOINT, which would not be run"
    if re.search(r"(?im)^\s*VOLUME\s", dockerfile):
        yield "a VOLUME, whose files would not be graded"
    if not task.environment.docker_image:
        if not dockerfile:
            yield "no environment/Dockerfile and no docker_image"
        if NEEDS_BUILDKIT.search(dockerfile):
            yield "a Dockerfile that needs BuildKit (build it, and set docker_image)"
    if task.environment.skills_dir and not TaskSkills(context).files:
        yield "a skills_dir whose skills are not in environment/"
    if not (task.steps or prompt.strip()):
        yield "no instruction.md"
    if not (task.steps or VERIFIER_SCRIPT in tests):
        yield f"no tests/{VERIFIER_SCRIPT}"


def _settings(task: HarborTask, skills: TaskSkills) -> dict[str, object]:
    own = task.environment
    setup = "\n".join([SETUP, *skills.removal])
    mode, hosts = task.network(task.agent)
    sizes = {"memory_mb": own.memory_mb, "disk_mb": own.storage_mb, "tree_mb": own.storage_mb}
    return {
        "image": own.docker_image,
        "setup": setup,
        "timeout_s": task.agent.timeout_sec,
        "network": "public" if mode == "public" else "listed",
        "allow_hosts": hosts,
        "container": {
            "user": str(task.agent.user),
            "workdir": own.workdir,
            "env": variables(own.env),
            "solution_env": variables(task.solution.env),
        },
        "verifier": {
            "user": str(task.verifier.user),
            "env": variables(task.verifier.env),
            "offline": task.network(task.verifier)[0] == "no-network",
        },
        "limits": {"test_timeout_s": task.verifier.timeout_sec, "cpus": own.cpus, **sizes},
    }


IMPORTER = Importer(read)
