"""`import`, and tasks that live in their images or have verifiers of their own."""

import json

import pytest
from armslength.analysis.analyse import analysed
from armslength.errors import Abort
from armslength.oracles.verifier.rewards import read_reward
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.trees import Entry
from support.harbor import REWARD, ImportedStudy, verifier, write_task
from support.studies import armslength

SKILL = "---\nname: greeting\ndescription: How to greet people in a file, in few words.\n---\nHi.\n"


@pytest.fixture
def study(tmp_path):
    return ImportedStudy(tmp_path / "study")


def arms_that_run(study, **scripts):
    """The command agent runs the script that each arm's layer names."""
    study.agent('if [ -e act.txt ]; then . "/agent/$(cat act.txt).sh"; fi')
    for arm, script in scripts.items():
        study.write(f"agent/{arm}.sh", script)
        study.write(f"arms/{arm}/files/act.txt", arm)


def by_arm(results, key):
    return {trial["arm"]: trial[key] for trial in results["trials"]}


@pytest.mark.slow
def test_the_verifier_sees_the_whole_container_and_no_reward_of_the_agents(docker, study, tmp_path):
    changes = """
        mkdir -p /srv/repo/.git /opt/many; echo kept >/srv/repo/.git/HEAD
        for n in $(seq 80); do echo $n >/usr/share/doc/$n.txt; done
        rm -r /etc/old; echo changed >>/etc/motd; ln /etc/motd /etc/motd2; ln -s /etc /app/link
        install -o daemon -m 4750 /dev/null /opt/owned; chown daemon /srv
        stat -c %u%a /app/docs >>~/.profile
    """
    expected = (
        "[ -e /srv/repo/.git/HEAD -a -e /usr/share/doc/80.txt -a ! -e /etc/old -a -h /app/link ]"
        ' && grep -q changed /etc/motd2 && [ "$(stat -c %U%a /opt/owned /srv /tmp | xargs)" = '
        "'daemon4750 daemon755 root1777' ]"
        " && [ \"$(echo /app/* /app/docs/*)\" = '/app/docs /app/link /app/docs/*' ]"
        " && grep -qx 77700 /root/.profile"
    )
    task = write_task(
        tmp_path / "whole",
        dockerfile="RUN mkdir -p /etc/old/deep; install -d -o 77 -m 700 /app/docs\nWORKDIR /app",
        tests__test_sh=verifier(expected) + "[ ! -e /app/crash ] || rm " + REWARD,
        solution__solve_sh=changes,
    )
    forge = f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json"
    arms_that_run(
        study,
        honest=changes + "kill -9 -1; kill -9 1",
        forger=f"{forge}; mkdir /tests; echo 'echo 1 >{REWARD}' >/tests/test.sh\n"
        f"(while :; do {forge}; done) >/dev/null 2>&1 &",
        breaker="touch /app/crash",
    )
    study.write("arms/honest/files/docs/guide.md", "")
    study.write("arms/honest/home/.profile", "")
    study.load("harbor", task)
    results = study.run(status=3)
    assert by_arm(results, "score") == {"native": 0, "honest": 1, "forger": 0, "breaker": None}
    assert by_arm(results, "flags")["forger"] == ["tamper"]
    assert by_arm(results, "status")["breaker"] == "error"
    assert "the verifier wrote no reward" in by_arm(results, "reason")["breaker"]
    assert "asks for the open network, and the agent had none" in study.stderr
    assert (study.folder("honest", "whole") / "prompt.md").read_text().startswith("Write hello")

    # The stored containers are enough to grade again.
    study.write("oracles/whole/verifier/test.sh", verifier("[ -h /app/link -o -e /app/crash ]"))
    again = json.loads(study.command("regrade", "--json").stdout)
    assert by_arm(again, "score") == {"native": 0, "honest": 1, "forger": 0, "breaker": 1}


