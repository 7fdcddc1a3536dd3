"""What is graded is the tree that the agent left, whatever git would make of it."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from armslength import trees
from armslength.trees import Entry
from armslength.workbench.git_repository import Repository
from hypothesis import given
from hypothesis import strategies as st
from support.studies import FIX

pytestmark = pytest.mark.slow_in_docker

FIVE_CHANGES = """\
import os
from calc import double


def test_all_five():
    assert double(3) == 6
    assert open("untracked.txt").read() == open("build/ignored.txt").read() == "x\\n"
    assert not os.path.exists("old.txt") or os.path.exists("reference")
    assert os.access("tool.sh", os.X_OK)
"""
NAMES = st.sampled_from(["a", "b", "é", "with space", '"q"\\', "new\nline", "-x", ".gitignore"])
ENTRIES = st.builds(
    Entry.of, st.binary(max_size=40) | st.just(b"*\r\n"), st.sampled_from([420, 493])
)
TREES = st.dictionaries(
    st.lists(NAMES, min_size=1, max_size=3).map("/".join),
    ENTRIES | st.sampled_from([Entry.link("x"), Entry.link("y")]),
    max_size=6,
).map(trees.overlay)


def test_litter_beside_a_fix_changes_no_verdict(sandboxed_study):
    sandboxed_study.agent(f"""
        {FIX}
        head -c 100000 /dev/urandom >a.out; python3 -m compileall -q .
        mkdir closed; touch closed/file $'not-utf8-\\xff'; chmod 0 closed
    """)
    assert sandboxed_study.trial()["oracle_pass"] is True
    assert b"__pycache__" not in (sandboxed_study.folder() / "patch.diff").read_bytes()


def test_committed_new_ignored_deleted_and_executable_files_all_count(sandboxed_study):
    study = sandboxed_study
    for name in ("old.txt", "tool.sh"):
        study.write(f"benchmarks/double/base/{name}", "x\n")
    study.write("benchmarks/double/base/.gitignore", "build/\n")
    for name in ("untracked.txt", "build/ignored.txt", "reference", "tool.sh"):
        study.write(f"oracles/double/solution/{name}", "x\n").chmod(0o755)
    study.write("oracles/double/tests/test_hidden.py", FIVE_CHANGES)
    study.agent(f"""
        set -e
        {FIX}
        git commit -qam Fix
        mkdir build; echo x | tee untracked.txt >build/ignored.txt; rm old.txt; chmod +x tool.sh
    """)
    assert study.trial()["oracle_pass"] is True
    assert study.record()["attempts"][0]["deleted"] == ["old.txt"]


@given(TREES, TREES)
def test_the_patch_recreates_the_final_tree(before, after):
    with tempfile.TemporaryDirectory() as scratch:
        work, patch = Path(scratch, "work"), Path(scratch, "patch")
        repository = Repository(Path(scratch, "host"), before)
        repository.write_patch(*trees.difference(before, after), patch)
        work.mkdir()
        trees.write_directory(trees.overlay(before, repository.history), work)
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", "apply", "--allow-empty", patch], cwd=work, env=env, check=True)
        patched = trees.read_directory(work)
        assert trees.difference(trees.files(after), trees.files(patched)) == ({}, [])


@given(TREES)
def test_a_tree_survives_an_archive(tree):
    with tempfile.TemporaryDirectory() as scratch:
        trees.write_archive(tree, archive := Path(scratch, "tar"))
        assert trees.digest(trees.read_archive(archive)) == trees.digest(tree)
        assert archive.stat().st_size <= trees.archive_size(tree) + 1024


def test_an_archive_cannot_name_a_path_outside_itself(tmp_path):
    hostile = {"../up": Entry.of(b""), "/abs": Entry.of(b""), "d": Entry.link("/etc")}
    trees.write_archive({**hostile, "d/through": Entry.of(b"")}, tmp_path / "tar")
    kinds = {path: entry.kind for path, entry in trees.read_archive(tmp_path / "tar").items()}
    assert kinds == {"abs": "file", "d": "directory", "d/through": "file"}


def test_the_agent_gets_one_clean_commit_and_none_of_the_fixtures_history(study, tmp_path):
    base = study.root / "benchmarks/double/base"
    for folder in (base, base / "nested"):
        study.write(folder / "answer.txt", "MARKER")
        steps = "git init -q; git add answer.txt; git -c user.name=a -c user.email=a@b commit -qm m"
        subprocess.run(f"{steps}; git tag fix; rm answer.txt", shell=True, cwd=folder, check=True)
    study.write("arms/native/files/AGENTS.md", "Be brief.")
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\n[diff]\nnoprefix = true\n")
    study.env = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "GIT_DIR": str(base / ".git")}
    study.agent(f"""
        git rev-list --all --count; git status --short; find . -name .git
        git cat-file --batch-all-objects --batch | grep -ac MARKER
        {FIX}
    """)
    study.trial()
    assert study.transcript().split() == ["1", "./.git", "0"]
    assert "--- a/calc.py" in (study.folder() / "patch.diff").read_text()


def test_links_are_not_followed_in_or_out(sandboxed_study, tmp_path):
    study, secret = sandboxed_study, tmp_path / "secret"
    secret.write_text("made-up secret")
    (study.root / "benchmarks/double/base/inward").symlink_to(secret)
    study.write("arms/native/files/AGENTS.md", "Be brief.")
    (study.root / "arms/native/files/CLAUDE.md").symlink_to("AGENTS.md")
    study.agent(f"cat inward CLAUDE.md; ln -s {secret} outward")
    study.trial()
    assert study.transcript() == "Be brief."
    assert b"made-up secret" not in study.stored_bytes()
    with tarfile.open(study.folder() / "changes.tar") as changes:
        assert changes.getmember("outward").issym()


@pytest.mark.parametrize(
    "script", ["rm -rf ./* .git", "rm -r tests; ln -s /usr tests", "rm -r tests; touch tests"]
)
def test_a_wrecked_tree_is_a_failure_and_no_outage(sandboxed_study, script):
    sandboxed_study.agent(script)
    trial = sandboxed_study.trial()
    assert (trial["status"], trial["oracle_pass"]) == ("graded", False)


def test_a_tree_over_its_limit_fails_with_the_reason(study):
    study.configure("[limits]\ntree_mb = 1")
    study.agent(f"{FIX}head -c 5000000 /dev/zero >big")
    trial = study.trial()
    assert (trial["status"], trial["oracle_pass"]) == ("graded", False)
    assert "tree_limit" in trial["flags"]
