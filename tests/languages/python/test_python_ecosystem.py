"""What is decided about a Python project before anything is installed."""

from datetime import UTC, datetime

import pytest
from armslength.languages.ecosystem import DependenciesUnavailable, ProjectToInstall
from armslength.languages.python.pytest_plugins import plugins_named
from armslength.languages.python.python_ecosystem import PythonEcosystem
from armslength.languages.python.python_project import PythonProject
from armslength.trees import Entry

ECOSYSTEM = PythonEcosystem()
DECLARED = '[project]\nname = "p"\nversion = "1"\n'
LOCK = '[[package]]\nname = "p"\nversion = "1"\nsource = { editable = "." }\n'


def tree(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


def to_install(files):
    return ProjectToInstall(tree(files), "", datetime(2025, 1, 1, tzinfo=UTC))


def test_a_project_that_needs_only_pytest_gets_no_install():
    more = 'scripts.p = "p:main"\n[dependency-groups]\ndev = ["pytest>=8"]'
    files = {"pyproject.toml": DECLARED + more, "src/p.py": ""}
    table = {"path": ["src"], "project": "p==1", "entry_points": "[console_scripts]\np = p:main\n"}
    assert ECOSYSTEM.settings_without_install(to_install(files)) == {"python": table}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": f'{DECLARED}dependencies = ["six"]'},
        {"pyproject.toml": f'{DECLARED}requires-python = ">=3.12"'},
        {"pyproject.toml": f'{DECLARED}optional-dependencies.test = ["six"]'},
        {"pyproject.toml": '[project]\nname = "p"\ndynamic = ["version"]'},
        {"pyproject.toml": DECLARED, "uv.lock": ""},
        {"test-requirements.txt": "-r other.txt"},
        {"tox.ini": "[testenv]\ndeps = six"},
        {"pytest.ini": "[pytest]\nasyncio_mode = auto"},
        {"setup.py": ""},
    ],
)
def test_any_other_project_is_installed(files):
    assert ECOSYSTEM.settings_without_install(to_install(files)) is None


def test_plugins_are_found_in_the_settings_that_pytest_reads():
    settings = "[pytest]\naddopts =\n  # --timeout=1\n  -nauto --cov=p\nrequired_plugins = a_b>=1 c"
    files = {"pytest.ini": settings, "setup.cfg": "[tool:pytest]\nasyncio_mode = auto"}
    assert plugins_named(PythonProject(tree(files))) == ["a-b", "c", "pytest-cov", "pytest-xdist"]


def test_commits_share_an_environment_until_what_is_installed_changes():
    def key(**changed):
        files = {"pyproject.toml": DECLARED, "uv.lock": LOCK}
        names = {"pyproject": "pyproject.toml", "lock": "uv.lock", "native": "p/a.pyx"}
        return ECOSYSTEM.dependency_key(tree(files | {names[k]: v for k, v in changed.items()}))

    released = DECLARED.replace("1", "2") + "[tool.ruff]\nline-length = 9"
    assert key() == key(pyproject=released, lock=LOCK.replace("1", "2"))
    assert key() != key(pyproject=f'{DECLARED}dependencies = ["six"]')
    assert key() != key(pyproject=f'{DECLARED}[tool.pytest.ini_options]\naddopts = "--cov"')
    assert key() != key(lock=f'{LOCK}[[package]]\nname = "six"')
    assert key(native="a") != key(native="b")


def test_a_member_of_a_workspace_is_installed_from_its_root():
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["parts/*"]'}
    files |= dict.fromkeys(["parts/a/pyproject.toml", "apart/pyproject.toml"], DECLARED)
    assert ECOSYSTEM.project_folder(tree(files), ["parts/a", "parts", ""]) == ""
    assert ECOSYSTEM.project_folder(tree(files), ["apart/src", "apart", ""]) == "apart"


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, "3.11"),
        ({"pylock.toml": 'requires-python = ">=3.12"'}, "3.12"),
        ({".python-version": "3.13.1\n"}, "3.13"),
        ({".python-version": "3.9", "setup.cfg": "[options]\npython_requires = >=3.10"}, "3.11"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.12"'}, "3.12"),
        ({"pyproject.toml": '[project]\nrequires-python = "==3.10.4"'}, "3.10.4"),
    ],
)
def test_the_python_is_one_that_the_project_allows(files, version):
    assert ECOSYSTEM.toolchain(to_install(files)).image == f"python:{version}-bookworm"


def test_a_python_that_this_machine_lacks_gets_a_remedy():
    wanted = ECOSYSTEM.toolchain(to_install({"setup.py": "setup(python_requires='>=3.19')"}))
    with pytest.raises(DependenciesUnavailable, match="uv python install 3.19"):
        wanted.find_local()


def test_only_the_users_own_indexes_are_reached(tmp_path, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings := tmp_path / "uv.toml"))
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/pip")
    monkeypatch.setenv("UV_INDEX", "own=http://127.0.0.1:2/extra")
    assert ECOSYSTEM.registries().urls == ["http://127.0.0.1:1/pip", "http://127.0.0.1:2/extra"]
    settings.write_text('[[index]]\nurl = "http://127.0.0.1:3/uv"\ndefault = true\n')
    assert ECOSYSTEM.registries().variables["UV_DEFAULT_INDEX"] == "http://127.0.0.1:3/uv"
