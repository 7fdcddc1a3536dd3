"""A huge file is refused at once, where there is not the memory to read it."""

import resource
import subprocess

import pytest
from support.studies import PROGRAM, ROOT

GIGABYTE = 1 << 30
SKILL = str(ROOT / "examples/release-notes")


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 * GIGABYTE, 2 * GIGABYTE))


@pytest.mark.parametrize(
    "command",
    [
        ("compare", "--skill", SKILL, "--prompts", "huge.txt"),
        ("compare", "--skill", SKILL, "--prompts", "huge.json"),
        ("summarize", "huge.json"),
        ("report", "huge.json"),
        ("paper", "huge.json"),
        ("analyze", "huge.csv"),
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_a_file_of_three_gigabytes_is_refused_by_name(tmp_path, command):
    with (tmp_path / command[-1]).open("wb") as file:
        file.truncate(3 * GIGABYTE)
    done = subprocess.run(
        [*PROGRAM, *command], cwd=tmp_path, preexec_fn=limit_memory, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    said = " ".join(done.stderr.split())
    assert command[-1] in said and "which is the limit" in said
