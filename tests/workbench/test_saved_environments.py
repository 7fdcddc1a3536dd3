"""Trials in saved environments, and the room that those take."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest
from armslength.agents import AGENTS
from armslength.builds import wheels
from armslength.sandbox.bubblewrap.toolchain import find_toolchain
from armslength.sandbox.docker import connection
from armslength.sandbox.saved_store import LIMIT_VARIABLE
from armslength.storage import cache_root
from support.cluster import Cluster
from support.installs import ONLY_SETUP, Installs
from support.studies import FIX, HIDDEN, KNOWN_AGENTS, ROOT, StudyFolder, armslength, wait_until

TOOL = """mkdir 'made [1]'; wc -l <calc.py >'made [1]/lines'
printf '#!/bin/sh\\necho tool-$((6 * 7))' >/opt/packages/bin/tool; chmod +x /opt/packages/bin/tool
"""


def set_up(study, setup):
    """It differs for each test, which so gets an environment of its own."""
    setup = f"# {study.root} {time.time()}\n{setup}"
    study.write("benchmarks/double/task.toml", f"setup = '''\n{setup}'''\n{ONLY_SETUP}")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """So that no other test's environments are removed."""
    for tools in cache_root().glob("pytest-*"):  # to spare their download
        shutil.copytree(tools, tmp_path / "cache" / tools.name, symlinks=True)
    monkeypatch.setenv("ARMSLENGTH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.slow_in_docker
@pytest.mark.parametrize("agent", KNOWN_AGENTS)
def test_an_agents_shell_has_the_environment(sandboxed_study, upstream, agent):
    study = sandboxed_study
    set_up(study, TOOL)
    paid = study.pay(upstream, agent, '[agent.env]\nSORT_KEYS = "seen"')
    script = 'echo "$(tool) $(bash -lc tool) $SORT_KEYS $(cat made*/lines) [$(git status -s)]"'
    upstream.script = [[[AGENTS[agent].shell(f"{script}; {FIX}")]]]
    assert study.trial(*paid)["oracle_pass"] is True
    assert "tool-42 tool-42 seen 2 []" in study.transcript()
    assert "made" not in (study.folder() / "patch.diff").read_text()


@pytest.mark.slow
def test_a_run_is_resumed_and_regraded_after_a_clean(sandboxed_study, own_cache, upstream):
    study = sandboxed_study
    set_up(study, TOOL)
    study.agent(f"ask hello && tool && {FIX}")
    paid = study.pay(upstream)
    study.run(*paid, "--repeat", 3, "--jobs", 1, "--budget", 0.15, status=3)
    for command in (["run", "--resume", "--budget", 9, "--yes"], ["regrade"]):
        assert "install caches removed" in study.command("clean").stdout
        assert not list(own_cache.glob("environments/*"))
        study.write("oracles/double/tests/test_hidden.py", HIDDEN + "\n" * (command == ["regrade"]))
        assert "'setup'" in study.command(*command).stderr, "it was made again"
        assert [trial["oracle_pass"] for trial in study.latest["trials"]] == [True] * 3


@pytest.mark.slow_in_docker
def test_the_least_recently_used_go_but_none_in_use(sandbox_kind, own_cache, tmp_path, monkeypatch):
    def install(installs, label):
        """Whether it had to be made."""
        before = set(own_cache.glob("installed-paths/*"))
        times = {note: note.stat().st_mtime_ns for note in before}
        installs.install(f"head -c 10M /dev/zero >/opt/packages/{label}")
        notes = own_cache.glob("installed-paths/*")
        return times != {note: note.stat().st_mtime_ns for note in notes}

    def in_a_run(label):
        with Installs(sandbox_kind, tmp_path, cache) as installs:
            return install(installs, label)

    monkeypatch.setenv(LIMIT_VARIABLE, f"{35 / 1024:f}")  # room for three
    with Installs(sandbox_kind, tmp_path) as long_run:
        cache = long_run.cache
        assert install(long_run, "held")
        assert [in_a_run(label) for label in "abac"] == [True, True, False, True]
        assert [in_a_run(label) for label in ("held", "a", "b")] == [False, False, True]
        assert "in use: 2" in armslength("clean", cwd=tmp_path).stdout  # it, and its cache
        assert not in_a_run("held")
    assert "in use" not in armslength("clean", cwd=tmp_path).stdout
    assert in_a_run("held")


@pytest.mark.slow_in_docker
@pytest.mark.xdist_group("orphans")
def test_the_next_install_removes_what_a_killed_one_left(sandbox_kind, own_cache, tmp_path):
    def left():
        if sandbox_kind == "bubblewrap":
            return list(own_cache.glob("environments/*.partial/workspace/src"))
        wanted = {"volume": f"armslength-cache-killed-{os.getpid()}", "status": "running"}
        return connection.connect().api.containers(filters=wanted)

    program = "import sys; from pathlib import Path; from support.installs import Installs\n"
    program += "with Installs(sys.argv[1], Path.cwd(), sys.argv[2]) as run: run.install('sleep 99')"
    argv = [sys.executable, "-c", program, sandbox_kind, f"killed-{os.getpid()}"]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(argv, cwd=tmp_path, env=env) as killed:
        try:
            wait_until(left)
        finally:
            killed.kill()
    assert left()
    with Installs(sandbox_kind, tmp_path) as installs:
        installs.install("true")
    assert not left()


@pytest.mark.slow
def test_count_makes_its_environment_again_and_sees_only_the_kit(study, docker, own_cache):
    study.sandbox = "docker"
    set_up(study, TOOL)
    study.write("arms/other/files/AGENTS.md", "Be brief.")
    study.agent("echo text >note.md")
    study.run()
    docker.api.remove_image(study.latest["setup"]["images"]["double"])
    validator = """tool && echo '{"assets": '$(find . -type f | wc -l)', "problems": 0}'"""
    counted = study.command("count", "--validator", f"PATH=$PATH:/opt/packages/bin; {validator}")
    assert "0 problems across 2 assets on 2 kits" in counted.stdout


@pytest.mark.slow
def test_a_worker_makes_its_own(sandboxed_study, tmp_path):
    study = sandboxed_study
    set_up(study, TOOL)
    study.agent(f"tool && grep 2 made*/lines && {FIX}")
    with Cluster(tmp_path) as cluster:
        cluster.add_workers(1, {})
        study.env = cluster.tls
        assert study.trial("--scheduler", cluster.address)["oracle_pass"] is True
    assert list(tmp_path.glob("worker-0/cache/installed-paths/*"))


@pytest.mark.slow
def test_what_setup_adds_is_searched_for_the_oracle(study, docker):
    study.sandbox = "docker"
    unhex = "python3 -c 'print(bytes.fromhex(input()).decode())'"
    set_up(study, f"echo {HIDDEN.encode().hex()} | {unhex} >/opt/copy.py")
    assert "/opt/copy.py in the image holds text of the oracle" in study.refusal()


@pytest.mark.slow
def test_a_failing_setup_is_named(sandboxed_study):
    set_up(sandboxed_study, "echo no such package; false")
    said = sandboxed_study.refusal()
    assert "'setup' fails" in said and "no such package\n" in said


def write_bwrap_without_overlays(path):
    """As Debian 12 has."""
    refusal = 'case "$*" in *--overlay-src*) echo "Unknown option --overlay-src" >&2; exit 1;; esac'
    path.parent.mkdir(parents=True)
    real = wheels.WITH_BUBBLEWRAP.fetch(platform.machine(), print) / "codex-resources/bwrap"
    shutil.copy(real, path.with_name("real"))
    path.write_text(f'#!/bin/sh\n{refusal}\nexec {path.with_name("real")} "$@"\n')
    path.chmod(0o755)


@pytest.mark.slow
def test_with_no_overlays_at_all_nothing_is_spent(study, upstream, tmp_path):
    set_up(study, TOOL)
    paid = study.pay(upstream)
    bundled = tmp_path / "cache" / wheels.WITH_BUBBLEWRAP.cache_name(platform.machine())
    write_bwrap_without_overlays(bundled / "codex-resources/bwrap")
    study.env["ARMSLENGTH_CACHE"] = str(tmp_path / "cache")
    study.env["PATH"] = f"{bundled}/codex-resources:{os.environ['PATH']}"
    for tools in cache_root().glob("pytest-*"):
        (tmp_path / "cache" / tools.name).symlink_to(tools)
    assert "cannot mount an overlay" in study.refusal(*paid)
    assert not upstream.requests


@pytest.mark.slow
def test_an_ordinary_user_with_an_old_bwrap_gets_copies_that_change_nothing():
    user = 61182 if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        study = StudyFolder(home / "study")
        set_up(
            study, TOOL + "mkdir /opt/cache/closed; touch /opt/cache/closed/x; chmod 0 /opt/cache/*"
        )
        spoil = "rm -r made* && mkdir 'made [1]' && echo 'exit 1' >/opt/packages/bin/tool"
        study.agent(f"tool && grep 2 made*/lines && {spoil} && {FIX}")
        write_bwrap_without_overlays(home / "bin/bwrap")
        bundled = wheels.WITH_BUBBLEWRAP.fetch(platform.machine(), print) / "codex-resources"
        (home / "cache" / bundled.relative_to(cache_root())).mkdir(parents=True)
        shutil.copy(bundled / "bwrap", home / "cache" / bundled.relative_to(cache_root()))
        find_toolchain([], print)  # which downloads pytest
        for tools in cache_root().glob("pytest-*"):
            shutil.copytree(tools, home / "cache" / tools.name, symlinks=True)
        if user:
            subprocess.run(["chown", "-R", f"{user}:{user}", home], check=True)

        def command(*arguments):
            # The tests' own Python may be in root's home.
            python = "/usr/bin/python3" if user else sys.executable
            env = {"HOME": name, "PATH": f"{home}/bin:/usr/bin:/bin", "TMPDIR": name}
            env["PYTHONPATH"] = f"{ROOT / 'harness'}:{sysconfig.get_path('purelib')}"
            env["ARMSLENGTH_CACHE"] = str(home / "cache")
            env["DOCKER_HOST"] = f"unix://{home}/none"
            argv = [python, "-m", "armslength", *arguments]
            subprocess.run(argv, cwd=study.root, env=env, user=user, group=user, check=True)

        command("run", "--sandbox", "bubblewrap", "--repeat", "2", "--jobs", "1")
        assert [trial["oracle_pass"] for trial in study.latest["trials"]] == [True, True]
        command("clean")
        assert not list(home.glob("cache/environments/*"))
