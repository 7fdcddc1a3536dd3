import os
import shutil
from contextlib import closing

import pytest
from armslength.errors import SetupError
from armslength.sandbox.choose import open_engine
from armslength.sandbox.docker import connection
from hypothesis import settings
from playwright.sync_api import sync_playwright
from support.projects import Project
from support.studies import SLOW_TO_START, StudyFolder
from support.upstream import Upstream

PROVIDERS_PREFIXES = (
    "ANTHROPIC_",
    "CLAUDE_",
    "OPENAI_",
    "CODEX_",
    "GEMINI_",
    "GOOGLE_",
    "OPENCODE_",
)

# No test may spend money or see a real key.
for name in list(os.environ):
    if name.startswith((*PROVIDERS_PREFIXES, "ARMSLENGTH_IMAGE")):
        del os.environ[name]
os.environ.pop("AZURE_OPENAI_ENDPOINT", None)
# Most tests count or script a paid run's requests. Those of first requests turn this off.
os.environ["ARMSLENGTH_SKIP_FIRST_REQUEST"] = "1"
# Nor may it read the settings of the developer's own agents.
for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
    os.environ[name] = os.devnull

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


collect_ignore = ["samples"]  # their tasks have tests of their own

# A test that asks for one of these starts sandboxes, whole runs or a browser.
LONG_FIXTURES = {"study", "project", "docker", "sandbox_kind", "browser"}


def pytest_collection_modifyitems(items):
    """Each test is in one tier: quick (no mark), `long` or `slow`."""
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if is_slow(item, given):
            item.add_marker(pytest.mark.slow)
        elif is_long(item, given):
            item.add_marker(pytest.mark.long)


def is_slow(item, given):
    in_docker = given.get("sandbox_kind") == "docker"
    if "firefox" in item.fixturenames:
        return True
    if in_docker and item.get_closest_marker("slow_in_docker"):
        return True
    if given.get("agent") in SLOW_TO_START:
        return in_docker or not item.get_closest_marker("for_every_agent")
    return False


def is_long(item, given):
    if item.get_closest_marker("essential"):
        return given.get("sandbox_kind") == "docker" or given.get("agent") in SLOW_TO_START
    return not LONG_FIXTURES.isdisjoint(item.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def studies(tmp_path_factory):
    os.environ["ARMSLENGTH_STUDIES"] = str(tmp_path_factory.mktemp("studies"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from support.firefox import started_firefox  # late, since only slow tests need its driver

    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("firefox-esr is not on PATH")
    with started_firefox(program, tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture(scope="session")
def docker():
    try:
        client = connection.connect()
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    with closing(client):
        yield client


@pytest.fixture(scope="session", params=["bubblewrap", "docker"])
def sandbox_kind(request):
    if request.param == "docker":
        request.getfixturevalue("docker")
    return request.param


@pytest.fixture(scope="session")
def engine(sandbox_kind, tmp_path_factory):
    with closing(open_engine(sandbox_kind, None, tmp_path_factory.mktemp("study"), print)) as found:
        yield found


@pytest.fixture
def study(tmp_path):
    """One arm, one task and a command agent that does nothing, in bubblewrap."""
    return StudyFolder(tmp_path / "study")


@pytest.fixture
def sandboxed_study(study, sandbox_kind):
    """The same, once in each sandbox."""
    study.sandbox = sandbox_kind
    return study


@pytest.fixture
def upstream():
    with closing(Upstream()) as server:
        yield server


@pytest.fixture
def project(tmp_path):
    """A git repository with a layer, and functions that later commits can mend."""
    return Project(tmp_path)
