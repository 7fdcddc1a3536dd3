"""A real Dask scheduler and three worker processes, each with its own cache and key."""

import json
import os
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import psutil
import pytest
from armslength.run.pace import Pace
from support.cluster import Cluster
from support.studies import FIX, wait_until


@pytest.fixture
def cluster(tmp_path, study):
    with Cluster(tmp_path) as started:
        yield started


def has_port(process, port):
    return any(each.laddr.port == port for each in psutil.Process(process.pid).net_connections())


def verdicts(results):
    keys = ("task", "arm", "repeat", "status", "public_pass", "oracle_pass", "score", "flags")
    trials = [[trial[key] for key in keys] for trial in results["trials"]]
    return trials, [(each["delta"], each["verdict"]) for each in results["comparisons"]]


@pytest.mark.slow
def test_a_cluster_gives_a_local_runs_verdicts_and_holds_its_budget(study, cluster, upstream):
    for folder in ("benchmarks", "oracles"):  # whose pytest is slow to start
        shutil.rmtree(study.root / folder / "double")
    for number in range(6):
        study.add_quick_task(f"task-{number}")
    study.write("benchmarks/task-0/base/large.bin", os.urandom(9 << 20))
    study.write("arms/told/files/AGENTS.md", "Multiply when you are asked to double.")
    tools = """export EXTRA='{"tools": [{"name": "bash"}]}'"""  # so that it has steps.jsonl
    study.agent(f"{tools}; cat AGENTS.md - | ask && ask again && [ -e AGENTS.md ] && {FIX}")
    paid = study.pay(upstream, tables="[outages]\nbackoff_s = 0.1")
    local = study.run(*paid)
    assert local["comparisons"][0]["verdict"] == "helps"

    cluster.add_workers(3, upstream.env)
    study.env, remote = cluster.tls, (*paid, "--scheduler", cluster.address)  # and no key
    upstream.requests.clear()
    short = study.run(*remote, "--budget", 0.65, status=3)
    assert (
        0.4 <= short["cost_usd"] == pytest.approx(len(upstream.requests) / 10)
        and short["cost_usd"] <= 0.7
    )

    def kill_the_caller(handler, request):
        """Once, between an attempt's two requests."""
        if b"again" in request.body and upstream.__dict__.pop("is_armed", False):
            [worker] = (w for w in cluster.workers if has_port(w, handler.client_address[1]))
            worker.kill()
            return worker.wait()
        upstream.play(handler, request)

    upstream.respond, upstream.is_armed = kill_the_caller, True
    results = study.run("--resume", *remote, "--budget", 50)
    assert [worker.poll() is None for worker in cluster.workers].count(False) == 1
    assert verdicts(results) == verdicts(local)
    records = [
        json.loads(p.read_text())
        for p in study.root.glob(f"results/{results['run']}/**/record.json")
    ]
    assert len(list(study.root.glob(f"results/{results['run']}/**/steps.jsonl"))) == len(records)
    [lost] = [a for r in records for a in r["attempts"] if a["reason"] == "its worker was lost"]
    assert (lost["usage"]["requests"], lost["usage"]["cost_usd"]) == (2, 0.1)
    assert results["cost_usd"] == pytest.approx((len(upstream.requests) - 1) / 10)

    cluster.add_workers(1, {})
    assert (
        "--model needs a key"
        in study.command("run", "--sandbox=bubblewrap", *remote, status=2).stderr
    )


class Wire:
    """A way to the scheduler that can be cut."""

    def __init__(self, address):
        self.is_cut, self._ends = False, []
        self._port = int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tls://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near = self._listener.accept()[0]
            if self.is_cut:
                near.close()
                continue
            far = socket.create_connection(("127.0.0.1", self._port))
            self._ends += [near, far]
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def cut(self):
        self.is_cut = True
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def remote(study, cluster, upstream):
    """The flags of a paid run on one worker. Its first answer waits for `upstream.may_answer`."""
    for folder in ("benchmarks", "oracles"):
        shutil.rmtree(study.root / folder / "double")
    study.add_quick_task("double")
    study.agent(f"ask one && {FIX}")
    paid = study.pay(upstream, tables="[outages]\nbackoff_s = 0.1\n[limits]\ntimeout_s = 30")
    cluster.add_workers(1, upstream.env, threads=2)
    study.env, upstream.may_answer = cluster.tls, threading.Event()

    def respond(handler, request):
        if len(upstream.requests) == 1:
            upstream.may_answer.wait(300)
        upstream.play(handler, request)

    upstream.respond = respond
    return *paid, "--budget", "50", "--scheduler", cluster.address


