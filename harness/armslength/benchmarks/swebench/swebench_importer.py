"""SWE-bench's rows: Lite, Verified, Multilingual and Pro."""

from armslength.benchmarks.datasets import dataset_rows, repository_tasks
from armslength.benchmarks.datasets.dataset_rows import DatasetRow
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
)
from armslength.benchmarks.swebench.swebench_pins import CLASSIC, SWEBENCH
from armslength.benchmarks.swebench_pro import pro_importer

WORKDIR = "/testbed"
CONDA = "/opt/miniconda3/envs/testbed/bin"
PROMPT = "The repository in {} has the issue below. Change its code to resolve the issue.\n\n{}"
FOR_THE_JUDGE = ("image", "eval_script", "log_parser", "eval_type")  # older rows lack these


def read(source: BenchmarkSource) -> FoundTasks:
    rows = dataset_rows.read_rows(source)
    dataset_rows.require(rows, ("instance_id", "repo", "problem_statement", "patch"), source)
    if pro_importer.is_pro(rows):
        yield from pro_importer.read(rows, source, PROMPT)
        return
    if not all(map(_can_be_judged, rows)):
        dataset_rows.require(rows, ("base_commit", "test_patch"), source)
        rows = dataset_rows.load(CLASSIC, rows, source.notify)
    for row in rows:
        yield row["instance_id"], _task(row)


def _can_be_judged(row: DatasetRow) -> bool:
    return all(row.get(key) for key in FOR_THE_JUDGE)


def _task(row: DatasetRow) -> ImportedTask | Unsupported:
    if not _can_be_judged(row):
        return Unsupported(f"swebench knows no version {row.get('version')} of {row['repo']}")
    if "FAIL_TO_PASS" not in row or "PASS_TO_PASS" not in row:
        return Unsupported("no FAIL_TO_PASS, or no PASS_TO_PASS")
    if row.get("image_assets"):
        return Unsupported("pictures in the issue (SWE-bench Multimodal)")
    settings = repository_tasks.in_repository(row["image"], WORKDIR)
    settings["container"]["path"] = [CONDA]
    settings |= {"judge": SWEBENCH.name, "limits": {"test_timeout_s": 1800}}
    prompt = PROMPT.format(WORKDIR, row["problem_statement"])
    return ImportedTask(prompt, settings, repository_tasks.oracle_of(row, row["patch"]))


IMPORTER = Importer(read, judges=(SWEBENCH, pro_importer.JUDGE))
