"""The conformance suite: each test runs in Docker and in bubblewrap."""

import os
import socket
import threading

import pytest
from armslength import trees
from armslength.errors import Interrupted, SandboxError
from armslength.sandbox import interface, layout
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec, ServiceSpec
from armslength.study.config import GATEWAY_PORT, MEGABYTE, Limits, Service
from armslength.trees import Entry

CONNECT = "python3 -c \"import socket; socket.create_connection(('127.0.0.1', {}), 2)\""
FETCH = "python3 -c \"import urllib.request as u; print(u.urlopen('{}').read().decode())\""


@pytest.fixture
def start(engine):
    def start(workspace=None, cancel=None, limits=None, **spec):
        spec = SandboxSpec(engine.resolve_image(None), limits or Limits(), workspace or {}, **spec)
        return engine.sandbox(spec, cancel or threading.Event())

    return start


@pytest.fixture
def sh(tmp_path):
    def sh(sandbox, script, timeout_s=60, **options):
        output = tmp_path / "output"
        outcome = sandbox.exec(Command(["bash", "-c", script], timeout_s, output, **options))
        return outcome, output.read_text(errors="replace")

    return sh


@pytest.fixture
def take(tmp_path):
    def take(sandbox, max_bytes=64 * MEGABYTE):
        tree = sandbox.get(layout.WORKSPACE, tmp_path / "tree.tar", max_bytes)
        return trees.subtree(tree, "workspace")

    return take


def test_files_come_back_byte_for_byte(start, take):
    sent = trees.overlay(
        {
            "binary": Entry.of(bytes(range(256)) * 3000),
            "empty": Entry.of(b""),
            "bin/tool": Entry.of(b"#!/bin/sh\n", 0o755),
            "link": Entry.link("/etc/passwd"),
            "hollow": trees.DIRECTORY,
            "-é \n'/" + "long" * 50: Entry.of(b"\r\n"),
        }
    )
    with start(sent) as sandbox:
        assert trees.difference(sent, take(sandbox)) == ({}, [])


def test_a_command_gets_input_and_variables_and_gives_both_streams(start, sh, tmp_path):
    text = b"line\n" * 200_000
    with start() as sandbox:
        script = 'wc -c; echo "$GREETING" >&2; pwd; exit 7'
        options = {"stdin": text, "env": {"GREETING": "a 'b' $c"}, "stderr": tmp_path / "errors"}
        outcome, output = sh(sandbox, script, **options)
    assert (outcome.ending, outcome.exit_code) == ("exited", 7)
    assert output.split() == [str(len(text)), "/workspace"]
    assert (tmp_path / "errors").read_text() == "a 'b' $c\n"


def test_input_ends_and_is_no_terminal(start, sh):
    with start() as sandbox:
        outcome, output = sh(sandbox, "cat; test -t 0 || test -t 1 || echo plain")
    assert (outcome.ending, output) == ("exited", "plain\n")


def test_commands_are_not_root_and_have_no_capabilities(start, sh):
    with start() as sandbox:
        output = sh(sandbox, "id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status")[1].split()
    assert output[0] != "0"
    assert output[1:] == ["CapEff:", "0000000000000000", "NoNewPrivs:", "1"]


def test_the_user_can_write_wherever_files_were_laid(start, sh):
    layer = trees.overlay({".claude/skills/a/SKILL.md": Entry.of(b"x")})
    with start(layer, home=layer) as sandbox:
        script = "for d in ~ .; do touch $d/a $d/.claude/b $d/.claude/skills/a/SKILL.md; done"
        outcome, output = sh(sandbox, f"set -e; {script}; echo $HOME")
    assert (outcome.exit_code, output) == (0, "/home/agent\n")


def test_the_agents_own_files_are_read_only(start, sh):
    with start(agent_files={"run.sh": Entry.of(b"kept")}) as sandbox:
        sh(sandbox, "echo x >/agent/run.sh; rm -f /agent/run.sh; touch /agent/new")
        assert sh(sandbox, "ls /agent; cat /agent/run.sh")[1] == "run.sh\nkept"


