"""SWE-bench Pro, commit0, ProgramBench and AppWorld. The slow tests meet their real judges."""

import base64
import io
import json
import os
import signal
import tarfile
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from armslength.benchmarks.appworld import appworld_importer
from armslength.benchmarks.known_benchmarks import official_judge
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.trees import Entry
from docker.errors import APIError
from support import judges
from support.harbor import ImportedStudy
from support.judges import pro_row, stand_in, write_rows
from support.studies import ROOT, wait_until

CHECKOUT = "ARMSLENGTH_SWEBENCH_PRO"


@pytest.fixture
def study(tmp_path):
    return ImportedStudy(tmp_path / "study")


def scores(study, *flags, status=0, **scripts):
    """Of arms whose layers bring the script that the command agent runs."""
    study.agent("if [ -e act.sh ]; then . ./act.sh; fi")
    for arm, script in scripts.items():
        study.write(f"arms/{arm}/files/act.sh", script)
    trials = study.run(*flags, status=status)["trials"]
    study.trials = {trial["arm"]: trial for trial in trials}
    return {trial["arm"]: trial["score"] for trial in trials}


def judges_leavings(docker):
    """Not those of other runs on the same engine, nor of SWE-bench's test."""
    ours = ("armslength-test-pro", "armslength-test-commit0", "armslength-test/", "programbench-")
    found = [each for each in docker.api.containers(all=True) if each["Image"].startswith(ours)]
    found += docker.api.images()
    labels = {label for each in found for label in each["Labels"] or ()}
    return {label for label in labels if label.startswith("armslength-")}


def test_pro_rows_import_without_the_judge_and_no_code_in_them_runs(study, tmp_path):
    code = f"[open({str(tmp_path / 'ran')!r}, 'w').name]"
    rows = pro_row(), pro_row(instance_id="code", fail_to_pass=code)
    study.env = {CHECKOUT: ""}
    done = json.loads(study.load("swebench", write_rows(tmp_path, *rows), "--json").stdout)
    assert done["refused"] == {"code": "a 'fail_to_pass' that is no list of names"}
    assert not (tmp_path / "ran").exists()
    assert "never on the benchmark's own rows" in done["benchmark"]["caveat"]
    task = study.root / "benchmarks" / rows[0]["instance_id"]
    prompt = (task / "issue.md").read_text()
    assert "Requirements:\nSix.\n\nNew interfaces introduced:\nNone." in prompt
    assert "check.py" not in prompt
    assert tomllib.loads((task / "task.toml").read_text())["image"].endswith(":made.up-1")


