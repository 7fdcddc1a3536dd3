"""The GitHub Action's script, and the example workflow around it."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml
from support.studies import ROOT

INPUTS = {"AGAINST": "HEAD", "FAIL_ON": "hurts", "AGENT": "claude", "MODEL": "", "ARGUMENTS": ""}


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def run_step(tmp_path):
    """On a runner that has only a few tools, and a python3 that is too old."""
    program(tmp_path / "bin/python3", "exit 1")
    for name in ("bash", "cat", "mktemp"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    env = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env |= {"RUNNER_TEMP": str(tmp_path), "RUNNER_TOOL_CACHE": str(tmp_path / "tools")}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "PATH": str(tmp_path / "bin"), **INPUTS}
    return lambda: subprocess.run(
        [ROOT / "tools/action.sh"], env=env, cwd=tmp_path, capture_output=True, text=True
    )


def test_a_later_python_is_taken_from_the_runners_tool_cache(run_step, tmp_path):
    done = run_step()
    assert done.returncode == 2 and "needs Python 3.11 or later" in done.stdout
    program(tmp_path / "tools/Python/3.10.9/x64/bin/python3", "exit 1")
    program(tmp_path / "tools/Python/3.12.1/x64/bin/python3", '[ "$1" = -c ] || echo "3.12 $2"')
    program(tmp_path / "armslength/venv/bin/pip", "")
    program(tmp_path / "armslength/venv/bin/armslength", 'echo "$1"')
    assert run_step().stdout.splitlines() == ["3.12 venv", "compare"]


def test_a_failed_check_leaves_the_report_where_the_workflow_uploads_it(run_step, study, tmp_path):
    study.run()
    shutil.copytree(study.root, tmp_path / "armslength/study")
    real = f'PATH="{os.environ["PATH"]}" exec {sys.executable} -m armslength "$@"'
    program(tmp_path / "bin/armslength", f'[ "$1" != compare ] || exit 1\n{real}')
    assert run_step().returncode == 1
    workflow = yaml.safe_load((ROOT / "examples/pull-request.yml").read_text())
    upload = workflow["jobs"]["compare"]["steps"][-1]
    assert upload["if"].startswith("always()")
    for pattern in upload["with"]["path"].splitlines():
        assert list((tmp_path / "armslength/study").glob(pattern.partition("}}/")[2]))
