"""Made-up instances of public benchmarks, and stand-ins for their images."""

import json
import os
from pathlib import Path
from textwrap import indent

import certifi
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.trees import Entry

COMMIT = "git add -A; git -c user.name=a -c user.email=a@b.invalid commit -qm"
GOLD = "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-double = abs\n+double = lambda n: n * 2\n"
# The hidden test is in a later commit, as in the benchmark's images.
PRO_IMAGE = f"""
mkdir /app; cd /app; git init -q; echo 'double = abs' >calc.py; {COMMIT} one; git tag base
echo 'import calc; assert calc.double(3) == 6; print("PASSED doubles")' >check.py
{COMMIT} future; git tag later
"""
PRO_PARSER = """\
import json, sys
names = [line.split()[1] for line in open(sys.argv[1]) if line.startswith("PASSED")]
json.dump({"tests": [{"name": n, "status": "PASSED"} for n in names]}, open(sys.argv[3], "w"))
"""
# Debian has no pytest-json-report, so this writes as much of its report as commit0 reads.
REPORTER = """\
import json
from textwrap import indent
tests = []
def pytest_addoption(parser):
    parser.addoption("--json-report", action="store_true")
    parser.addoption("--json-report-file")
def pytest_runtest_logreport(report):
    if report.when == "call":
        tests.append({"nodeid": report.nodeid, "call": {"outcome": report.outcome}})
def pytest_sessionfinish(session):
    with open(session.config.option.json_report_file, "w") as file:
        json.dump({"tests": tests}, file)
"""
COMMIT0_IMAGE = f"""
mkdir -p /testbed/tests /testbed/.venv/bin; cd /testbed; git init -q; echo '*' >.venv/.gitignore
cat >.venv/reporter.py <<'END'\n{REPORTER}END
echo 'export PYTHONPATH=/testbed:/testbed/.venv PYTEST_PLUGINS=reporter' >.venv/bin/activate
printf 'def double(n): pass\\ndef half(n): pass\\n' >calc.py
printf 'from calc import *\\ndef test_double(): assert double(3) == 6\\n' >tests/test_calc.py
echo 'def test_half(): assert half(6) == 3' >>tests/test_calc.py
{COMMIT} stubs; git tag base
printf 'def double(future): return future * 2\\ndef half(n): return n / 2\\n' >calc.py
{COMMIT} whole; git tag whole; python3 -m py_compile calc.py; mkdir build; cp calc.py build
git reset -q --hard base
"""
COMMIT0_ROW = {
    **{"repo": "made/calc", "base_commit": "base", "reference_commit": "whole", "src_dir": "."},
    **{"setup": {"python": "3.11"}, "test": {"test_cmd": "pytest", "test_dir": "tests"}},
    "image": "armslength-test-commit0:1",
    "test_ids": ["tests/test_calc.py::test_double", "tests/test_calc.py::test_half"],
}
PROGRAMBENCH_IMAGE = """
apt-get update; apt-get install -y --no-install-recommends python3-pytest-xdist
mkdir /workspace; chown agent /workspace; install -m 111 /bin/echo /workspace/executable
"""


def stand_in(docker, name, script):
    docker.api.tag(DockerEngine(None, print).resolve_image(None, [script]), *name.split(":"))


PYTHON_IMAGE = """\
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv ca-certificates \\
 && python3 -m venv /opt/python
COPY certificates.pem /
ENV PATH=/opt/python/bin:$PATH PIP_CERT=/certificates.pem SSL_CERT_FILE=/certificates.pem
ENV UV_PYTHON=/opt/python/bin/python
"""


def python_image():
    """In place of python:3.11-slim, where no registry answers. It trusts what pip does here."""
    certificates = Path(os.environ.get("PIP_CERT") or certifi.where()).read_bytes()
    files = {"Dockerfile": PYTHON_IMAGE.encode(), "certificates.pem": certificates}
    return DockerEngine(None, print).resolve_image({p: Entry.of(b) for p, b in files.items()})


def pro_row(**changed):
    return {
        **{"instance_id": "instance_made__up-1", "repo": "made/up", "base_commit": "base"},
        **{"problem_statement": "double(3) is 3.", "requirements": "Six.", "interface": "None."},
        **{"patch": GOLD, "before_repo_set_cmd": "false\ngit checkout later -- check.py"},
        **{"fail_to_pass": "['doubles']", "pass_to_pass": "[]", "dockerhub_tag": "made.up-1"},
        **{"selected_test_files_to_run": '["check.py"]', **changed},
    }


def pro_checkout(folder, official):
    """The official script, with the scripts of the made-up instance."""
    name = pro_row()["instance_id"]
    for path, text in {
        f"run_scripts/{name}/run_script.sh": 'python3 "$1"',
        f"run_scripts/{name}/parser.py": PRO_PARSER,
        f"dockerfiles/base_dockerfile/{name}/Dockerfile": "",
        f"dockerfiles/instance_dockerfile/{name}/Dockerfile": "",
    }.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for path in ("swe_bench_pro_eval.py", "helper_code"):
        (folder / path).symlink_to(official / path)
    return folder


def write_rows(folder, *rows):
    (path := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


APPS = (
    "admin amazon api_docs file_system gmail phone simple_note splitwise spotify supervisor "
    "todoist venmo"
)
EVALUATION = """\
def evaluate(test, models, ground_truth_answer, **_):
    with test("the answer is right"):
        test.answer(models.end.supervisor.Task.all()[0].answer, ground_truth_answer)
    with test("there is one note"):
        test.case(len(models.end.simple_note.Note.all()), "==", 1)
"""
LOG_IN = """\
token = apis.simple_note.login(username="ada@example.com", password="secret")["access_token"]
"""
NOTE = 'apis.simple_note.create_note(title="a", content="b", access_token={})\n'
ANSWER = "apis.supervisor.complete_task(answer=42)\n"


def appworld_root(folder, *names):
    """Tasks in AppWorld's layout. Its apps' databases and documentation are empty files."""
    person = {"first_name": "Ada", "last_name": "Made", "email": "ada@example.com"}
    specs = {"instruction": "Write a note, and say six times seven.", "db_version": "0.1.0"}
    specs |= {"supervisor": person | {"phone_number": "5550100000"}}
    counts = ("difficulty", "num_apps", "num_apis", "num_solution_code_lines")
    requirements = ("the answer is right", "there is one note")
    gold = indent(LOG_IN + NOTE.format("token") + ANSWER, "    ")
    task = {
        "specs.json": specs | {"datetime": "2023-05-18T12:00:00"},
        **{f"dbs/{app}.jsonl": "" for app in APPS.split()},
        "ground_truth/evaluation.py": EVALUATION,
        "ground_truth/compiled_solution.py": f"def solution(apis, requester):\n{gold}",
        "ground_truth/answer.json": 42,
        "ground_truth/metadata.json": dict.fromkeys(counts, 1),
        "ground_truth/public_data.json": {},
        "ground_truth/private_data.json": {"private": "only the judge knows"},
        "ground_truth/test_data.json": [
            {"requirement": each, "label": "no_op_fail"} for each in requirements
        ],
    }
    files = {f"tasks/{name}/{path}": given for name in names for path, given in task.items()}
    files |= {"base_dbs/admin.db": "", "api_docs/standard/phone.json": ""}
    for path, given in (files | {"datasets/dev.txt": "\n".join(names)}).items():
        (target := folder / "data" / path).parent.mkdir(parents=True, exist_ok=True)
        target.write_text(given if isinstance(given, str) else json.dumps(given))
    return folder