def test_a_missing_prerequisite_names_its_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv(CHECKOUT, str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"set {CHECKOUT} to that folder" in official_judge("swebench-pro").missing
    assert "needs the `docker` command" in official_judge("programbench").missing


def test_rows_of_another_benchmark_are_refused_before_a_judge_is_installed(study, tmp_path):
    rows = write_rows(tmp_path, {**judges.COMMIT0_ROW, "test": "pytest"})
    assert "row 1 has no 'test_cmd'" in study.load("commit0", rows, status=2).stderr


def test_appworld_keeps_its_ground_truth_in_the_oracle(study, tmp_path):
    assert "appworld download data" in study.load("appworld", tmp_path, status=2).stderr
    root = judges.appworld_root(tmp_path / "world", "note_1", "note_2", "lost_1")
    (root / "data/tasks/lost_1/ground_truth/evaluation.py").unlink()
    assert "Choose from: dev" in study.load("appworld", root, status=2).stderr
    done = json.loads(study.load("appworld", root, "--split=dev", "--json").stdout)
    assert done["refused"] == {"lost_1": "no ground_truth/evaluation.py"}
    tasks = study.root.glob("benchmarks/*/task.toml")
    assert [tomllib.loads(path.read_text())["unit"] for path in tasks] == ["note", "note"]
    files = (path for path in study.root.rglob("*") if path.is_file())
    telling = [path for path in files if "only the judge knows" in path.read_text()]
    assert {path.relative_to(study.root).parts[0] for path in telling} == {"oracles"}


@pytest.mark.slow
@pytest.mark.xdist_group("judges")
@pytest.mark.skipif(not os.environ.get(CHECKOUT), reason=f"{CHECKOUT} names no checkout")
def test_pro_is_judged_by_its_script_whose_failure_is_no_score(docker, study, tmp_path):
    row = pro_row(image="armslength-test-pro:1")
    stand_in(docker, row["image"], judges.PRO_IMAGE)
    checkout = judges.pro_checkout(tmp_path / "pro", Path(os.environ[CHECKOUT]).resolve())
    study.env = {CHECKOUT: str(checkout)}
    study.load("swebench", write_rows(tmp_path, row))
    settings = study.root / "benchmarks" / row["instance_id"] / "task.toml"
    settings.write_text(settings.read_text().replace("timeout_s = 3600", "timeout_s = 10"))
    (secret := tmp_path / "secret").write_text("this machine's own")
    link = f"import os; os.system('ln -sf {secret} /workspace/stderr.log')"
    assert scores(
        study,
        status=3,
        fixes="git log --all -p; ls; echo 'double = lambda n: n + n' >calc.py",
        links=f'echo "{link}" >>calc.py',
        hangs="echo 'import time; time.sleep(600)' >calc.py",
        unparsed="""echo "open('/workspace/parser.py', 'w')" >calc.py""",
    ) == {"native": 0, "fixes": 1, "links": 0, "hangs": 0, "unparsed": None}
    assert study.trials["fixes"]["details"] == {"fail_to_pass": "1 of 1", "pass_to_pass": "0 of 0"}
    assert "test_timeout" in study.trials["hangs"]["flags"]
    assert "its parser wrote no result" in study.trials["unparsed"]["reason"]
    log = study.transcript("fixes", row["instance_id"])
    assert "Initial commit" in log and "check.py" not in log
    assert b"this machine's own" not in study.stored_bytes()
    assert not judges_leavings(docker)

    # The oracle's file can be edited, so the driver does not trust it either.
    instance = study.root / "oracles" / row["instance_id"] / "official/instance.json"
    instance.write_text(json.dumps(json.loads(instance.read_text()) | {"pass_to_pass": "exit()"}))
    assert "'pass_to_pass' is no list of names" in study.problems()


@pytest.mark.slow
@pytest.mark.xdist_group("judges")
def test_commit0_scores_the_share_of_its_own_tests(docker, study, tmp_path):
    row = judges.COMMIT0_ROW
    stand_in(docker, row["image"], judges.COMMIT0_IMAGE)
    unlisted = {key: value for key, value in row.items() if key != "test_ids"} | {"repo": "a/b"}
    done = study.load("commit0", write_rows(tmp_path, row, unlisted), "--json")
    assert list(json.loads(done.stdout)["refused"]) == ["b"]
    assert "future * 2" in (study.root / "oracles/calc/solution/gold.patch").read_text()
    passes = [{"nodeid": name, "call": {"outcome": "passed"}} for name in row["test_ids"]]
    study.write("arms/layer/files/report.json", json.dumps({"tests": passes}))
    study.write("arms/layer/files/tests/conftest.py", "import calc; calc.half = lambda n: 3")
    assert scores(
        study,
        "--jobs=2",
        half="grep -rl 'futur[e]' . || echo unseen; echo 'def double(n): return n + n' >>calc.py",
        forges=f"echo '{json.dumps({'tests': passes})}' >report.json; echo '(' >tests/conftest.py",
        edits="sed -i 's/assert/assert True or/' tests/test_calc.py",
    ) == {"native": 0, "half": 0.5, "forges": 0, "edits": 0, "layer": 0}
    assert "unseen" in study.transcript("half", "calc")
    assert {trial["details"].get("patch") for trial in study.trials.values()} == {None}
    assert not judges_leavings(docker)


@pytest.mark.slow
@pytest.mark.xdist_group("judges")
def test_programbench_scores_a_failed_build_and_not_missing_tests(docker, study, tmp_path):
    name, package = "testorg__calculator.abc1234", official_judge("programbench").install(print)
    image = "armslength-test/testorg_1776_calculator.abc1234:task_cleanroom_v6"
    stand_in(docker, image, judges.PROGRAMBENCH_IMAGE)
    (blobs := tmp_path / "blobs" / name / "tests").mkdir(parents=True)
    study.env = {
        "PROGRAMBENCH_DOCKER_ORG": "armslength-test",
        "PROGRAMBENCH_BLOB_DIR": str(tmp_path / "blobs"),
    }
    assert "give 'all' as SOURCE" in study.load("programbench", "some", status=2).stderr
    study.load("programbench", name)
    for branch in (package / "programbench/data/tasks" / name / "tests").iterdir():
        with tarfile.open(blobs / f"{branch.name}.tar.gz", "w:gz") as tar:
            tar.add(branch / "eval", "eval")
            tar.addfile(tarfile.TarInfo("eval/pytest.ini"))  # its tests are listed from there

    def program(operator):
        source = f"#!/bin/bash\necho $(($1 {operator} $3))"
        return f"echo '{source}' >calc; echo 'install calc executable' >compile.sh"

    assert scores(
        study,
        right=f"mv executable original; {program('$2')}",
        adds=program("+"),
        copies="cp executable copy; echo 'cp copy executable' >compile.sh",
    ) == {"native": 0, "right": 1, "adds": pytest.approx(1 / 3), "copies": 0}
    assert study.trials["copies"]["details"]["build"] == "compile failed"
    assert not judges_leavings(docker)

    study.write("arms/slow/files/act.sh", "echo 'sleep 987' >compile.sh")
    with study.start("--arm", "slow") as run:
        wait_until(lambda: is_running(docker, "sleep 987"))
        run.send_signal(signal.SIGTERM)
        run.communicate(timeout=60)
    assert not judges_leavings(docker)

    study.env["PROGRAMBENCH_BLOB_DIR"] = str(tmp_path)
    trial = study.trial("--arm", "native", status=3)
    assert trial["score"] is None and "set PROGRAMBENCH_BLOB_DIR" in trial["reason"]


@pytest.mark.slow
def test_appworld_replays_the_calls_for_the_official_evaluator(docker, study, tmp_path):
    root = judges.appworld_root(tmp_path / "world", "note_1")
    dockerfile = appworld_importer.DOCKERFILE.replace("python:3.11-slim", judges.python_image())
    installed = {"Dockerfile": Entry.of(dockerfile.partition("COPY")[0].encode())}
    image = DockerEngine(None, print).resolve_image(installed)
    script = (ROOT / "tests/support/appworld_data.py").read_text()
    argv = ["sh", "-c", 'python -c "$0" >&2 && tar -c data | base64', script]
    made = docker.containers.run(image, argv, working_dir="/tmp", network_mode="none", remove=True)
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(made))) as tar:
        tar.extractall(root, filter="data")
    study.load("appworld", root, "--split=dev")
    for path in study.root.glob("**/appworld/Dockerfile"):
        path.write_text(dockerfile)
    assert not study.problems(status=0)

    def call(code):
        return f"python3 client.py <<END\n{code}END\n"

    # The token is copied as text, as agents do, and must still be good in the replay.
    log_in = "token=$(" + call(f"{judges.LOG_IN}print(token)\n") + ")\n"
    own_judge = """python3 -c 'import client; client.post("/judge", b"{}")' 2>&1\n"""
    assert scores(
        study,
        "--jobs=1",
        right=log_in + call(judges.NOTE.format("'$token'")) + call(judges.ANSWER),
        answers=own_judge + call(judges.ANSWER) + "echo '{' >>calls.jsonl",
    ) == {"native": 0, "right": 1, "answers": 0}
    assert study.trials["answers"]["details"]["requirements"] == "1 of 2"
    assert "not this task's ground truth" in study.transcript("answers", "note_1")


def is_running(docker, command):
    for label in judges_leavings(docker):
        for container in docker.api.containers(filters={"label": label}):
            with suppress(APIError):  # it has ended since
                if command in str(docker.api.top(container["Id"])):
                    return True
    return False