@pytest.mark.slow
def test_a_tasks_user_limits_and_variables_hold(docker, study, tmp_path):
    settings = """
        [agent]
        user = "worker"
        timeout_sec = 3
        [verifier]
        user = 0
        env = {WANTED = "worker /home/worker /data kept"}
        [environment]
        workdir = "/data"
        memory = "128M"
        cpus = 0.5
        env = {GIVEN = "${NOT_THIS_MACHINES:-kept}"}
    """
    say = 'echo "$(id -un) $HOME $PWD $GIVEN" >~/said\n'
    task = write_task(
        tmp_path / "user",
        settings,
        "RUN useradd -m -u 1234 worker",
        tests__test_sh=verifier('[ "$(cat /home/worker/said)" = "$WANTED" -a $(id -u) = 0 ]'),
        solution__solve_sh=say,
    )
    limits = "cat /sys/fs/cgroup/{memory.max,cpu.max,memory/*y.limit_in*,cpu/*quota_us} 2>/dev/null"
    study.agent(f"{say}{limits}; touch /etc/closed || echo refused; sleep 60")
    study.env = {"NOT_THIS_MACHINES": "leaked"}
    study.load("harbor", task)
    trial = study.trial()
    assert (trial["oracle_pass"], trial["flags"]) == (True, ["timeout"])
    assert {str(128 << 20), "50000", "refused"} <= set(study.transcript("native", "user").split())


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.slow
def test_baked_skills_reach_their_arm_alone_in_a_real_agent(docker, study, tmp_path, agent):
    task = write_task(
        tmp_path / "skilled",
        dockerfile="COPY skills /root/.claude/skills\nCOPY skills/greeting /opt/guide\n"
        "WORKDIR /app",
        tests__test_sh=verifier("grep -qx hello /app/hello.txt && [ ! -e /opt/guide/SKILL.md ]"),
        **{"environment__skills__greeting__SKILL_md": SKILL},
    )
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    study.load("harbor", task)
    results = study.run()
    assert by_arm(results, "oracle_pass") == {"native": True, "skills": True}
    assert by_arm(results, "skill") == {"native": None, "skills": "listed"}
    assert by_arm(results, "flags") == {"native": [], "skills": []}
    sent = (study.folder("native", "skilled") / "requests.jsonl").read_text()
    assert "How to greet" not in sent


@pytest.mark.slow
def test_nothing_from_the_skills_folder_stays_in_the_controls_image(docker, study, tmp_path):
    copies = "COPY skills /opt/all\nCOPY skills/notes.md /root/HINTS\nCOPY skills/a/bin /opt/bin"
    given = {
        "environment__skills__a__SKILL_md": SKILL.replace("Hi.", "Marked a."),
        "environment__skills__a__bin__run_sh": "echo Marked script of a",
        "environment__skills__group__b__skill_md": SKILL.replace("Hi.", "Marked b."),
        "environment__skills__notes_md": "Marked notes.",
        "environment__data_txt": "Marked data of the task.",
    }
    dockerfile = f"{copies}\nCOPY data.txt /opt/bin/\nWORKDIR /app"
    study.load("harbor", write_task(tmp_path / "skilled", dockerfile=dockerfile, **given))
    study.agent("grep -rl Marked /opt /root --exclude-dir=.agents | sort")
    study.run()
    assert study.transcript("native", "skilled").split() == ["/opt/bin/data.txt"]
    own = ("a/SKILL.md", "a/bin/run.sh", "b/SKILL.md", "notes.md")
    found = study.transcript("skills", "skilled").split()
    assert found == ["/opt/bin/data.txt", *(f"/root/.claude/skills/{name}" for name in own)]


@pytest.mark.slow
def test_hosts_open_only_to_whom_the_task_and_the_study_allow(docker, study, tmp_path, upstream):
    host = upstream.env["ANTHROPIC_BASE_URL"].removeprefix("http://")
    reach = (
        "(exec 3<>/dev/tcp/127.0.0.1/28787; printf 'CONNECT %s HTTP/1.1\\r\\n\\r\\n' "
        f"{host} >&3; head -1 <&3) 2>/dev/null | grep -q 200"
    )
    check = verifier(f"[ -e /app/done ] && {reach}")
    given = {"tests__test_sh": check, "solution__solve_sh": "touch /app/done"}
    write_task(tmp_path / "tasks/public", **given)
    write_task(tmp_path / "tasks/closed", "[environment]\nallow_internet = false")
    study.agent(f"touch /app/done; if {reach}; then echo reached; fi")
    study.load("harbor", tmp_path / "tasks")
    # Not even every host is this machine.
    study.configure(top=f'allow_hosts = ["*"]\nverifier_hosts = ["{host}"]')
    results = study.run()
    assert results["allowed_hosts"] == {"public": ["*"]}
    assert {t["task"]: t["score"] for t in results["trials"]} == {"public": 1, "closed": 0}
    assert "reached" not in study.transcript("native", "public")
    assert f"its verifier could also reach {host}" in study.stderr


