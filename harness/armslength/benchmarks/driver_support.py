"""What the drivers share: their files, and the containers that they leave.

A driver is a program that calls a benchmark's own package, in that package's environment. It is
started in an empty folder with an action as its argument, reads request.json and writes
answer.json. `load` answers with rows. `judge` finds the oracle's files and the submission beside
the request, and answers with a Score. To fail, a driver exits with the reason.
"""

import io
import json
import os
import secrets
import signal
import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import partialmethod
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.models.containers import Container, ContainerCollection

Json = dict[str, Any]
RUN = f"armslength-{secrets.token_hex(6)}"  # a label on all that this process makes
OUTPUT = Path("oracle.txt")
TIMED_OUT = {"passed": False, "score": 0, "flags": {"test_timeout": "the tests hit timeout"}}


def request() -> Any:
    return json.loads(Path("request.json").read_text())


def answer(value: object) -> None:
    Path("answer.json").write_text(json.dumps(value))


def judge(verdict: Callable[[Json, Json], Json], **options: object) -> None:
    """`verdict` gets the row and the request. Each container is made with the `options`."""

    def give_up(*_: object) -> None:
        try:
            _remove_all()
        finally:
            os._exit(1)  # without waiting for the judge's threads

    create = partialmethod(ContainerCollection.create, labels=[RUN], **options)
    ContainerCollection.create = create  # type: ignore[method-assign,assignment]
    signal.signal(signal.SIGTERM, give_up)
    try:
        answer(verdict(json.loads(Path("instance.json").read_text()), request()))
    finally:
        _remove_all()


def _remove_all() -> None:
    api = docker.from_env().api
    ours: Json = {"label": RUN}
    for _ in range(2):  # a judge may try again as it loses a container
        for container in api.containers(all=True, filters=ours):
            with suppress(APIError):  # it is going already
                api.remove_container(container["Id"], force=True, v=True)
        for image in api.images(filters=ours):
            with suppress(APIError):
                api.remove_image(image["Id"], force=True)


def read_file(container: Container, path: str) -> bytes | None:
    """Never unpacked: code under test could leave a link to a file of this machine."""
    try:
        archive = b"".join(container.get_archive(path)[0])
    except NotFound:
        container.reload()  # raises if it is the container that is gone
        return None
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        member = next(iter(tar))
        file = tar.extractfile(member) if member.isreg() else None
        return file.read() if file else None


def patch_details(patch: bytes, log: str) -> dict[str, str]:
    """For judges that go on to the tests whatever `git apply -v` said."""
    if patch.strip() and "Applied patch " not in log:
        return {"patch": "it did not apply, so the tests ran without it"}
    return {}


def share_passed(tests: dict[str, bool], score: float) -> Json:
    return {
        "passed": score == 1,
        "score": score,
        "details": {"tests": f"{sum(tests.values())} of {len(tests)}"},
        "failed_tests": [name for name, has_passed in tests.items() if not has_passed],
    }
