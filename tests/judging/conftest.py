import json
import subprocess

import pytest
from support.studies import PROGRAM


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_page() as tab:
        tab.on("pageerror", lambda error: faults.append(error))
        yield tab
    assert not faults


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMSLENGTH_CACHE", str(tmp_path / "cache"))
    started = []

    def start(folder, judge="ann"):
        command = [*PROGRAM, "judge", str(folder), "--json", "--as", judge]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(server := subprocess.Popen(command, text=True, **pipes))
        server.url = json.loads(server.stdout.readline() or pytest.fail(server.stderr.read()))[
            "url"
        ]
        return server

    yield start
    for server in started:
        server.kill()
        server.communicate()