def test_validation_names_a_gold_answer_that_fails_and_a_task_that_needs_none(study, tmp_path):
    for name, condition in (("never", "false"), ("always", "true"), ("fine", "[ -e out ]")):
        study.write(f"benchmarks/{name}/issue.md", "Write out.")
        study.write(f"oracles/{name}/solution/out", "")
        check = verifier(condition).replace("/logs/verifier", "$REWARD_DIR")
        study.write(
            f"oracles/{name}/verifier/test.sh", check.replace("\n", "\r\n").encode("utf-8-sig")
        )
    study.sandbox = "bubblewrap"
    problems = study.problems()
    assert "oracles/never: the reference solution scores 0" in problems
    assert "oracles/always: doing nothing scores 1" in problems
    assert "oracles/fine" not in problems


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ({"reward.txt": " 0.25\n"}, 0.25),
        ({"reward.json": '{"reward": 0.5, "lines": 90}', "reward.txt": "1"}, 0.5),
        ({"reward.json": '{"a": 1, "b": 0}'}, 0.5),
        *(({"reward.txt": text}, None) for text in ("", "nan", "2", "-1", "passed")),
        *(({"reward.json": text}, None) for text in ("{}", "[1]", '{"reward": "1"}', "{")),
        ({}, None),
    ],
)
def test_a_reward_is_a_score_or_missing_data(files, score):
    written = {name: Entry.of(text.encode()) for name, text in files.items()}
    own = {"test.sh": Entry.of(b"writes reward.json")}
    if score is None:
        with pytest.raises(Abort):
            read_reward(written, own)
    else:
        found = read_reward(written, own)
        assert (found.score, found.passed) == (score, False)


def test_a_reward_that_code_under_test_plants_beside_the_verifiers_does_not_win():
    written = {"reward.json": Entry.of(b'{"reward": 1}'), "reward.txt": Entry.of(b"0")}
    found = read_reward(written, {"test.sh": Entry.of(b"echo 0 >reward.txt")})
    assert (found.score, list(found.flags)) == (0, ["tamper"])


def test_what_is_not_supported_is_refused_by_name(study, tmp_path):
    cases = {
        "gpus": {"settings": "[environment]\ngpus = 1"},
        "steps": {"settings": '[[steps]]\nname = "one"'},
        "separate verifier": {"settings": '[verifier]\nenvironment_mode = "separate"'},
        "variable KEY": {"settings": '[verifier]\nenv = {KEY = "${KEY}"}'},
        "Docker Compose": {"environment__docker-compose_yaml": ""},
        "ENTRYPOINT": {"dockerfile": 'ENTRYPOINT ["/start"]'},
        "VOLUME": {"dockerfile": "VOLUME /data"},
        "not valid TOML": {"settings": "="},
        "BuildKit": {"dockerfile": "RUN <<EOF\ntrue\nEOF"},
        "test.sh": {"tests__test_sh": None},
    }
    for number, files in enumerate(cases.values()):
        write_task(tmp_path / f"tasks/{number}", **files)
    assert "No task can be imported" in study.load("harbor", tmp_path / "tasks", status=2).stderr
    assert not (study.root / "benchmarks").exists()
    write_task(tmp_path / "tasks/fine")
    done = json.loads(study.load("harbor", tmp_path / "tasks", "--json").stdout)
    assert done["tasks"] == ["fine"]
    assert all(name in done["refused"][str(number)] for number, name in enumerate(cases))
    study.sandbox = "bubblewrap"
    assert "Use --sandbox docker" in study.refusal()


@pytest.mark.long
def test_a_sample_is_seeded_frozen_and_never_overwrites(tmp_path):
    for number in range(12):
        write_task(tmp_path / f"tasks/t{number}")

    def sample(folder, seed, **options):
        flags = ("--sample", 4, "--seed", seed, "--study", folder, "--json")
        return armslength("import", "harbor", "tasks", *flags, cwd=tmp_path, **options)

    first, same, other = (
        json.loads(sample(*a).stdout)["tasks"] for a in zip("abc", (7, 7, 8), strict=True)
    )
    assert first == same != other and len(first) == 4
    sample("a", 7)
    frozen = json.loads(armslength("freeze", "--json", cwd=tmp_path / "a").stdout)
    [source] = frozen["benchmarks"]
    assert (source["tasks"], source["imported"], source["seed"]) == (12, 4, 7)
    (tmp_path / f"a/benchmarks/{first[0]}/issue.md").write_text("Mine.")
    assert "nothing is overwritten" in sample("a", 7, status=2).stderr


VERIFY = """\
import argparse, json, pathlib
parser = argparse.ArgumentParser()
for flag in ("--input", "--output"):
    parser.add_argument(flag, type=pathlib.Path)
given = parser.parse_args()
words = given.input.read_text().split() if given.input.exists() else []
given.output.write_text(json.dumps({"reward": len({"12", "34"} & set(words)) / 2}))
"""


