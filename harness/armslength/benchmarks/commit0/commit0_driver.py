"""One patch through commit0's evaluation script, in its local Docker context.

`commit0 evaluate` itself wants the hub, and a clone of the agent's repository on this machine.
"""

import json
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from commit0.harness.execution_context import Docker
from commit0.harness.get_pytest_ids import main as test_ids
from commit0.harness.spec import make_spec
from commit0.harness.utils import setup_logger

from .. import driver_support
from ..driver_support import Json

WRITTEN = ("report.json", "test_output.txt", "pytest_exit_code.txt")
TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")  # others may have doctests
AFTER_THE_PATCH = "\ngit status\n"


def with_known_fields(row: Json) -> Json:
    known = {"image": make_spec(row).repo_image_tag}
    with suppress(FileNotFoundError):
        known["test_ids"] = test_ids(row["repo"].split("/")[-1], verbose=0)
    return known | row


def eval_script(row: Json) -> str:
    """Neither a report that the patch brings counts, nor its changes to the tests."""
    script: str = make_spec(row).eval_script.format(test_ids=row["test"]["test_dir"], coverage="")
    files = sorted(filter(TEST_FILE.fullmatch, {test.split("::")[0] for test in row["test_ids"]}))
    steps = [f"rm -rf {' '.join(WRITTEN)}"]
    steps += [f"git checkout -q HEAD -- {shlex.quote(file)}" for file in files]
    return script.replace(AFTER_THE_PATCH, "\n" + "\n".join(steps) + AFTER_THE_PATCH)


def passed_tests(report: bytes | None) -> set[str]:
    """As in `commit0 evaluate`, where a pytest that ends before its report has passed nothing."""
    try:
        calls = {}
        for test in json.loads(report or "{}")["tests"]:
            calls[test["nodeid"]] = test.get("call") or {}
        return {name for name, call in calls.items() if call.get("outcome") in ("passed", "xfail")}
    except (ValueError, LookupError, TypeError, AttributeError):
        return set()


def verdict(row: Json, request: Json) -> Json:
    patch = Path("submission.patch").read_bytes()
    Path("patch.diff").write_bytes(patch)
    Path("eval.sh").write_text(eval_script(row))
    given = {}
    for name in ("eval.sh", "patch.diff"):
        given[name] = {"src": Path(name), "dest": Path("/", name)}
    # The package's own name for the container is the same in every trial.
    spec = SimpleNamespace(
        repo_image_tag=row["image"], get_container_name=lambda: driver_support.RUN
    )
    logger = setup_logger("commit0", Path("commit0.log"), verbose=0)
    nano_cpus = None  # it passes a count of CPUs as that many billionths of one
    context = Docker(spec, logger, request["timeout_s"], nano_cpus, Path.cwd(), given)
    log, is_late, _ = context.exec_run_with_timeout("/bin/bash /eval.sh")
    report, output, status = (
        driver_support.read_file(context.container, f"/testbed/{name}") for name in WRITTEN
    )
    driver_support.OUTPUT.write_bytes(log.encode() + (output or b""))
    if is_late:
        return driver_support.TIMED_OUT
    if status is None:
        sys.exit("its script did not run to the end")
    passed = passed_tests(report)
    score = sum(test in passed for test in row["test_ids"]) / len(row["test_ids"])
    found = driver_support.share_passed({test: test in passed for test in row["test_ids"]}, score)
    found["details"] |= driver_support.patch_details(patch, log)
    return found


if __name__ == "__main__":
    if sys.argv[1] == "load":
        driver_support.answer([with_known_fields(row) for row in driver_support.request()])
    else:  # offline, or the work could fetch the library that it is to write
        driver_support.judge(
            verdict, network_mode="none", hostname="judge", extra_hosts={"judge": "127.0.0.1"}
        )