def start_until_asked(study, upstream, flags):
    run = study.start(*flags)
    wait_until(lambda: upstream.requests or run.poll() is not None)
    assert upstream.requests, run.communicate()[0]
    return run


@pytest.mark.slow
def test_an_attempt_that_outlives_its_client_is_not_paid_for_again(
    study, cluster, upstream, remote
):
    run = start_until_asked(study, upstream, remote)
    run.kill()
    run.communicate()
    upstream.may_answer.set()
    results = study.run("--resume", *remote)
    assert results["trials"][0]["oracle_pass"] is True
    assert (len(upstream.requests), results["cost_usd"]) == (1, 0.1)
    assert "not paid for again" in study.stderr
    assert not list(cluster.folder.glob("worker-0/cache/visits/*"))
    assert not list(study.root.glob("results/**/visit.txt"))


@pytest.mark.slow
@pytest.mark.parametrize("has_budget", [True, False])
def test_an_agent_spends_no_more_once_its_client_is_gone(study, upstream, remote, has_budget):
    flags = remote if has_budget else [flag for flag in remote if flag not in ("--budget", "50")]
    study.agent(f"ask one && ask two && {FIX}")
    run = start_until_asked(study, upstream, flags)
    run.kill()
    run.communicate()
    upstream.may_answer.set()
    results = study.run("--resume", *flags)
    assert results["trials"][0]["oracle_pass"] is True
    assert (len(upstream.requests), results["cost_usd"]) == (3, pytest.approx(0.3))


@pytest.mark.slow
def test_a_paused_client_keeps_its_attempt_and_holds_up_no_other_run(study, upstream, remote):
    study.agent(f"ask one && ask two && {FIX}")
    paused = start_until_asked(study, upstream, remote)
    paused.send_signal(signal.SIGSTOP)
    upstream.may_answer.set()
    try:
        assert study.trial(*remote)["oracle_pass"] is True
        time.sleep(30)  # the agent's whole time limit
    finally:
        paused.send_signal(signal.SIGCONT)
    assert "oracle pass" in paused.communicate()[0]
    assert (paused.returncode, len(upstream.requests)) == (0, 4)


@pytest.mark.slow
def test_a_client_that_loses_the_network_goes_on_when_it_is_back(study, cluster, upstream, remote):
    wire = Wire(cluster.address)
    run = start_until_asked(study, upstream, [*remote[:-1], wire.address])
    wire.cut()
    upstream.may_answer.set()
    time.sleep(25)  # for longer than Dask tries to reconnect
    wire.is_cut = False
    said = run.communicate(timeout=200)[0]
    assert "the connection to the cluster's scheduler was lost" in said
    assert "Traceback" not in said, said
    assert (run.returncode, len(upstream.requests)) == (0, 1), said


@pytest.mark.slow
def test_a_frozen_worker_is_named_and_is_no_timeout(study, cluster, upstream, remote):
    run = start_until_asked(study, upstream, remote)
    cluster.workers[0].send_signal(signal.SIGSTOP)
    upstream.may_answer.set()
    assert any("does not answer" in line for line in run.stdout)
    cluster.workers[0].send_signal(signal.SIGCONT)
    run.communicate()
    assert study.latest["trials"][0]["oracle_pass"] is True
    assert len(upstream.requests) == 1


@pytest.mark.slow
def test_a_cluster_that_falls_apart_is_told_in_words(study, cluster, upstream, remote):
    run = start_until_asked(study, upstream, remote)
    cluster.workers[0].kill()
    assert any("has no worker" in line for line in run.stdout)
    cluster.scheduler.kill()
    assert "Traceback" not in run.communicate()[0]
    assert run.returncode == 3
    assert "scheduler no longer answers" in study.latest["stopped"]


def test_a_rate_limit_halves_the_pace_once_and_it_then_recovers():
    said = []
    pace = Pace(4, said.append)
    with ExitStack() as running:
        for report in [running.enter_context(pace.slot()) for _ in range(4)]:
            report(True)
    assert said == ["the provider is limiting the rate of requests, so trials now run 2 at a time"]
    with ThreadPoolExecutor(1) as pool, pace.slot():
        with pace.slot() as report:
            third = pool.submit(lambda: pace.slot().__enter__())
            assert not wait([third], 0.2).done
            report(False)
        assert wait([third], 60).done


@pytest.mark.slow  # Dask tries again until its time is up
def test_an_address_with_no_scheduler_is_named(study):
    assert "no Dask scheduler answers" in study.refusal("--scheduler", "nonsense://127.0.0.1:1")