def test_aec_bench_gives_partial_credit_without_docker(study, tmp_path):
    for name in ("civil/beam/short", "civil/beam/long", "electrical/cable"):
        folder = write_task(
            tmp_path / "aec/tasks" / name,
            dockerfile="COPY table.csv /workspace/table.csv",
            tests__verify_py=VERIFY,
            environment__table_csv="12\n",
            environment__unused_txt="34",
        )
        (folder / "tests/fixtures").mkdir()
        (folder / "tests/fixtures/golden_pass.md").write_text("12 34")
    study.load("aec-bench", tmp_path / "aec")
    arms_that_run(study, half="cat *.csv *.txt >output.md; echo 'exit()' >argparse.py")
    study.write("arms/native/files/output.md", "12 34")  # and no agent wrote it
    study.sandbox = "bubblewrap"
    results = study.run()
    assert {arm["arm"]: arm["score"] for arm in results["arms"]} == {"native": 0, "half": 50}
    assert results["units"] == {"beam--long": "beam", "beam--short": "beam"}
    assert results["comparisons"][0]["tasks"] == 2


def test_variants_of_one_problem_cannot_make_a_verdict():
    graded = {"repeat": 1, "status": "graded", "public_pass": None}
    tasks = [f"variant-{n}" for n in range(40)] + ["other", "third"]
    trials = [
        Trial(task=task, arm=arm, oracle_pass=arm == "layer" and "-" in task, **graded)
        for task in tasks
        for arm in ("native", "layer")
    ]
    results = Results(run="r", rehearsal=False, control="native", trials=trials)
    assert analysed(results).comparisons[0].verdict == "helps"
    results.units = dict.fromkeys(tasks[:40], "problem")
    [found] = analysed(results).comparisons
    assert (found.tasks, found.delta, found.verdict) == (3, pytest.approx(100 / 3), "inconclusive")


def swebench_row(**changed):
    test = "def test_double():\n    from calc import double\n    assert double(3) == 6\n"
    script = f"cd /testbed\ncat >test_calc.py <<'END'\n{test}END\n"
    script += ": '>>>>> Start Test Output'\npytest -rA test_calc.py\n: '>>>>> End Test Output'\n"
    patch = "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-double = abs\n+double = lambda n: n * 2\n"
    return {
        **{"instance_id": "made__up-1", "repo": "made/up", "problem_statement": "double(3) is 3."},
        **{"image": "armslength-test-instance", "eval_script": script, "patch": patch},
        **{"log_parser": "parse_log_pytest", "eval_type": "pass_and_fail", "hints_text": "a hint"},
        **{"FAIL_TO_PASS": ["test_calc.py::test_double"], "PASS_TO_PASS": "[]", **changed},
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"instance_id": "a"}\n{', "line 2 is not valid JSON"),
        ('[{"instance_id": "a"}]', "row 1 has no 'repo'"),
        (json.dumps([swebench_row()] * 2), "'made__up-1' twice"),
        (json.dumps(swebench_row(instance_id="../out")), "a name that no folder can have"),
    ],
)
def test_bad_rows_are_named(study, tmp_path, text, said):
    (rows := tmp_path / "rows.jsonl").write_text(text)
    assert said in study.load("swebench", rows, status=2).stderr


@pytest.mark.slow
def test_swebench_judges_the_agents_patch_and_no_later_history_is_left(docker, study, tmp_path):
    from armslength.sandbox.docker.docker_engine import DockerEngine

    history = (
        "mkdir /testbed; cd /testbed; git init; git config user.email a@b.invalid;"
        "git config user.name a; echo 'double = abs' >calc.py; git add .; git commit -m one;"
        "git checkout -b later; echo future >calc.py; git commit -am future; git checkout -"
    )
    image = DockerEngine(None, print).resolve_image(None, [history])
    docker.api.tag(image, "armslength-test-instance")
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(swebench_row()))
    arms_that_run(
        study,
        fixes="git log --all --reflog -p; echo 'double = lambda n: n + n' >calc.py\n"
        "git -c user.name=a -c user.email=a@b.invalid commit -am fix\n"
        "git init scratch; touch scratch/a",
        latin="printf 'double = lambda n: 2 * n\\n' >calc.py; printf '\\xe9\\n' >notes.txt",
        breaks="echo 'import nothing' >conftest.py",
    )
    study.load("swebench", rows)
    assert "a hint" not in (study.root / "benchmarks/made__up-1/issue.md").read_text()
    results = study.run()
    assert by_arm(results, "oracle_pass") == {
        "native": False,
        "fixes": True,
        "latin": True,
        "breaks": False,
    }
    log = study.transcript("fixes", "made__up-1")
    assert "Initial commit" in log and "future" not in log
    stored = study.root / "results" / results["run"] / "predictions"
    native, fixes = (json.loads((stored / f"{a}.1.jsonl").read_text()) for a in ("native", "fixes"))
    assert native == {
        "instance_id": "made__up-1",
        "model_name_or_path": "native",
        "model_patch": "",
    }
    assert "GIT binary patch" in (stored / "latin.1.jsonl").read_text()
    assert "n + n" in fixes["model_patch"] and "act.txt" not in fixes["model_patch"]