def test_nothing_of_the_host_is_visible(start, sh, tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "made-up")
    (secret := tmp_path / "secret").write_text("made-up")
    private = [secret, __file__, trees.__file__]
    with start() as sandbox:
        assert sh(sandbox, "ls " + " ".join(map(str, private)) + " 2>/dev/null")[1] == ""
        assert "made-up" not in sh(sandbox, "env; cat /proc/*/environ")[1]
        assert sh(sandbox, "python3 -c 'import armslength'")[0].exit_code == 1
        assert sh(sandbox, "ls -A ~")[1] == ""


def test_the_network_is_loopback_and_not_the_hosts(start, sh):
    with socket.create_server(("127.0.0.1", 0)) as listener, start() as sandbox:
        script = CONNECT.format(listener.getsockname()[1])
        assert os.system(script) == 0
        assert "ConnectionRefusedError" in sh(sandbox, script)[1]
        assert sh(sandbox, "tail -n +3 /proc/net/dev | cut -d: -f1")[1].split() == ["lo"]


def test_the_gateway_carries_many_connections_at_once(start, sh):
    everyone = threading.Barrier(16)

    def echo(connection):
        with connection:
            request = connection.makefile("rb").read(500_000)
            everyone.wait(60)
            connection.sendall(request)

    client = f"""
import os, socket
from concurrent.futures import ThreadPoolExecutor
def talk(_):
    sent, peer = os.urandom(500_000), socket.create_connection(("127.0.0.1", {GATEWAY_PORT}))
    peer.sendall(sent)
    return peer.makefile("rb").read(len(sent)) == sent
print(sum(ThreadPoolExecutor(16).map(talk, range(16))))
"""

    def serve(connection):
        threading.Thread(target=echo, args=(connection,), daemon=True).start()

    with start(gateway=serve) as sandbox:
        assert sh(sandbox, "python3", stdin=client.encode())[1] == "16\n"


def test_a_sandbox_cannot_reach_anothers_gateway_or_files(start, sh):
    with start(gateway=socket.socket.close) as first, start() as second:
        assert sh(first, f"touch /tmp/mine mine; {CONNECT.format(GATEWAY_PORT)}")[0].exit_code == 0
        assert "ConnectionRefusedError" in sh(second, CONNECT.format(GATEWAY_PORT))[1]
        assert sh(second, "ls -A /tmp .")[1].split() == [".:", "/tmp:"]


def test_a_detached_child_that_ignores_signals_ends_at_the_deadline(start, sh, take):
    child = "trap '' TERM HUP INT; while :; do echo >>beats; sleep 0.05; done"
    with start() as sandbox:
        outcome, _ = sh(sandbox, f'setsid bash -c "{child}" >/dev/null 2>&1 & sleep 99', 2)
        beats = take(sandbox)["beats"].size
        sh(sandbox, "sleep 0.5")
        assert outcome.ending == "timeout"
        assert take(sandbox)["beats"].size == beats > 0


def test_a_background_process_neither_holds_a_command_open_nor_outlives_it(start, sh):
    with start() as sandbox:
        assert sh(sandbox, "setsid sleep 987 & echo started")[0].ending == "exited"
        assert "987" not in sh(sandbox, "cat /proc/[0-9]*/cmdline")[1]


def test_a_command_cannot_end_its_sandbox(start, sh, take):
    with start() as sandbox:
        sh(sandbox, "touch work; kill -9 1; kill -9 -1; kill -9 $PPID $$")
        assert "work" in take(sandbox)
        assert sh(sandbox, "echo alive")[1] == "alive\n"


def test_a_command_that_says_it_is_done_is_stopped_after_a_grace(start, sh, monkeypatch):
    monkeypatch.setattr(interface, "GRACE_S", 0.5)
    with start() as sandbox:
        is_last = b"done".__eq__
        lingering, _ = sh(sandbox, "echo done; sleep 99", is_last_line=is_last)
        resumed, _ = sh(sandbox, "printf 'done\nmore\n'; sleep 99", 2, is_last_line=is_last)
    assert (lingering.ending, lingering.limit) == ("lingered", None)
    assert resumed.ending == "timeout"


