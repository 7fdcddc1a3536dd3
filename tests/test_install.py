"""The package, installed as users install it and run outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from armslength import trees
from armslength.loading.inputs import read_inputs
from support.studies import ROOT

pytestmark = pytest.mark.long


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    call(sys.executable, "-m", "build", "--outdir", folder, cwd=ROOT)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository with the checkout's files as they are now, committed or not."""
    git = ["git", f"--git-dir={folder}/.git", "-c", "user.name=a", "-c", "user.email=a@b"]
    call("git", "init", folder, cwd=ROOT)
    call(*git, "--work-tree=.", "add", "--all", cwd=ROOT)
    call(*git, "commit", "--message=Snapshot", "--no-gpg-sign", cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize(
    ("source", "installer"),
    [(built_wheel, "uv"), pytest.param(git_url, "pip", marks=pytest.mark.slow)],
)
def test_the_installed_package_runs_in_an_empty_folder(source, installer, tmp_path):
    programs, empty = tmp_path / "venv/bin", tmp_path / "empty"
    empty.mkdir()
    call(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=tmp_path)
    python = ("--python", programs / "python")
    install = (
        ("pip", "install", *python) if installer == "uv" else (*python, "install", "--no-compile")
    )
    call(sys.executable, "-m", installer, *install, source(tmp_path / "source"), cwd=tmp_path)
    flags = ["--all", "--task", "env-merge", "--json"]
    results = json.loads(call(programs / "run_isolated_eval", *flags, cwd=empty))
    assert [trial["status"] for trial in results["trials"]] == ["graded"] * 4
    assert [path.name for path in empty.iterdir()] == ["results"]
    assert "REHEARSAL" in call(programs / "summarize_results", cwd=empty)
    written = json.loads(call(programs / "armslength", "report", "--json", cwd=empty))
    assert written["trials_with_files"] == 4
    assert "env-merge" in Path(written["report"]).read_text()
    assert not (programs / "dask").exists() and not (programs / "uv").exists()
    call(programs / "armslength", "paper", "--output", "paper", cwd=empty)
    assert (empty / "paper/paper.pdf").read_bytes().startswith(b"%PDF")
    uv = "from armslength.languages.python.packages import own_uv; print(own_uv())"
    assert call(call(programs / "python", "-c", uv, cwd=empty).strip(), "-V", cwd=empty)
    call(programs / "armslength", "init", cwd=empty)
    call(programs / "freeze_eval_manifest", cwd=empty)
    assert trees.difference(read_inputs(ROOT), read_inputs(empty)) == ({}, [])
