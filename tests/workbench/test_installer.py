"""Installs, with a package manager that is only a script."""

import base64
import io
import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from armslength.errors import InputError, Interrupted
from armslength.languages.ecosystem import DependenciesUnavailable, Registries
from armslength.storage import signalled
from armslength.study.config import Limits
from armslength.trees import Entry
from armslength.workbench import new_paths, slow_install
from armslength.workbench.install_failures import PassingInstallFault
from armslength.workbench.registry_access import registry_access
from support.installs import FETCH, Installs, Listener


@pytest.fixture
def installs(sandbox_kind, tmp_path):
    with Installs(sandbox_kind, tmp_path) as opened:
        yield opened


@pytest.fixture
def install(installs):
    return installs.install


@pytest.fixture
def run(installs):
    return installs.run


@pytest.fixture
def listen():
    with ExitStack() as listeners:

        def listen():
            listener = listeners.enter_context(Listener())
            return listener.url, listener.asked

        yield listen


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
    assert environment.variables["npm_config_fetch_retries"] == "0"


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


@pytest.mark.slow_in_docker
def test_nothing_of_the_install_itself_is_saved(install, run, listen):
    script = "for place in ~ /tmp /var/tmp; do mkdir $place/x; cp -r src $place/x; done\n"
    script += "chmod 0 ~/x /tmp/x /var/tmp/x; mkdir .claude; touch .claude/skill AGENTS.md kept"
    script += "; mkdir src/__pycache__"
    environment = install(script, [listen()[0]])
    assert environment.installed_paths == ("kept",)
    look = "find . ~ /tmp /var/tmp /opt/cache -mindepth 1 2>/dev/null; env | grep -i 'proxy\\|cert'"
    assert run(environment, look)[0] == "./kept\n"


@pytest.mark.slow_in_docker
def test_setup_sees_the_project_and_only_what_it_makes_stays(install, run, sandbox_kind):
    setup = "mkdir made; tr a-z A-Z <src/main.txt >made/file; id -u >/opt/packages/bin/who"
    environment = install("echo ', installed' >>made/file", setup=[setup])
    output, left = run(environment, "cat made/file /opt/packages/bin/who; ls -A")
    text, user, listed = output.splitlines()
    assert (text, listed, left) == ("OLDER SOURCE, installed", "made", set())
    assert (user == "0") == (sandbox_kind == "docker")


@pytest.mark.slow_in_docker
def test_an_install_goes_through_the_users_own_proxy(install, run, monkeypatch):
    tunnel = (
        "import http.client as h, os; port = os.environ['https_proxy'].rpartition(':')[2]\n"
        "c = h.HTTPConnection('127.0.0.1', port); c.set_tunnel('{}'); c.connect()"
    )
    # 127.0.0.1 is never reached through a proxy.
    with Listener() as proxy, Listener("127.0.0.2") as far, Listener("127.0.0.3") as near:
        install("true")  # any image is built before there is a proxy
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:made-up%40secret@{proxy.address}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,127.0.0.3")
        script = f"{FETCH}exec >/opt/packages/got; fetch {far.url}/plain; fetch {near.url}/near\n"
        script += f'python3 -c "{tunnel.format(far.address)}"\n'
        environment = install(f"{script}env | grep made-up || true", [far.url, near.url])
    assert run(environment, "cat /opt/packages/got")[0] == "b'a package'\n" * 2
    assert (proxy.asked, far.asked, near.asked) == (
        [f"{far.url}/plain", far.address],
        [],
        ["/near"],
    )
    assert set(proxy.logins) == {f"Basic {base64.b64encode(b'me:made-up@secret').decode()}"}


