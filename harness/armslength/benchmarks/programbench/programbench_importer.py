"""ProgramBench's tasks, which its package lists."""

from armslength.benchmarks.datasets import dataset_rows, repository_tasks
from armslength.benchmarks.datasets.dataset_rows import DatasetRow
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
)
from armslength.benchmarks.official_judge import ARCHIVE, OfficialJudge
from armslength.errors import InputError
from armslength.study.parsing import choices

JUDGE = OfficialJudge(
    name="programbench",
    driver="programbench.programbench_driver",
    requirements=("programbench==1.2.5", "docker"),
    submission=ARCHIVE,
    runs_docker=True,
)
ALL = "all"
# The judge has its own clocks: for the build, and for each of two tries at a branch of tests.
BUILD_S = 900
BRANCH_S = 2 * 3600
LONGEST_S = 7 * 24 * 3600
PROMPT = """\
/workspace has a compiled program, ./executable, and its documentation. Write, from scratch, the \
source of a program that behaves exactly as it does.

Leave your source in /workspace, with a ./compile.sh that builds ./executable there. It is run on \
a fresh copy, without the original and without a network, and hidden tests then run what it built.

Learn about the original only by running it and by reading its documentation. Do not look for its \
source, do not disassemble or trace it, and do not copy, wrap or call it, or any other build of \
it, in your solution.
"""
CAVEAT = (
    "The ProgramBench adapter has met `programbench eval` only on the package's own calculator "
    "fixture in a stand-in image, and never on the benchmark's tasks. No one checks here that "
    "the agent kept the benchmark's rules against reusing the original."
)


def read(source: BenchmarkSource) -> FoundTasks:
    listed = dataset_rows.load(JUDGE, {}, source.notify)
    rows = {row["instance_id"]: row for row in listed}
    if source.place != ALL and source.place not in rows:
        raise InputError(
            f"ProgramBench has no task '{source.place}'. Its tasks come with its package: give "
            f"'{ALL}' as SOURCE, or the name of one. {choices(source.place, rows)}"
        )
    for name, row in rows.items():
        if source.place == name or (source.place == ALL and not row["is_fixture"]):
            yield name, _task(row)


def _task(row: DatasetRow) -> ImportedTask | Unsupported:
    if not row["branches"]:
        return Unsupported("no branch of tests")
    timeout_s = min(BUILD_S + BRANCH_S * len(row["branches"]), LONGEST_S)
    settings = {
        "image": row["image"],
        # Only root can read the original.
        "container": {"user": "agent", "workdir": "/workspace"},
        "judge": JUDGE.name,
        "limits": {"test_timeout_s": timeout_s, **repository_tasks.ROOM_TO_BUILD},
    }
    return ImportedTask(PROMPT, settings, repository_tasks.oracle_of(row, None), caveat=CAVEAT)


IMPORTER = Importer(read, judges=(JUDGE,))
