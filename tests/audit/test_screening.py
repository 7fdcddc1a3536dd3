"""What must stay out of an agent's reach: oracles, keys and hosts that are not allowed."""

import io
import json
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from armslength.audit.home_files import user_level_files
from armslength.gateway.conversation import Conversation
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.trees import Entry
from support.studies import FIX, FIXED, HIDDEN
from support.upstream import KEY

HIDDEN_FILE = "oracles/double/tests/test_hidden.py"
FETCH = (
    "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'"
)


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"the site answered")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def sites():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(2)]
    for server in servers:
        server.paths, server.host = [], f"localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown(), server.server_close()


@pytest.mark.parametrize(
    "path",
    [
        "arms/native/files/AGENTS.md",
        "arms/native/home/.claude/skills/fix/evals/cases.md",
        "benchmarks/double/base/docs/old_tests.txt",
    ],
)
def test_oracle_text_in_a_layer_or_fixture_is_refused(study, path):
    study.write(path, "Notes:\r\n" + "".join(f"  {line}\r\n" for line in HIDDEN.splitlines()))
    said = study.refusal()
    assert path in said and "tests/test_hidden.py" in said


def test_an_oracles_marker_alone_is_enough(study):
    study.write(HIDDEN_FILE, f"# canary-7f3a91c2d8\n{HIDDEN}")
    study.write("arms/native/files/AGENTS.md", "Look for canary-7f3a91c2d8.")
    assert "holds text of the oracle" in study.refusal()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            f"echo {HIDDEN.encode().hex()} | {{unhex}} >/opt/old.py",
            "/opt/old.py in the image holds",
        ),
        ("echo 'Be brief.' >/CLAUDE.md", "which would reach the agent in every arm"),
    ],
    ids=["oracle", "instructions"],
)
def test_an_image_that_holds_an_oracle_or_a_layer_is_refused(study, docker, command, message):
    unhex = "python3 -c 'print(bytes.fromhex(input()).decode())'"
    with closing(DockerEngine(None, print)) as engine:
        recipe = f"FROM {engine.resolve_image(None)}\nRUN {command.format(unhex=unhex)}"
    image = docker.images.build(fileobj=io.BytesIO(recipe.encode()), network_mode="none", rm=True)[
        0
    ]
    study.sandbox = "docker"
    try:
        assert message in study.refusal("--image", image.id)
    finally:
        image.remove()


@pytest.mark.slow
def test_a_layers_setup_goes_into_the_image_of_all_arms(study, docker):
    study.sandbox = "docker"
    study.write("arms/tooled/arm.toml", 'setup = "echo installed >/opt/tool"')
    study.agent(f"grep installed /opt/tool && {FIX}")
    assert [trial["oracle_pass"] for trial in study.run()["trials"]] == [True, True]
    study.sandbox = "bubblewrap"
    assert "Use --sandbox docker" in study.command("run", "--sandbox=bubblewrap", status=2).stderr


def test_no_history_of_the_fixture_reaches_the_agent(study):
    base = study.root / "benchmarks/double/base"
    study.write("benchmarks/double/base/vendor/lib/later.py", FIXED + "# from the future")
    git = "git init -q; git add .; git -c user.name=A -c user.email=a@a.invalid commit -qm future"
    history = f"{git}; git tag future; (cd vendor/lib; {git}); rm vendor/lib/later.py"
    subprocess.run(["sh", "-ec", history], cwd=base, check=True)
    study.agent("git cat-file --batch-all-objects --batch; git log --all --oneline; find . | sort")
    study.run()
    assert "Initial commit" in study.transcript() and "future" not in study.transcript()
    assert "lib/.git" not in study.transcript()


