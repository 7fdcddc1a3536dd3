"""One submission through `programbench eval`."""

import json
import math
import sys
from pathlib import Path

import docker
from programbench.cli.main import app
from programbench.constants import DOCKER_CPUS, DOCKER_RUN_ARGS
from programbench.submission import FIXTURE_PREFIX, score_from_tests, test_results_map
from programbench.utils.blob_store import get_blob_dir
from programbench.utils.load_data import get_active_branches, load_all_instances

from .. import driver_support
from ..driver_support import Json

TAG = "task_cleanroom_v6"
AGENTS_FAULTS = {f"{step}_failed" for step in ("compile", "copy_executable", "hash_executable")}
TIMEOUT = -1  # as a step's exit status
BLOBS = (
    "Run `programbench blob sync` where the hub can be reached, or set PROGRAMBENCH_BLOB_DIR to a "
    "folder with INSTANCE/tests/BRANCH.tar.gz"
)


def rows() -> list[Json]:
    return [
        {
            "instance_id": each["instance_id"],
            "image": f"{each['image_name']}:{TAG}",
            "branches": get_active_branches(each),
            "is_fixture": each["instance_id"].startswith(FIXTURE_PREFIX),
        }
        for each in load_all_instances()
    ]


def check_blobs(row: Json) -> None:
    """The package would look only after a build, which an untouched task never has."""
    try:
        folder = get_blob_dir(row["instance_id"])
    except Exception as error:
        sys.exit(f"its tests could not be fetched ({type(error).__name__}). {BLOBS}")
    if not (folder and all((folder / f"tests/{b}.tar.gz").is_file() for b in row["branches"])):
        sys.exit(f"the tests of {row['instance_id']} are missing. {BLOBS}")


def evaluate(row: Json, request: Json) -> Path:
    name = row["instance_id"]
    client = docker.from_env()
    folder = Path("run", name)
    folder.mkdir(parents=True)
    Path("submission.tar.gz").rename(folder / "submission.tar.gz")
    cpus = min(math.ceil(request["cpus"] or DOCKER_CPUS), client.info()["NCPU"])
    DOCKER_RUN_ARGS.extend([f"--label={driver_support.RUN}", "--pull=never"])
    # To the package, an engine that restarts during a build looks like a build that failed.
    witness = client.containers.create(row["image"], entrypoint=["sleep", "infinity"])
    witness.start()
    app(["eval", "run", f"--docker-cpus={cpus}", f"--image-tag={TAG}"], standalone_mode=False)
    witness.reload()
    if witness.status != "running":
        sys.exit("its containers were ended from outside")
    return folder / f"{name}.eval.json"


def verdict(row: Json, request: Json) -> Json:
    check_blobs(row)
    written = evaluate(row, request)
    if not written.exists():
        sys.exit("it wrote no result. oracle.txt has its log")
    result = json.loads(written.read_text())
    shown = []
    statuses = set()
    for step in result["log"]:
        if step["step"] != "results_read":
            shown.append(f"== {step['step']}\n{step['output']}{step['exception_info']}\n")
        if step["step"] in ("compile", "run_tests"):
            statuses.add(step["returncode"])
    driver_support.OUTPUT.write_text("".join(shown))
    was_cut = any(status == TIMEOUT or status > 128 for status in statuses)
    fault = result["error_code"]
    if fault and fault not in AGENTS_FAULTS:
        sys.exit(f"{fault}: {' '.join(result['error_details'].split())[-300:]}")
    lost = result["test_branch_errors"]
    if lost and not was_cut:
        sys.exit(f"no results from the test branches {', '.join(lost)}")
    name = row["instance_id"]
    [instance] = [each for each in load_all_instances() if each["instance_id"] == name]
    tests = test_results_map(written, instance)
    found = driver_support.share_passed(tests, score_from_tests(tests))
    if fault:
        found["details"]["build"] = fault.replace("_", " ")
    if TIMEOUT in statuses:
        found["flags"] = {"test_timeout": "the build or the tests hit timeout"}
    return found


if __name__ == "__main__":
    if sys.argv[1] == "load":
        driver_support.answer(rows())
    else:
        driver_support.judge(verdict)