@pytest.mark.slow_in_docker
def test_the_users_proxy_gets_no_request_that_could_hide_another(install, run, monkeypatch):
    send = """send() { python3 -c 'import os, socket, sys
with socket.create_connection(("127.0.0.1", os.environ["http_proxy"].rpartition(":")[2])) as s:
    s.sendall(sys.argv[1].encode()); print(s.recv(12)[-3:].decode())' "$1"; }
exec >/opt/packages/got
"""
    with Listener() as proxy, Listener("127.0.0.2") as far:
        install("true")  # any image is built before there is a proxy
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for method, end in (("GET", "\n"), ("TRACE", ""), ("GET", "")):
            send += f"send '{method} {far.url}/ HTTP/1.1{end}\r\n\r\n'\n"
        environment = install(send, [far.url])
    assert run(environment, "cat /opt/packages/got")[0].split() == ["400", "400", "200"]
    assert proxy.asked == [f"{far.url}/"]


def test_a_login_is_taken_out_of_an_address_with_no_scheme():
    given = {"GOPROXY": "me:secret@one.test,https://me:secret@two.test/@v|secret@three.test,direct"}
    variables = registry_access(Registries((), given), ()).variables
    assert variables["GOPROXY"] == "one.test,https://two.test/@v|three.test,direct"


@pytest.mark.slow_in_docker
def test_an_install_that_still_has_the_project_is_not_saved(install, monkeypatch):
    monkeypatch.setattr(new_paths, "REMOVE_FILES", "exit 1")
    with pytest.raises(PassingInstallFault, match="could not be saved"):
        install("true")


@pytest.mark.slow
def test_a_signal_ends_setup_in_docker(docker, tmp_path):
    with Installs("docker", tmp_path) as installs, ExitStack() as cleanup:
        installs.workbench.engine.resolve_image(None)
        timer = threading.Timer(2, signalled.set)
        cleanup.callback(signalled.clear)
        cleanup.callback(timer.cancel)
        timer.start()
        with pytest.raises(Interrupted):
            installs.workbench.engine.toolchain_image(None, None, ["sleep 60; exit 1"], {})


@pytest.mark.slow_in_docker
def test_limits_hold_in_a_saved_image(installs, install, run):
    environment = install("mkdir modules; head -c 30M /dev/zero >modules/large")
    limited = replace(environment, limits=Limits(disk_mb=16, processes=32))
    assert run(limited, "wc -c <modules/large; exit 1")[0] == f"{30 << 20}\n"
    assert installs.result.ending == "exited", "what is installed does not count"
    for place in ("modules", "/opt/packages"):
        run(limited, f"for n in 1 2 3; do head -c 8M /dev/zero >{place}/$n; done; sleep 30")
        assert installs.result.ending == "disk_limit"
    forks = "for n in $(seq 100); do sleep 30 & echo started; done"
    assert 16 < run(limited, forks)[0].count("started") < 32


@pytest.mark.slow
def test_the_users_image_replaces_the_toolchains(docker, tmp_path):
    def build(steps):
        recipe = f"FROM debian:bookworm-slim\nRUN {steps}\nENV PATH=/mine:$PATH".encode()
        return docker.images.build(fileobj=io.BytesIO(recipe), rm=True, network_mode="host")[0].id

    # As Alpine's, it has BusyBox's tools. Nor has it git or Python.
    small = "apt-get update && apt-get install -y --no-install-recommends busybox && "
    small += 'for name in tar find xargs; do ln -s /bin/busybox "/usr/local/bin/$name"; done'
    with Installs("docker", tmp_path) as installs:
        environment = installs.install("mkdir modules; touch modules/one", image=build(small))
        output, left = installs.run(environment, "echo $PATH; mkdir 'a b'; touch 'a b/c'")
        assert ":/mine:" in output and left == {"a b/c"}
        with pytest.raises(InputError, match=r"has /workspace/later\.txt"):
            installs.install("true", image=build("mkdir /workspace; touch /workspace/later.txt"))


@pytest.mark.slow_in_docker
def test_only_the_first_slow_install_is_explained(install, monkeypatch, capsys):
    install("true")
    assert "has taken a minute" not in capsys.readouterr().out
    monkeypatch.setattr(slow_install, "SLOW_S", 0)
    install("sleep 0.2")
    install("sleep 0.3")
    assert capsys.readouterr().out.count("It downloads and unpacks") == 1
