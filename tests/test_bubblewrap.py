"""What is particular to the embedded sandbox."""

import os
import shutil
from pathlib import Path

from armslength.sandbox.bwrap_toolchain import find_toolchain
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


def test_it_refuses_an_image(study):
    assert "--image needs Docker" in study.refusal("--image", "node:22")
    study.write("benchmarks/double/task.toml", 'image = "node:22"')
    assert "benchmarks/double/task.toml: 'image' is 'node:22'" in study.refusal()


def test_a_study_among_the_systems_files_is_hidden():
    mounts = " ".join(find_toolchain([Path("/usr/share")], print).mounts)
    assert mounts.index("--ro-bind /usr /usr") < mounts.index("--tmpfs /usr/share")


def test_a_strict_umask_does_not_lock_the_agent_out(study):
    study.agent(f"whoami && {FIX}")
    before = os.umask(0o077)
    try:
        assert study.trial()["oracle_pass"] is True
    finally:
        os.umask(before)
