import hashlib
import json
import shutil

import pytest
from support.studies import BROKEN


def test_the_manifest_has_plain_sha256_hashes_and_is_blind_to_caches(study):
    study.command("freeze")
    manifest = (study.root / "manifest.json").read_text()
    hashes = json.loads(manifest)["files"]
    assert hashes["benchmarks/double/base/calc.py"] == hashlib.sha256(BROKEN.encode()).hexdigest()
    for cache in ("__pycache__/calc.pyc", ".pytest_cache/v", ".DS_Store"):
        study.write(f"benchmarks/double/base/{cache}", "x")
    study.run()
    study.command("freeze", "--check")
    study.command("freeze")
    assert (study.root / "manifest.json").read_text() == manifest


@pytest.mark.parametrize(
    "path",
    [
        "study.toml",
        "agent/run.sh",
        "arms/native/home/.notes",
        "benchmarks/double/issue.md",
        "benchmarks/double/task.toml",
        "benchmarks/double/base/calc.py",
        "oracles/double/tests/test_hidden.py",
    ],
)
def test_drift_in_any_input_is_named_and_stops_a_run(study, path):
    study.command("freeze")
    before = (study.root / path).read_bytes() if (study.root / path).exists() else b""
    study.write(path, before + b"\n")
    line = f"{'changed' if before or 'run.sh' in path else 'added'}: {path}"
    assert study.command("freeze", "--check", status=1).stdout == f"{line}\n"
    assert line in study.refusal()


def test_modes_empty_arms_and_removals_are_drift(study):
    study.command("freeze")
    (study.root / "agent/run.sh").chmod(0o755)
    (study.root / "arms/extra").mkdir()
    shutil.rmtree(study.root / "oracles/double/solution")
    assert json.loads(study.command("freeze", "--check", "--json", status=1).stdout)["drift"] == [
        "changed: agent/run.sh",
        "added: arms/extra/",
        "removed: oracles/double/solution/calc.py",
    ]


def test_a_manifest_that_is_missing_or_not_ours_is_explained(study):
    assert "armslength freeze" in study.command("freeze", "--check", status=2).stderr
    theirs = study.write("manifest.json", '{"name": "an extension"}')
    assert "did not write it" in study.command("freeze", status=2).stderr
    assert theirs.read_text() == '{"name": "an extension"}'
