"""What is particular to Docker. The engine is real; a proxy watches it and injects faults."""

import hashlib
import io
import json
import os
from contextlib import closing

import pytest
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.sandbox.docker.image_store import DOCKERFILE, image_tag
from support.engine_proxy import EngineProxy
from support.studies import FIX, wait_until

DEFAULT_IMAGE = image_tag(DOCKERFILE)


@pytest.fixture
def study(study, docker):
    with closing(DockerEngine(None, print)) as engine:
        engine.resolve_image(None)
    study.sandbox = "docker"
    study.agent(FIX)
    study.configure("[outages]\nretries = 0")
    return study


@pytest.fixture
def proxy(docker, study):
    with closing(EngineProxy(connection.endpoint(docker))) as proxy:
        study.env["DOCKER_HOST"] = f"tcp://{proxy.address}"
        yield proxy


def owned_by(docker, process):
    listed = docker.api.containers(all=True, filters={"label": connection.OWNER_LABEL})
    return [c for c in listed if c["Labels"][connection.OWNER_LABEL].endswith(f"/{process.pid}")]


def test_the_current_context_is_followed_and_named(study, proxy, tmp_path):
    endpoint = {"Host": study.env.pop("DOCKER_HOST"), "SkipTLSVerify": False}
    meta = {"Name": "far", "Metadata": {}, "Endpoints": {"docker": endpoint}}
    folder = f"docker/contexts/meta/{hashlib.sha256(b'far').hexdigest()}"
    study.write(f"{folder}/meta.json", json.dumps(meta))
    study.write("docker/config.json", '{"currentContext": "far"}')
    study.env = {"DOCKER_CONFIG": str(study.root / "docker"), "DOCKER_HOST": ""}
    assert study.trial()["oracle_pass"] is True
    assert proxy.address in study.stderr and b"/containers/create" in proxy.sent


def test_trials_need_no_shared_filesystem_and_no_network(study, proxy, docker):
    run = study.start("--repeat", "4")
    output = run.communicate()[0]
    assert run.returncode == 0, output
    assert study.latest["arms"][0]["oracle_passed"] == 4
    assert b'"HostConfig"' in proxy.sent
    for unwanted in (b'"Binds"', b'"bind"', b"/networks", b"PortBindings", bytes(study.root)):
        assert unwanted not in proxy.sent
    assert not owned_by(docker, run)


def test_files_belong_to_a_plain_user_in_an_image_that_defaults_to_root(study, docker):
    recipe = f'FROM {DEFAULT_IMAGE}\nUSER root\nENTRYPOINT ["false"]\nWORKDIR /root\nENV MARK=mine'
    image = docker.images.build(fileobj=io.BytesIO(recipe.encode()), rm=True)[0]
    if os.getuid() == 0:
        os.chown(study.root / "benchmarks/double/base/calc.py", 1234567, 1234567)
    study.env["ARMSLENGTH_IMAGE"] = image.id
    study.agent(f"id -u; stat -c %u calc.py . .git; echo $MARK; {FIX}")
    results = study.run()
    assert results["trials"][0]["oracle_pass"] is True
    assert study.transcript().split() == ["1000"] * 4 + ["mine"]
    assert results["setup"]["images"] == {"double": image.id}


def test_an_image_that_is_not_there_is_named(study, proxy):
    proxy.refuses = lambda line: b"/images/create" in line  # so that no registry is asked
    study.write("benchmarks/double/task.toml", 'image = "no-such-image:1"')
    assert "'no-such-image:1' is not on the engine" in study.refusal()


def test_a_failed_set_up_is_an_error_and_leaves_nothing(study, proxy, docker):
    def refuses(line):
        return line.startswith(b"PUT ") and len(list(study.root.glob("results/*/trials/*/*"))) == 1

    proxy.refuses = refuses
    (study.root / "arms/other").mkdir()
    run = study.start("--jobs", "1")
    output = run.communicate()[0]
    verdicts = {(trial["status"], trial["oracle_pass"]) for trial in study.latest["trials"]}
    assert (run.returncode, verdicts) == (3, {("error", None), ("graded", True)})
    assert "no space left" in output and not owned_by(docker, run)


def test_a_container_that_is_killed_from_outside_is_no_failure(study, docker):
    study.agent("sleep 99")
    run = study.start()
    wait_until(lambda: list(study.root.glob("results/*/trials/*/*/1/*/transcript.jsonl")))
    wait_until(lambda: sum(c["State"] == "running" for c in owned_by(docker, run)) == 2)
    [container] = [c["Id"] for c in owned_by(docker, run) if "sleep" in c["Command"][:30]]
    wait_until(lambda: "sleep 99" in str(docker.api.top(container)))
    docker.api.kill(container)
    run.communicate()
    assert (run.returncode, study.latest["trials"][0]["status"]) == (3, "error")


@pytest.mark.xdist_group("orphans")
@pytest.mark.slow
def test_clean_removes_what_a_killed_run_left_and_nothing_else(study, docker, tmp_path):
    study.agent("sleep 99")
    unlabelled = docker.containers.create(DEFAULT_IMAGE, "true", network_mode="none")
    killed, alive = study.start(), study.start()
    try:
        wait_until(lambda: len(list(study.root.glob("results/*/trials/*/*/1/*/trans*"))) == 2)
        killed.kill()
        killed.communicate()
        assert owned_by(docker, killed)
        study.env["ARMSLENGTH_CACHE"] = str(tmp_path / "cache")  # other tests' environments stay
        assert "Removed container" in study.command("clean", "--all").stdout
        assert not owned_by(docker, killed)
        programs = {each["Command"].split()[0] for each in owned_by(docker, alive)}
        assert programs == {"sleep", "python3"}  # its trial, and its relays
        unlabelled.reload()
        assert docker.images.get(DEFAULT_IMAGE)
    finally:
        alive.terminate()
        alive.communicate()
        unlabelled.remove()
