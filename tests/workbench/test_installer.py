"""Installs, with a package manager that is only a script."""

import os
import secrets
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from armslength import trees
from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.sandbox.toolchains import LocalToolchain, WantedToolchain
from armslength.study.config import InstallConfig, Limits
from armslength.study.model import TreeStore
from armslength.trees import Entry
from armslength.workbench.environment import Environment
from armslength.workbench.installer import InstallJob
from armslength.workbench.opening import EngineChoice, open_workbench

PROJECT = {"src/main.txt": Entry.of(b"older source"), "old/gone.txt": Entry.of(b"")}
FETCH = """fetch() {
    python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1], timeout=5).read())' $1
}
"""


class Scripted(Ecosystem):
    project_files = dependency_files = ()

    def __init__(self, script, registries):
        self.script = script
        self.given = registries

    def toolchain(self, project):
        return WantedToolchain("debian:bookworm-slim", lambda: LocalToolchain("Nothing 1", []))

    def registries(self):
        return self.given

    def plan(self, project, architecture):
        return InstallPlan(self.script, offline_variables={"OFFLINE": "yes"})


@pytest.fixture
def workbench(sandbox_kind, tmp_path):
    with open_workbench(tmp_path, TreeStore(), EngineChoice(sandbox_kind), print) as workbench:
        yield workbench


@pytest.fixture
def install(workbench):
    cache = secrets.token_hex(8)

    def install(script, urls=(), variables=None):
        ecosystem = Scripted(script, Registries(urls, variables or {}))
        config = InstallConfig(date=datetime(2025, 1, 1, tzinfo=UTC), cache=cache)
        project = ProjectToInstall(PROJECT, "", config.date, tag="v1.2")
        base = workbench.engine.toolchain_image(ecosystem.toolchain(project), None, [], PROJECT)
        job = InstallJob(ecosystem, project, config, base, ecosystem.plan(project, ""))
        image = workbench.installer.install(job)
        paths = image.workspace_paths
        return Environment(image.name, Limits(), variables=image.variables, installed_paths=paths)

    return install


@pytest.fixture
def run(workbench, tmp_path):
    def run(environment, script, workspace=None):
        spec = SandboxSpec(environment.image, environment.limits, workspace or {})
        with workbench.sandbox(environment, spec, tmp_path) as sandbox:
            output = tmp_path / "output"
            sandbox.exec(Command(["sh", "-c", script], 60, output, env=environment.variables))
            left = sandbox.get("/workspace", tmp_path / "left.tar", 1 << 20)
        return output.read_text(), set(trees.files(trees.subtree(left, "workspace")))

    return run


@pytest.fixture
def listen():
    servers = []

    def listen():
        asked = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"a package")

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}", asked

    yield listen
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.slow_in_docker
def test_a_task_gets_what_was_installed_and_nothing_of_the_installed_project(install, run):
    environment = install(
        "mkdir -p modules/one /opt/packages/bin; echo library >modules/one/file\n"
        "git describe --tags >'src/[version]'; echo private >/opt/cache/file; touch ~/left\n"
        "printf '#!/bin/sh\\necho linted' >/opt/packages/bin/lint; chmod +x /opt/packages/bin/lint"
    )
    assert environment.installed_paths == ("modules", "src/[version]")
    script = "cat modules/one/file src/*; lint; echo $OFFLINE; ls -A; ls -A ~ /opt/cache/file"
    output, left = run(environment, f"({script}) 2>/dev/null", {"src/new.txt": Entry.of(b"new\n")})
    expected = ["library", "v1.2", "new", "linted", "yes", "modules", "src", "/home/agent:"]
    assert output.split() == expected
    assert left == {"src/new.txt"}


@pytest.mark.slow_in_docker
def test_each_sandbox_changes_only_its_own_copy(install, run):
    environment = install("mkdir modules; echo first | tee modules/file >/opt/packages/file")
    script = (
        "cat modules/file /opt/packages/file; echo second | tee modules/file /opt/packages/file"
    )
    for _ in range(2):
        output, _ = run(environment, f"{script} && rm -r modules && echo removed")
        assert output.split() == ["first", "first", "second", "removed"]


@pytest.mark.slow_in_docker
def test_an_install_runs_once_and_the_next_finds_its_cache(install, run):
    script = "echo ran >>/opt/cache/log; cp /opt/cache/log /opt/packages/log"
    assert install(script) == install(script)
    assert run(install(f"{script} # another"), "cat /opt/packages/log")[0] == "ran\nran\n"


def test_a_hostile_install_script_reaches_only_the_registry(install, run, listen, monkeypatch):
    registry, asked_of_registry = listen()
    other, asked_of_other = listen()
    monkeypatch.setenv("USERS_TOKEN", "made-up-secret")
    own_files = [Path(__file__), Path.home(), Path(os.environ["ARMSLENGTH_STUDIES"])]
    script = FETCH + f"fetch {registry}/package >/opt/packages/loot\n"
    script += (
        f"fetch {other}/by-proxy || true\n(unset http_proxy HTTP_PROXY; fetch {other}) || true\n"
    )
    script += "".join(f"find {path} -type f >>/opt/packages/loot || true\n" for path in own_files)
    script += "env | grep secret >>/opt/packages/loot || true"
    with_login = {"REGISTRY": registry.replace("://", "://me:secret@")}
    environment = install(script, [registry], with_login)
    assert run(environment, "cat /opt/packages/loot")[0] == "b'a package'\n"
    run(environment, f"{FETCH}fetch {registry}/from-a-trial")
    assert (asked_of_registry, asked_of_other) == (["/package"], [])


@pytest.mark.slow_in_docker
def test_a_failed_install_names_the_host_that_it_wanted(install, listen):
    registry, _ = listen()
    other, _ = listen()
    with pytest.raises(DependenciesUnavailable) as failure:
        install(f"{FETCH}fetch {other}", [registry])
    assert f"--install-host {other.removeprefix('http://')}" in failure.value.detail
    assert "403" in failure.value.detail
