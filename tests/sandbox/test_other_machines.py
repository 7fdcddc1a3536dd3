"""Images of another architecture, engines that lack cgroups, Podman, and Ubuntu's AppArmor."""

import os
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from armslength.errors import SetupError
from armslength.sandbox.bubblewrap import apparmor
from armslength.sandbox.bubblewrap.bubblewrap_engine import BubblewrapEngine
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.sandbox.docker.engine_facts import EngineFacts
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.study.config import Limits
from docker import APIClient
from docker.errors import APIError
from docker.models.images import ImageCollection


@dataclass
class NamesItsArchitecture:
    folder: Path

    def cache_name(self, architecture):
        return f"test-names-{architecture}"

    def fetch(self, architecture, notify):
        (self.folder / "for").write_text(architecture)
        return self.folder


def pretend(monkeypatch, call, **fields):
    """The real engine, which says something else of itself."""
    real = getattr(APIClient, call)
    monkeypatch.setattr(APIClient, call, lambda *given, **named: real(*given, **named) | fields)


def output_of(engine, spec, script, tmp_path):
    with engine.sandbox(spec, threading.Event()) as sandbox:
        sandbox.exec(Command(["sh", "-c", script], 60, tmp_path / "output"))
    return (tmp_path / "output").read_text().strip()


@pytest.fixture
def image(docker):
    with closing(DockerEngine(None, print)) as engine:
        return engine.resolve_image(None)


def test_what_is_mounted_follows_the_images_architecture(image, monkeypatch, tmp_path):
    pretend(monkeypatch, "version", Arch="riscv64")
    said = []
    (tmp_path / "packages").mkdir()
    packages = NamesItsArchitecture(tmp_path / "packages")
    with closing(DockerEngine(image, said.append)) as engine:
        assert engine.resolve_image(None) == image
        engine.install(packages, image)
        spec = SandboxSpec(image, Limits(), {}, packages=packages)
        mounted, real = output_of(
            engine, spec, "cat /opt/packages/for; echo; uname -m", tmp_path
        ).split()
    assert mounted == real != engine.architecture
    assert f"images for {real} are emulated" in said[0]


def test_an_image_that_the_engine_cannot_run_is_refused(image, docker):
    """Its shell is no program here, as if it were for another processor."""
    script = "rm /bin/sh; printf '\\177ELF' >/bin/sh; chmod +x /bin/sh"
    made = docker.containers.run(image, ["bash", "-c", script], network_mode="none", detach=True)
    made.wait()
    foreign = made.commit().id
    made.remove()
    with closing(DockerEngine(None, print)) as engine:
        engine._images._architectures[foreign] = "s390x"
        with pytest.raises(SetupError, match=r"is for s390x, which this \w+ engine cannot run"):
            engine.resolve_image(foreign)
    docker.images.remove(foreign)


@pytest.mark.parametrize(
    ("chosen", "asked"), [("", [None, "linux/amd64"]), ("linux/amd64", ["linux/amd64"])]
)
def test_an_arm_engine_pulls_an_image_that_is_only_for_x86(
    image, docker, monkeypatch, chosen, asked
):
    platforms = []

    def pull(self, name, platform):
        platforms.append(platform)
        if platform != "linux/amd64":
            raise APIError("no matching manifest")
        return docker.images.get(image)

    monkeypatch.setattr(ImageCollection, "pull", pull)
    monkeypatch.setenv("DOCKER_DEFAULT_PLATFORM", chosen)
    pretend(monkeypatch, "version", Arch="arm64")
    with closing(DockerEngine(None, print)) as engine:
        assert engine.resolve_image("made-up/only-x86") == image
    assert platforms == asked


def test_a_limit_that_the_engine_cannot_enforce_is_named_and_not_asked_for(
    image, docker, monkeypatch
):
    pretend(monkeypatch, "info", MemoryLimit=False, CpuCfsQuota=False, PidsLimit=True)
    said = []
    with closing(DockerEngine(None, said.append)) as engine:
        spec = SandboxSpec(image, Limits(cpus=1, processes=77), {})
        with engine.sandbox(spec, threading.Event()) as sandbox:
            host = docker.api.inspect_container(sandbox._container)["HostConfig"]
    assert (host["Memory"], host["CpuQuota"], host["PidsLimit"]) == (0, 0, 77)
    assert "cannot enforce limits.memory_mb, so" in said[0] and "limits.cpus" in said[1]
    assert engine.description.endswith("(with no limit on memory_mb, cpus)")


def test_podman_is_named_as_what_it_is():
    version = {"Version": "5.6.0", "Arch": "amd64", "Components": [{"Name": "Podman Engine"}]}
    facts = EngineFacts.read(version, {})
    assert facts.description == "Podman 5.6.0"
    assert "not supported" in facts.warnings(Limits())[0]


def test_under_apparmor_nothing_is_downloaded_and_the_remedy_is_for_bwrap_alone(
    monkeypatch, tmp_path
):
    (tmp_path / "switch").write_text("1\n")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(apparmor, "SWITCH", tmp_path / "switch")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"(?s)Permission denied.*bwrap-userns-restrict") as raised:
        BubblewrapEngine(tmp_path, print)
    assert "sysctl" not in str(raised.value)


@pytest.mark.slow
def test_every_task_whose_image_cannot_start_the_agent_is_named_at_once(study, image):
    study.sandbox = "docker"
    study.configure(agent='[agent]\nkind = "claude"')
    no_bash = "rm /bin/bash"
    for name, more in (("one", ""), ("two", "; touch /two")):
        study.add_task(name)
        study.write(f"benchmarks/{name}/task.toml", f'setup = "{no_bash}{more}"')
    said = " ".join(study.refusal().split())
    assert "sandbox of one, two: bash: not found" in said and "exclude each such task" in said