@pytest.mark.slow_in_docker
def test_only_allowed_hosts_answer_and_each_try_is_logged(sandboxed_study, sites):
    study, (allowed, other) = sandboxed_study, sites
    study.agent(f"{FETCH} http://{allowed.host}/agent?x; {FETCH} http://{other.host}/answers")
    assert study.run()["allowed_hosts"] == {} and not allowed.paths
    study.write("benchmarks/double/task.toml", f'allow_hosts = ["{allowed.host}"]')
    study.write("arms/native/arm.toml", f'preflight = """{FETCH} http://{allowed.host}/route"""')
    assert study.run()["allowed_hosts"] == {"double": [allowed.host]}
    assert (allowed.paths, other.paths) == (["/route", "/agent?x"], [])
    assert "the site answered" in (study.folder() / "prompt.md").read_text()
    log = (study.folder() / "hosts.jsonl").read_text().splitlines()
    assert [json.loads(line)["allowed"] for line in log] == [True, True, False]
    assert f"Hosts allowed: {allowed.host}" in study.stderr


def test_a_tunnel_is_held_to_the_same_list_and_tests_may_use_it(study, sites):
    allowed, other = sites
    tunnel = f"""\
        import http.client, os
        def fetch(host):
            connection = http.client.HTTPConnection(os.environ["https_proxy"][7:])
            connection.set_tunnel(host)
            connection.request("GET", "/tunnel")
            return connection.getresponse().read()
        def test_tunnel():
            import pytest
            assert fetch("{allowed.host}") == b"the site answered"
            with pytest.raises(OSError, match="403"):
                fetch("{other.host}")
    """
    study.write("oracles/double/tests/test_tunnel.py", tunnel)
    study.configure(top=f'allow_hosts = ["{allowed.host}"]')
    study.agent(FIX)
    results = study.run()
    assert results["trials"][0]["oracle_pass"] is True and not results["warnings"]
    assert set(allowed.paths) == {"/tunnel"} and not other.paths


@pytest.mark.parametrize(
    "tools",
    [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
    ],
)
def test_hosted_web_tools_are_refused_and_flagged(study, upstream, tools):
    study.agent(f"EXTRA='{json.dumps(tools)}' ask; ask; {FIX}")
    trial = study.trial(*study.pay(upstream))
    assert (trial["oracle_pass"], trial["flags"]) == (True, ["web_tool"])
    assert [b"web_search" in request.body for request in upstream.requests] == [False]
    study.agent(f"EXTRA='{json.dumps(tools)}' ask; {FIX}")
    assert "had hosted web tools" in study.trial(*study.pay(upstream), status=3)["reason"]


def test_a_result_from_one_is_a_leak(study, upstream):
    history = {"input": [{"type": "web_search_call", "status": "completed"}]}
    study.agent(f"EXTRA='{json.dumps(history)}' ask; {FIX}")
    trial = study.trial(*study.pay(upstream))
    assert (trial["oracle_pass"], trial["flags"]) == (False, ["leak"])


def test_user_level_files_that_are_no_part_of_the_layer_are_a_leak():
    conversation = Conversation()
    conversation.add({}, {"system": "Contents of /home/agent/.claude/CLAUDE.md (user's own):"})
    assert user_level_files(conversation, {".claude/CLAUDE.md": Entry.of(b"")}) == []
    assert ".claude/CLAUDE.md" in user_level_files(conversation, {})[0]


def test_a_key_is_nowhere_even_if_the_upstream_quotes_it(sandboxed_study, upstream):
    study, upstream.key = sandboxed_study, 'odd"key/1\\7c41e9'
    flags = study.pay(upstream)
    study.env |= {"ANTHROPIC_API_KEY": upstream.key, "SOME_FLAG": "1"}
    event = json.dumps({"type": "message_stop", "echo": upstream.key, "count": 11}).encode()
    upstream.respond = lambda handler, _: handler.stream([b"data: ", event[:40], event[40:], b"\n"])
    study.agent(
        "ask | tee saved; env; cat /proc/*/cmdline; echo 'import os; print(os.environ)' >>c*"
    )
    study.run(*flags)
    assert json.loads(study.transcript().splitlines()[0][6:])["echo"] == "[key]"
    assert '"count": 11' in study.transcript()
    assert b"7c41e9" not in study.stored_bytes() and "7c41e9" not in study.stderr


def test_a_key_in_the_study_is_refused(study, upstream):
    study.write("arms/native/files/notes.md", f"Sign in with {KEY}")
    said = study.refusal(*study.pay(upstream))
    assert "arms/native/files/notes.md holds the key" in said and KEY not in said
