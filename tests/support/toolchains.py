"""Toolchains for tests: this machine's own, and stand-ins for their makers' images.

A stand-in is the default image with this machine's toolchain, at the paths and with the variables
of the official image. Its version is this machine's, whatever its tag says.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.sandbox.sandbox_spec import Login
from armslength.storage import cache_lock

COMPILER = """apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gcc g++ libc6-dev make
rm -rf /var/lib/apt/lists/*
"""
BULK = ("share/doc", "share/man", "go/test", "lib/python*/test", "lib/python*/site-packages/*")


def require(*programs):
    """Skip the test where one is missing, or fail it in CI."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")


def stand_in(image):
    """Give the engine an image of this name, such as node:22-bookworm, unless it has one."""
    kind = image.partition(":")[0]
    program, describe = KINDS[kind]
    require(program)
    lock = cache_lock(f"stand-in-{kind}", f"making a stand-in for {image}")
    with closing(connection.connect(timeout_s=1800)) as client, lock:
        if not client.api.images(image):
            if not client.api.images(f"stand-in:{kind}"):
                _make(client.api, kind, *describe())
            client.api.tag(f"stand-in:{kind}", *image.split(":"))
    return image


def stand_in_for_pulls(monkeypatch):
    """For a test in this process that cannot tell which tag will be asked for."""
    real = DockerEngine.toolchain_image

    def toolchain_image(engine, wanted, *rest):
        stand_in(wanted.image)
        return real(engine, wanted, *rest)

    monkeypatch.setattr(DockerEngine, "toolchain_image", toolchain_image)


def _make(api, kind, copied, script, variables):
    with closing(DockerEngine(None, print)) as engine:
        base = engine.resolve_image(None, [COMPILER])  # as the official images have
    argv = ["sh", "-ec", f"cd /usr/local\n{script}\nldconfig"]
    host = {"network_mode": "none", "log_config": {"type": "json-file"}}
    container = api.create_container(
        base, argv, host_config=api.create_host_config(**host), use_config_proxy=False
    )["Id"]
    try:
        for target, source in copied.items():
            api.put_archive(container, "/usr/local", _archive(Path(source).resolve(), target))
        api.start(container)
        assert api.wait(container)["StatusCode"] == 0, api.logs(container)
        settings = {
            "Cmd": ["bash"],
            "Env": [f"{name}={value}" for name, value in variables.items()],
        }
        api.commit(container, "stand-in", kind, conf=settings)
    finally:
        connection.remove(api, container)


def _archive(source, target):
    with tempfile.TemporaryFile() as file:
        command = ["tar", "--create", "--owner=0", "--group=0", f"--directory={source.parent}"]
        command += [f"--exclude={pattern}" for pattern in BULK]
        command += [f"--transform=s,^[^/]*,{target},S", source.name]
        subprocess.run(command, stdout=file, check=True)
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")


def _output(*command):
    return subprocess.check_output(command, text=True, cwd="/").strip()


def _node():
    copied = {"bin/node": _output("node", "--print", "process.execPath")}
    script = "ln -s node bin/nodejs\n"
    programs = {"npm": ["npm-cli.js", "npx-cli.js"], "corepack": ["corepack.js"]}
    for package, files in programs.items():
        if found := shutil.which(package):
            folder = Path(found).resolve().parent
            copied[f"lib/node_modules/{package}"] = folder.parent
            for file in files:
                name = file.removesuffix(".js").removesuffix("-cli")
                script += f"ln -s ../lib/node_modules/{package}/{folder.name}/{file} bin/{name}\n"
    script += "usermod --login node --home /home/node agent; install -d -o node /home/node"
    return copied, script, {"NODE_VERSION": _output("node", "--version").removeprefix("v")}


def _golang():
    variables = {
        "GOLANG_VERSION": _output("go", "env", "GOVERSION").removeprefix("go"),
        "GOTOOLCHAIN": "local",
        "GOPATH": "/go",
        "PATH": f"/go/bin:/usr/local/go/bin:{Login.path}",
    }
    script = "userdel agent; mkdir -p /go/src /go/bin; chmod -R 1777 /go"
    return {"go": _output("go", "env", "GOROOT")}, script, variables


def _rust():
    require("rustup")
    about = dict(line.split(": ", 1) for line in _output("rustc", "-vV").splitlines()[1:])
    name = f"{about['release']}-{about['host']}"
    copied = {
        f"rustup/toolchains/{name}": _output("rustc", "--print", "sysroot"),
        "cargo/bin/rustup": shutil.which("rustup"),
    }
    script = f"""userdel agent
for name in cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt; do
    ln -s rustup cargo/bin/$name
done
printf 'version = "12"\\ndefault_toolchain = "{name}"\\n' >rustup/settings.toml
chmod -R a+w rustup cargo"""
    variables = {
        "RUSTUP_HOME": "/usr/local/rustup",
        "CARGO_HOME": "/usr/local/cargo",
        "RUST_VERSION": about["release"],
        "PATH": f"/usr/local/cargo/bin:{Login.path}",
    }
    return copied, script, variables


def _python():
    name = f"python3.{sys.version_info.minor}"
    prefix = Path(sys.base_prefix)
    copied = {f"{folder}/{name}": prefix / folder / name for folder in ("bin", "lib", "include")}
    copied |= {f"lib/{file.name}": file for file in prefix.glob(f"lib/lib{name}.so*")}
    script = f"userdel agent; ldconfig; ln -s {name} bin/python3; ln -s python3 bin/python\n"
    script += "bin/python3 -m ensurepip --default-pip"
    version = ".".join(map(str, sys.version_info[:3]))
    return copied, script, {"PYTHON_VERSION": version, "PATH": f"/usr/local/bin:{Login.path}"}


KINDS = {
    "node": ("node", _node),
    "golang": ("go", _golang),
    "rust": ("rustc", _rust),
    "python": ("python3", _python),
}
