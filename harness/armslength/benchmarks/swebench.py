"""SWE-bench's rows: Lite, Verified, Multilingual and Pro."""

from armslength.benchmarks import datasets, pro
from armslength.benchmarks.benchmark import Found, Imported, Source, Unsupported
from armslength.benchmarks.datasets import Row
from armslength.benchmarks.official_judge import Official

WORKDIR = "/testbed"
CONDA = "/opt/miniconda3/envs/testbed/bin"
PROMPT = "The repository in {} has the issue below. Change its code to resolve the issue.\n\n{}"
# Older rows lack these. The last release that made them from its own tables fills them in.
FOR_THE_JUDGE = ("image", "eval_script", "log_parser", "eval_type")
CLASSIC = Official("swebench_classic", ("swebench==4.1.0",))


def read(source: Source) -> Found:
    rows = datasets.read_rows(source)
    datasets.require(rows, ("instance_id", "repo", "problem_statement", "patch"), source)
    if pro.is_pro(rows):
        yield from pro.read(rows, source, PROMPT)
        return
    if not all(row.get(key) for row in rows for key in FOR_THE_JUDGE):
        datasets.require(rows, ("base_commit", "test_patch"), source)
        rows = datasets.load(CLASSIC, rows, source.notify)
    for row in rows:
        yield row["instance_id"], _task(row)


def _task(row: Row) -> Imported | Unsupported:
    if not all(row.get(key) for key in FOR_THE_JUDGE):
        return Unsupported(f"swebench knows no version {row.get('version')} of {row['repo']}")
    if "FAIL_TO_PASS" not in row or "PASS_TO_PASS" not in row:
        return Unsupported("no FAIL_TO_PASS, or no PASS_TO_PASS")
    if row.get("image_assets"):
        return Unsupported("pictures in the issue (SWE-bench Multimodal)")
    settings = datasets.in_repository(row["image"], WORKDIR)
    settings["container"]["path"] = [CONDA]
    settings |= {"judge": "swebench", "limits": {"test_timeout_s": 1800}}
    prompt = PROMPT.format(WORKDIR, row["problem_statement"])
    return Imported(prompt, settings, datasets.oracle_of(row, row["patch"]))
