"""Secrets in whole runs: none goes in by default, and one that is passed is stored nowhere."""

import json
import subprocess

import pytest
from armslength import trees
from armslength.results.manifest import Manifest
from armslength.study.written import read_as_written
from support.cluster import Cluster
from support.harbor import ImportedStudy, verifier, write_task
from support.studies import COMMAND_AGENT, FIX, PRICE, armslength

VALUE = 'made"up/71c4e9'
PASSING = f'{COMMAND_AGENT}secrets = ["DB_TOKEN"]\n'
HAS_IT = '[ "${#DB_TOKEN}" = 14 ]'
SERVER = """\
import json, os, sys
assert len(os.environ["DB_TOKEN"]) == 14
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "query", "description": "", "inputSchema": {"type": "object"}}]}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "instructions": "Use " + os.environ["DB_TOKEN"],
                  "serverInfo": {"name": "db", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def files_with_it(root):
    return [path for path in root.rglob("*") if path.is_file() and b"71c4e9" in path.read_bytes()]


def test_a_passed_secret_is_stored_nowhere_whatever_the_agent_does(sandboxed_study, upstream):
    study, flags = sandboxed_study, sandboxed_study.pay(upstream)
    study.configure(PRICE.format("m"), agent=PASSING)
    study.write("arms/native/arm.toml", "preflight = 'printenv DB_TOKEN | tee before'")
    study.agent(
        f'{HAS_IT} && {FIX}env; env >&2; env >saved; ask "$DB_TOKEN"; ln -s "$DB_TOKEN" link\n'
        'mkdir -p "$DB_TOKEN"; touch "$DB_TOKEN/file"; printf %s "$DB_TOKEN"'
    )
    assert "The secret DB_TOKEN" in study.refusal(*flags) and not upstream.requests
    study.env["DB_TOKEN"] = VALUE
    assert study.trial(*flags)["oracle_pass"] is True
    assert study.transcript().endswith("*" * 14)
    assert not files_with_it(study.root) and "71c4e9" not in study.stderr


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_M_a_real_agents_server_gets_by_name_the_token_taken_from_its_settings(study, agent):
    study.configure(agent=f'[agent]\nkind = "{agent}"\nsecrets = ["DB_TOKEN"]')
    server = {"command": "python3", "args": ["db.py"], "env": {"DB_TOKEN": "written-5d20f1"}}
    settings = {
        "claude": (".mcp.json", json.dumps({"mcpServers": {"db": server}})),
        "codex": (
            ".codex/config.toml",
            '[mcp_servers.db]\ncommand = "python3"\nargs = ["db.py"]\n'
            'env = { DB_TOKEN = "written-5d20f1" }',
        ),
    }
    path, text = settings[agent]
    study.write(f"arms/native/files/{path}", text)
    study.write("arms/native/files/db.py", SERVER)
    study.env["DB_TOKEN"] = VALUE
    study.run()
    assert [part["state"] for part in study.record()["parts"]] == ["connected"]
    assert f"warning: arms/native/files/{path} holds" in study.stderr
    assert b"5d20f1" not in study.stored_bytes() and not files_with_it(study.root)


def test_M_a_secret_that_cannot_be_kept_out_of_the_results_is_refused(study):
    study.configure(agent=PASSING)
    study.env["DB_TOKEN"] = "1"
    assert "too short" in study.refusal()
    study.env["DB_TOKEN"] = "return n + 2"
    assert "calc.py holds the value of the secret DB_TOKEN" in study.refusal()


def test_M_plain_variables_resume_and_stay_out_of_the_manifest(study):
    study.add_quick_task("quick")
    study.configure(agent=f'{COMMAND_AGENT}env = {{ FLAVOUR = "odd-71c4e9", WIDTH = "80" }}')
    study.agent(f'[ "$FLAVOUR $WIDTH" = "odd-71c4e9 80" ] && cat .claude/.env && {FIX}')
    study.write("arms/native/files/.claude/.env", "A=private-5d20f1")
    name = study.run("--task", "quick")["run"]
    run = study.root / "results" / name
    assert files_with_it(run) == [run / "inputs.tar"] and b"5d20f1" not in study.stored_bytes()

    # As an earlier release stored it: the layer whole, and its one trial not yet begun.
    whole = read_as_written(study.root)
    trees.write_archive(whole, run / "inputs.tar")
    manifest = json.loads((run / "manifest.json").read_text())
    manifest |= {"files": Manifest.of(whole).files, "order": [["quick", "native", 2]]}
    manifest["order"] += [["quick", "native", 1]]
    (run / "manifest.json").write_text(json.dumps(manifest))
    assert [t["oracle_pass"] for t in study.run("--resume", name)["trials"]] == [False, True]


def test_M_a_skill_gets_its_secret_by_the_flag_and_not_from_its_folder(tmp_path):
    skill = tmp_path / "ship"
    skill.mkdir()
    (skill / "SKILL.md").write_text("---\nname: ship\ndescription: Ships.\n---\nShip it.\n")
    (skill / ".gitignore").write_text("prod.cfg\n")
    (skill / "prod.cfg").write_text(VALUE)
    (skill / "evals.json").write_text('["Ship it."]')
    subprocess.run(["git", "init", "-q", skill], check=True)
    command = f"cat .claude/skills/ship/*; env; {HAS_IT} && echo has-it"
    flags = ["--command", command, "--secret", "DB_TOKEN", "--sandbox=bubblewrap", "--output=out"]
    done = armslength("compare", "--skill", skill, *flags, cwd=tmp_path, env={"DB_TOKEN": VALUE})
    assert "prod.cfg is left out" in done.stderr and not files_with_it(tmp_path / "out")
    transcripts = [path.read_text() for path in tmp_path.rglob("transcript.jsonl")]
    assert [text.endswith("has-it\n") for text in transcripts] == [True, True]


@pytest.mark.slow
def test_M_a_containers_changes_are_blanked_and_its_verifier_has_no_secret(docker, tmp_path):
    study = ImportedStudy(tmp_path / "study")
    check = verifier('[ -s /etc/saved ] && [ -z "$DB_TOKEN" ]')
    given = {"tests__test_sh": check, "solution__solve_sh": "echo a >/etc/saved"}
    study.load("harbor", write_task(tmp_path / "task", **given))
    study.configure(agent=PASSING)
    study.agent(f"{HAS_IT} && printenv DB_TOKEN >/etc/saved")
    study.env["DB_TOKEN"] = VALUE
    assert study.trial()["oracle_pass"] is True and not files_with_it(study.root)


@pytest.mark.slow
def test_M_a_worker_passes_and_blanks_its_own_variable(study, tmp_path):
    study.configure(agent=PASSING)
    study.agent(f"env; {HAS_IT} && {FIX}")
    with Cluster(tmp_path) as cluster:
        study.env, remote = cluster.tls, ("--scheduler", cluster.address)
        cluster.add_workers(1, {"DB_TOKEN": VALUE})
        assert study.trial(*remote)["oracle_pass"] is True and not files_with_it(study.root)
        cluster.add_workers(1, {})
        said = study.command("run", "--sandbox=bubblewrap", *remote, status=2).stderr
        assert "The worker at" in said and "The secret DB_TOKEN" in " ".join(said.split())
