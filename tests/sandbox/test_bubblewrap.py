"""What is particular to the embedded sandbox."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from armslength.sandbox.bubblewrap import private_folders
from armslength.sandbox.bubblewrap.toolchain import find_toolchain
from support.studies import FIX


def test_with_no_engine_and_no_bwrap_the_one_in_the_codex_wheel_is_used(study, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("git", "env"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    study.env = {"PATH": str(tmp_path / "bin"), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    study.agent(FIX)
    assert "no Docker engine answers" in study.command("run").stderr
    assert study.latest["setup"]["sandbox"] == "bubblewrap"
    assert study.latest["trials"][0]["oracle_pass"] is True


def test_bubblewrap_refuses_an_image(study):
    assert "--image needs Docker" in study.refusal("--image", "node:22")
    study.write("benchmarks/double/task.toml", 'image = "node:22"')
    assert "benchmarks/double/task.toml: 'image' is 'node:22'" in study.refusal()


def test_a_study_among_the_systems_files_is_hidden():
    mounts = " ".join(find_toolchain([Path("/usr/share")], print).mounts)
    assert mounts.index("--ro-bind /usr /usr") < mounts.index("--tmpfs /usr/share")


def test_a_folder_with_the_systems_programs_cannot_be_hidden():
    said = []
    assert "--tmpfs" not in find_toolchain([Path("/usr")], said.append).mounts
    assert "agents can read /usr" in said[0]


@pytest.mark.parametrize("start", ["main", "main/deep", "linked"])
def test_a_checkout_stays_hidden_when_its_study_is_run_from_elsewhere(tmp_path, monkeypatch, start):
    def git(*arguments):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        subprocess.run(["git", *author, *arguments], cwd=system, check=True, capture_output=True)

    (system := tmp_path / "system").mkdir()
    git("init", "origin")
    git("-C", "origin", "commit", "--allow-empty", "-m", "The fix")
    git("clone", "--shared", "origin", "main")
    git("-C", "main", "worktree", "add", "../linked")
    (system / "main/deep").mkdir()
    monkeypatch.setenv("ARMSLENGTH_STUDIES", str(tmp_path / "studies"))
    monkeypatch.setattr(private_folders, "system_mounts", lambda: ([], [system]))
    wanted = {system / name for name in ("main", "linked", "origin/.git/objects")}
    for place in (system / start, tmp_path):
        monkeypatch.chdir(place)
        private = private_folders.private_folders(tmp_path / "study")
        assert wanted | {tmp_path / "studies"} <= set(private)


def test_a_command_with_the_name_of_a_builtin_is_looked_for_as_a_program(study):
    study.configure(agent='[agent]\nkind = "command"\ncommand = ["cd"]\n')
    assert "cd: not found" in study.refusal()
    study.configure(agent='[agent]\nkind = "command"\ncommand = ["true"]\n')
    assert study.trial()["oracle_pass"] is False


def test_a_strict_umask_does_not_lock_the_agent_out(study):
    study.agent(f"whoami && {FIX}")
    before = os.umask(0o077)
    try:
        assert study.trial()["oracle_pass"] is True
    finally:
        os.umask(before)
