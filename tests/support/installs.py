"""Installs with a package manager that is only a script, and listeners for them to reach."""

import secrets
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from armslength import trees
from armslength.languages.ecosystem import Ecosystem, InstallPlan, ProjectToInstall, Registries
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
# For the task.toml of a study whose 'setup' is all that is installed.
ONLY_SETUP = '[install]\ndate = 2025-01-01T00:00:00Z\nprovides = "nothing"\n'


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


class Installs(ExitStack):
    """One run's. They share a cache."""

    def __init__(self, sandbox_kind, folder, cache=None):
        super().__init__()
        self.folder, self.cache = folder, cache or secrets.token_hex(8)
        opened = open_workbench(folder, TreeStore(), EngineChoice(sandbox_kind), print)
        self.workbench = self.enter_context(opened)

    def install(self, script, urls=(), variables=None, setup=(), image=None):
        ecosystem = Scripted(script, Registries(urls, variables or {}))
        config = InstallConfig(date=datetime(2025, 1, 1, tzinfo=UTC), cache=self.cache)
        project = ProjectToInstall(PROJECT, "", config.date, tag="v1.2")
        wanted = ecosystem.toolchain(project)
        base = self.workbench.engine.toolchain_image(wanted, image, setup, PROJECT)
        job = InstallJob(ecosystem, project, config, base, ecosystem.plan(project, ""))
        saved = self.workbench.installer.install(job)
        paths = saved.workspace_paths
        return Environment(saved.name, Limits(), variables=saved.variables, installed_paths=paths)

    def run(self, environment, script, workspace=None):
        """What it printed, and the files that are captured."""
        spec = SandboxSpec(environment.image, environment.limits, trees.overlay(workspace or {}))
        with self.workbench.sandbox(environment, spec, self.folder) as sandbox:
            output = self.folder / "output"
            command = Command(["sh", "-c", script], 60, output, env=environment.variables)
            self.result = sandbox.exec(command)
            left = sandbox.get("/workspace", self.folder / "left.tar", 1 << 20)
        return output.read_text(), set(trees.files(trees.subtree(left, "workspace")))


class Listener(ExitStack):
    """It answers any request itself, also one that is put to it as a proxy."""

    def __init__(self, host="127.0.0.1"):
        super().__init__()
        self.asked = asked = []
        self.logins = logins = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                logins.append(self.headers["Proxy-Authorization"])
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"a package")

            do_CONNECT = do_GET

        server = self.enter_context(ThreadingHTTPServer((host, 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        self.address = f"{host}:{server.server_port}"
        self.url = f"http://{self.address}"
