"""What is done to a sandbox from outside is never a command's own result."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest
from armslength.errors import Abort, Interrupted, SandboxError, Suspended
from armslength.sandbox import heartbeat
from armslength.sandbox.choose import open_engine
from armslength.sandbox.docker import docker_sandbox
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec, ServiceSpec
from armslength.study.config import Limits, Service
from armslength.workbench.parallel import run_each
from armslength.workbench.workbench import Workbench
from support.studies import FIX, wait_until

pytestmark = pytest.mark.long

WEB = Service(name="web", port=8123, command="python3 -m http.server 8123")


class Running:
    """A script that has started in a sandbox of its own."""

    def __init__(self, engine, folder, script, timeout_s=60, is_grader=False, service=None):
        image = engine.resolve_image(None)
        services = [ServiceSpec(service, image, {})] if service else []
        gateway = None if is_grader else lambda connection: connection.close()
        spec = SandboxSpec(
            image, Limits(), {}, services=services, gateway=gateway, is_grader=is_grader
        )
        self.cancel, started = threading.Event(), threading.Event()
        self.sandbox = engine.sandbox(spec, self.cancel)
        command = Command(
            ["bash", "-c", f"sleep 0.3; echo started\n{script}"],
            timeout_s,
            folder / "output",
            is_last_line=lambda line: started.set(),
        )
        self._earlier = set(psutil.Process().children(recursive=True))
        self._future = ThreadPoolExecutor(1).submit(self._run, command)
        wait_until(lambda: started.is_set() or self._future.done())

    def _run(self, command):
        with self.sandbox:
            return self.sandbox.exec(command)

    def processes(self, name=None):
        started = set(psutil.Process().children(recursive=True)) - self._earlier
        found = []
        for process in started:
            with suppress(psutil.NoSuchProcess):
                if name in (None, process.name()):
                    found.append(process)
        return found

    def outcome(self):
        return self._future.result(120)


def send(number, processes):
    """Parents first, as `pkill` does. A script may end by itself once only its child has gone."""
    for process in sorted(processes, key=lambda each: each.pid):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.fixture(scope="module")
def bubblewrap(tmp_path_factory):
    with closing(open_engine("bubblewrap", None, tmp_path_factory.mktemp("study"), print)) as found:
        yield found


@pytest.fixture(scope="module")
def containers(docker, tmp_path_factory):
    with closing(open_engine("docker", None, tmp_path_factory.mktemp("study"), print)) as found:
        yield found


@pytest.mark.parametrize("is_grader", [False, True])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_a_sandbox_is_no_result(bubblewrap, tmp_path, number, is_grader):
    script = "trap 'exit 1' TERM HUP INT; sleep 99 & wait"
    running = Running(bubblewrap, tmp_path, script, is_grader=is_grader)
    send(number, running.processes())
    with pytest.raises(SandboxError, match="from outside"):
        running.outcome()


def test_a_signal_to_the_agent_alone_is_no_result(bubblewrap, tmp_path):
    running = Running(bubblewrap, tmp_path, "trap 'exit 0' TERM; sleep 99 & wait")
    send(signal.SIGTERM, running.processes("bash"))
    with pytest.raises(SandboxError, match="SIGTERM from outside"):
        running.outcome()


def test_a_failure_as_the_run_is_cancelled_is_no_result(bubblewrap, tmp_path):
    running = Running(bubblewrap, tmp_path, "sleep 99 & wait")
    send(signal.SIGKILL, running.processes("bash"))
    running.cancel.set()
    with pytest.raises(Interrupted):
        running.outcome()


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("kill -TERM 1; kill -HUP 1; kill -TERM -1; kill -TERM $$; sleep 99", "exited"),
        ("kill -KILL 0", "exited"),
        ("kill -STOP 1; kill -STOP -1; kill -STOP $$", "timeout"),
    ],
)
def test_a_commands_own_signals_are_its_result(engine, tmp_path, script, ending):
    timeout_s = 3 if ending == "timeout" else 60
    outcome = Running(engine, tmp_path, script, timeout_s).outcome()
    assert outcome.ending == ending
    assert outcome.exit_code > 128


def test_a_traced_agent_is_stopped_and_continued_as_any_process(bubblewrap, tmp_path):
    watcher = "until grep -qi 'State:.t' /proc/$$/status; do sleep 0.1; done; sleep 0.3"
    script = f"({watcher}; touch woken; kill -CONT $$) & kill -STOP $$; test -e woken"
    assert Running(bubblewrap, tmp_path, script).outcome().exit_code == 0


@pytest.mark.parametrize("name", [None, pytest.param("bash", marks=pytest.mark.slow)])
def test_the_time_that_an_agent_is_frozen_does_not_count(bubblewrap, tmp_path, name):
    running = Running(bubblewrap, tmp_path, "sleep 1; true", timeout_s=3)
    frozen = running.processes(name)
    send(signal.SIGSTOP, frozen)
    time.sleep(3.5)
    send(signal.SIGCONT, frozen)
    outcome = running.outcome()
    assert (outcome.ending, outcome.exit_code) == ("exited", 0)
    assert outcome.seconds < 3 < outcome.suspended_s


@pytest.mark.parametrize(
    ("script", "is_grader", "is_kept"),
    [
        ("true", False, True),
        ("false", False, False),
        ("sleep 99", False, False),
        ("true", True, False),
    ],
)
def test_after_a_laptops_sleep_only_an_agents_success_is_kept(
    bubblewrap, tmp_path, monkeypatch, script, is_grader, is_kept
):
    running = Running(bubblewrap, tmp_path, f"sleep 1; {script}", 3, is_grader)
    an_hour_on = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 3600)
    monkeypatch.setattr(heartbeat, "time", an_hour_on)
    if is_kept:
        assert running.outcome().exit_code == 0
    else:
        with pytest.raises(Suspended, match="suspended for 360") as raised:
            running.outcome()
        assert Abort.of(raised.value).ending == "suspended"


def test_free_work_is_done_again_after_a_suspension():
    tries, results = [], []

    def work(item):
        tries.append(item)
        if len(tries) == 1:
            raise Suspended(60)
        return "done"

    workbench = Workbench(None, None, 1, None, None)
    run_each(workbench, work, ["task"], lambda _, result: results.append(result))
    assert (tries, results) == (["task", "task"], ["done"])


@pytest.mark.slow
def test_a_suspended_harness_keeps_its_attempt(study, upstream):
    study.agent(f"ask one && sleep 1 && ask two && {FIX}")
    run = study.start(*study.pay(upstream, tables="[limits]\ntimeout_s = 8"))
    wait_until(lambda: upstream.requests)
    os.kill(run.pid, signal.SIGSTOP)
    time.sleep(10)
    os.kill(run.pid, signal.SIGCONT)
    run.communicate()
    assert study.latest["trials"][0]["oracle_pass"] is True
    assert len(upstream.requests) == 2


@pytest.mark.slow
def test_an_agent_that_gives_up_quietly_in_a_suspension_is_run_again(study, upstream):
    study.agent(f"ask one; sleep 2; timeout 3 python3 /agent/ask.py two && {FIX}true")
    run = study.start(*study.pay(upstream, tables="[outages]\nbackoff_s = 0.1"))
    wait_until(lambda: upstream.requests)
    time.sleep(1)
    os.kill(run.pid, signal.SIGSTOP)
    time.sleep(8)
    os.kill(run.pid, signal.SIGCONT)
    run.communicate()
    assert study.latest["trials"][0]["oracle_pass"] is True


@pytest.mark.slow
def test_docker_pause_does_not_count(containers, docker, tmp_path):
    running = Running(containers, tmp_path, "sleep 1; true", timeout_s=4)
    docker.api.pause(running.sandbox._container)
    time.sleep(4.5)
    docker.api.unpause(running.sandbox._container)
    outcome = running.outcome()
    assert (outcome.ending, outcome.exit_code) == ("exited", 0)


def test_docker_pause_for_good_is_no_result(containers, docker, tmp_path, monkeypatch):
    monkeypatch.setattr(docker_sandbox, "LONGEST_PAUSE_S", 1)
    running = Running(containers, tmp_path, "sleep 99")
    docker.api.pause(running.sandbox._container)
    with pytest.raises(SandboxError, match="paused from outside"):
        running.outcome()


def test_docker_stop_is_no_result(containers, docker, tmp_path):
    running = Running(containers, tmp_path, "sleep 99", is_grader=True)
    docker.api.stop(running.sandbox._container)
    with pytest.raises(SandboxError, match="ended from outside"):
        running.outcome()


@pytest.mark.slow
def test_docker_kill_of_a_service_is_no_result(containers, docker, tmp_path):
    script = "while (echo >/dev/tcp/web/8123); do sleep 0.1; done; false"
    running = Running(containers, tmp_path, script, is_grader=True, service=WEB)
    docker.api.kill(running.sandbox._services.containers[0])
    with pytest.raises(SandboxError, match="service was ended from outside"):
        running.outcome()


def test_a_service_that_kills_itself_spoils_nothing(engine, tmp_path):
    command = f"{WEB.command} 2>log & until grep -q die log; do sleep 0.1; done; kill -9 $! $$"
    service = Service(name="web", port=8123, command=command)
    script = "echo die >/dev/tcp/web/8123; sleep 1.5; false"
    assert Running(engine, tmp_path, script, service=service).outcome().exit_code == 1


def test_a_run_goes_on_when_nobody_reads_its_output(study):
    study.agent(FIX)
    run = study.start()
    run.stdout.close()
    assert run.wait(300) == 0
    assert study.latest["trials"][0]["oracle_pass"] is True
