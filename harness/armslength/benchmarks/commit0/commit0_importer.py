"""commit0's rows: a Python library, to be written from its stubs and its tests."""

import threading
from contextlib import closing
from functools import partial

from armslength.benchmarks.datasets import dataset_rows, repository_tasks
from armslength.benchmarks.datasets.dataset_rows import DatasetRow
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
)
from armslength.benchmarks.official_judge import OfficialJudge
from armslength.errors import InputError
from armslength.sandbox.engine import Notify
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.config import Limits
from armslength.trees import Tree

JUDGE = OfficialJudge("commit0", "commit0.commit0_driver", ("commit0==0.1.8",), is_partial=True)
WORKDIR = "/testbed"
DIFF_TIMEOUT_S = 600
PROMPT = """\
The Python library in {workdir} has lost the bodies of its functions. Implement them, in \
{src_dir}, so that its unit tests pass. Do not rename its functions and classes, and do not \
change its tests.

Run the tests with `{test_cmd} {test_dir}`. If there is a spec.pdf.bz2, it is the library's \
documentation.
"""
# The image was installed at the reference commit, and these may still have that code.
FORGET_REFERENCE = f"""\
cd {WORKDIR}
git clean -qfdx -- build dist
find . -name .venv -prune -o -name __pycache__ -prune -exec rm -rf {{}} +
rm -rf /root/.cache/uv /root/.cache/pip"""
NOT_WORK = "printf '%s\\n' __pycache__/ /.venv/ >>.git/info/exclude"
CAVEAT = (
    "The commit0 adapter has met the package's evaluation script only on a made-up library in a "
    "stand-in image, and never on the benchmark's own rows and images."
)


def read(source: BenchmarkSource) -> FoundTasks:
    rows = dataset_rows.read_rows(source)
    dataset_rows.require(rows, ("repo", "base_commit", "reference_commit", "src_dir"), source)
    dataset_rows.require(_tables(rows, "setup"), ("python",), source)
    dataset_rows.require(_tables(rows, "test"), ("test_cmd", "test_dir"), source)
    for row in dataset_rows.load(JUDGE, rows, source.notify):
        yield row["repo"].split("/")[-1], _task(row, source.notify)


def _tables(rows: list[DatasetRow], key: str) -> list[DatasetRow]:
    """Each row's table of that name, or an empty one."""
    return [row[key] if isinstance(row.get(key), dict) else {} for row in rows]


def _task(row: DatasetRow, notify: Notify) -> ImportedTask | Unsupported:
    if not row.get("test_ids"):
        return Unsupported("a library whose tests commit0 does not list")
    settings = repository_tasks.in_repository(row["image"], WORKDIR, row["base_commit"])
    settings["setup"] = "\n".join([FORGET_REFERENCE, settings["setup"], NOT_WORK])
    settings["container"] |= {
        "path": [f"{WORKDIR}/.venv/bin"],
        "env": {"VIRTUAL_ENV": f"{WORKDIR}/.venv"},
    }
    settings |= {"judge": JUDGE.name, "limits": {"test_timeout_s": 1800}}
    prompt = PROMPT.format_map({"workdir": WORKDIR, "src_dir": row["src_dir"], **row["test"]})
    gold = partial(_gold, row, notify)
    return ImportedTask(
        prompt, settings, repository_tasks.oracle_of(row, None), caveat=CAVEAT, gold=gold
    )


def _gold(row: DatasetRow, notify: Notify) -> Tree:
    """Only the history in the original image has it."""
    from armslength.sandbox.docker.docker_engine import DockerEngine  # slow to import

    commits = row["base_commit"], row["reference_commit"]
    argv = ["git", "diff", "--binary", "--end-of-options", *commits, "--", ":!spec.pdf.bz2"]
    with closing(DockerEngine(None, notify)) as engine, scratch_directory() as scratch:
        image = engine.resolve_image(row["image"])
        spec = SandboxSpec(image, Limits(), {}, own_login=engine.login(image, "root", WORKDIR))
        with engine.sandbox(spec, threading.Event()) as sandbox:
            outcome = sandbox.exec(
                Command(argv, DIFF_TIMEOUT_S, scratch / "patch", scratch / "errors")
            )
        if outcome.exit_code or outcome.limit:
            raise InputError(
                f"{row['image']} does not have the commits of {row['repo']}: "
                f"{tail(scratch / 'errors', 300)}. Pull the image again, or leave the task out."
            )
        return repository_tasks.solution_of((scratch / "patch").read_bytes())


IMPORTER = Importer(read, judges=(JUDGE,))
