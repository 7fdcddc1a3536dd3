import hashlib
import io
import os
import shutil
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from armslength.agents import AGENTS, known_agents
from armslength.builds.npm_packages import NpmPackage
from armslength.builds.pinned_build import ARCHITECTURES, Build
from armslength.errors import SetupError


class Registry:
    """An npm registry on loopback."""

    def __init__(self, folder, url):
        self.folder = folder
        self.url = url

    def publish(self, name, files, architectures=ARCHITECTURES, **options):
        path = f"{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
        tarball = self.folder / path
        tarball.parent.mkdir(parents=True)
        manifest = f'"name": "{name}", "version": "1.0.0"'
        with tarfile.open(tarball, "w:gz") as archive:
            for member, text in {"package.json": f"{{{manifest}}}", **files}.items():
                entry = tarfile.TarInfo(f"package/{member}")
                entry.size = len(text)
                entry.mode = 0o755 if member.startswith("bin/") else 0o644
                archive.addfile(entry, io.BytesIO(text.encode()))
        version = f'{{{manifest}, "dist": {{"tarball": "{self.url}/{path}"}}}}'
        listing = f'{{"name": "{name}", "versions": {{"1.0.0": {version}}}}}'
        (self.folder / name / "index.html").write_text(listing)
        digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
        options.setdefault("folder", "package")
        return NpmPackage(name, "1.0.0", dict.fromkeys(architectures, digest), **options)


@pytest.fixture(params=["with npm", "without npm"])
def registry(request, tmp_path, monkeypatch):
    if request.param == "without npm":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif not shutil.which("npm"):
        pytest.skip("npm is not installed")
    for name in list(os.environ):
        if name.lower().startswith(("npm_config_", "yarn_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        (tmp_path / ".npmrc").write_text(f"registry={url}/\n")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("ARMSLENGTH_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Registry(tmp_path / "served", url)
        server.shutdown()


def test_a_build_is_put_together_from_the_packages_for_its_architecture(registry):
    program = registry.publish("@maker/cli", {"cli.js": "code"}, into="cli")
    runtime = partial(registry.publish, folder="package/bin", into="bin")
    intel = runtime("runtime-x64", {"bin/run": "x64"}, ["x86_64"])
    arm = runtime("runtime-arm64", {"bin/run": "arm", "README": "unused"}, ["aarch64"])
    build = Build("CLI 1.0.0", (program, intel, arm), megabytes=1)
    notes = []

    folder = build.fetch("aarch64", notes.append)

    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert files == {"cli/cli.js", "cli/package.json", "bin/run"}
    assert (folder / "bin/run").read_text() == "arm"
    assert (folder / "bin/run").stat().st_mode & 0o777 == 0o755
    assert build.fetch("aarch64", notes.append) == folder
    assert notes == ["Downloading CLI 1.0.0 for Linux aarch64 (once, about 1 MB)"]


def test_a_package_with_another_hash_or_none_at_all_leaves_no_build(registry, tmp_path):
    package = registry.publish("cli", {"bin/cli": "changed"})
    changed = replace(package, sha256={"x86_64": "0" * 64})
    with pytest.raises(SetupError, match="cli 1.0.0 does not have its pinned SHA-256"):
        Build("CLI", (changed,), 1).fetch("x86_64", print)
    with pytest.raises(SetupError, match="(?s)not fetch absent@1.0.0.*404.*Check the network"):
        Build("CLI", (replace(package, name="absent"),), 1).fetch("x86_64", print)
    assert [path for path in (tmp_path / "cache").rglob("cli") if path.is_file()] == []


def test_a_build_changes_its_names_with_any_of_its_packages():
    program = NpmPackage("cli", "1", {"x86_64": "a"}, "package")
    old, new = (
        Build("CLI", (program, NpmPackage("runtime", "1", {"x86_64": digest}, "package")), 1)
        for digest in "bc"
    )
    assert old.sha256("x86_64") != new.sha256("x86_64")
    assert old.cache_name("x86_64") != new.cache_name("x86_64")
    with pytest.raises(SetupError, match="CLI has no Linux build for riscv64"):
        old.fetch("riscv64", print)


def test_a_build_of_one_package_has_that_packages_hash():
    build = AGENTS["claude"].build
    assert build.sha256("x86_64") == build.packages[0].sha256["x86_64"]


@pytest.mark.parametrize("agent", known_agents(), ids=lambda agent: agent.kind)
def test_each_agent_has_as_many_packages_on_one_architecture_as_on_another(agent):
    pins = [name for package in agent.build.packages for name in package.sha256]
    assert len({pins.count(architecture) for architecture in ARCHITECTURES}) == 1