def test_output_is_cut_at_its_limit(start, sh):
    with start(limits=Limits(output_mb=1)) as sandbox:
        outcome, output = sh(sandbox, "yes")
    assert (outcome.ending, len(output)) == ("output_limit", MEGABYTE)


def test_files_are_stopped_at_their_limit(start, sh):
    script = "for i in $(seq 30); do head -c 400000 /dev/zero >$i; done; sleep 99"
    with start(limits=Limits(disk_mb=1)) as sandbox:
        assert sh(sandbox, script)[0].ending == "disk_limit"


def test_a_tree_over_its_limit_is_not_taken(start, sh, take, tmp_path):
    with start() as sandbox:
        sh(sandbox, "head -c 9000000 /dev/zero >big")
        with pytest.raises(trees.TreeTooLarge):
            take(sandbox, MEGABYTE)
        assert (tmp_path / "tree.tar").stat().st_size <= MEGABYTE
        assert sh(sandbox, "echo alive")[1] == "alive\n"


def test_memory_is_limited(start, sh):
    grow = "exec python3 -c 'import time; held = b\"x\" * {}_000_000; time.sleep({})'"
    with start(limits=Limits(memory_mb=128)) as sandbox:
        assert sh(sandbox, grow.format(40, 0.5))[0].exit_code == 0
        assert sh(sandbox, grow.format(400, 30))[0].ending == "memory_limit"


def test_processes_are_limited(start, sh):
    script = b"""
import subprocess
children = []
try:
    while len(children) < 200:
        children.append(subprocess.Popen(["sleep", "99"]))
except OSError:
    pass
print(len(children))
"""
    with start(limits=Limits(processes=32)) as sandbox:
        assert 16 < int(sh(sandbox, "python3", stdin=script)[1]) < 32


def test_closed_directories_and_odd_files_are_captured(start, sh, take):
    script = "mkdir -p a/b; echo x >a/b/c; ln a/b/c hard; mkfifo pipe; chmod 0 a/b/c a/b a"
    with start() as sandbox:
        sh(sandbox, f"{script}; truncate -s 3M sparse")
        tree = take(sandbox)
    assert tree["a/b/c"].read() == tree["hard"].read() == b"x\n"
    assert tree["sparse"].read() == bytes(3 * MEGABYTE)
    assert "pipe" not in tree


def test_a_missing_path_is_an_empty_tree(start, tmp_path):
    with start() as sandbox:
        assert sandbox.get("/tmp/nothing", tmp_path / "tar", MEGABYTE) == {}


def test_services_answer_by_name_and_keep_their_files_to_themselves(start, sh, engine):
    config = Service(name="web", port=8123, command="python3 -m http.server 8123")
    service = ServiceSpec(config, engine.resolve_image(None), {"page": Entry.of(b"served")})
    for _ in range(2):  # the second time on the same relay and port
        with start(services=[service]) as sandbox:
            assert sh(sandbox, FETCH.format("http://web:8123/page"))[1] == "served\n"
            sandbox.stop()
            assert sh(sandbox, FETCH.format("http://web:8123/page") + "; ls")[1] == "served\n"


def test_a_service_that_dies_is_reported_with_its_last_words(start, engine):
    config = Service(name="db", port=8124, command="echo no such table; exit 1")
    with pytest.raises(SandboxError, match=r"service 'db' did not listen.*no such table"):
        with start(services=[ServiceSpec(config, engine.resolve_image(None), {})]):
            pass


def test_cancelling_interrupts_a_command(start, sh):
    cancel = threading.Event()
    with start(cancel=cancel) as sandbox, pytest.raises(Interrupted):
        sh(sandbox, "echo now; sleep 99", is_last_line=lambda line: cancel.set())
