"""Python's package managers: uv, and Poetry, PDM or Pipenv to read their own lock files."""

import hashlib
import json
import platform
import posixpath
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from armslength import trees
from armslength.builds import late_packages
from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.languages.python import python_failures
from armslength.languages.python.in_sandbox.recipe import BUILD_TOOLS, UV, VENV, Recipe
from armslength.languages.python.interpreters import USUAL_MINOR, WantedPython
from armslength.languages.python.package_indexes import users_indexes
from armslength.languages.python.packages import Packages, own_uv
from armslength.languages.python.plain_projects import python_table
from armslength.languages.python.pytest_plugins import plugins_named
from armslength.languages.python.python_project import (
    BUILD_FILES,
    COMPILED_SUFFIXES,
    LOCK_FILES,
    PythonProject,
    read_toml,
    table,
)
from armslength.sandbox.layout import INSTALL_CACHE, PACKAGES
from armslength.sandbox.toolchains import WantedToolchain
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

PROGRAM = Path(__file__).with_name("in_sandbox")
# The environment sees the image's own packages, for the sake of --image and --setup.
SCRIPT = f"""\
export UV_CACHE_DIR={INSTALL_CACHE}/uv UV_LINK_MODE=copy NO_COLOR=1
rm -rf "$UV_CACHE_DIR"/sdists-*/editable "$UV_CACHE_DIR"/sdists-*/path  # other commits' builds
ln -s uv {PACKAGES}/bin/uvx
{UV} venv --no-project --no-config --system-site-packages --python {{python}} {VENV}
{VENV}/bin/python -Ic "import sys; sys.path.insert(0, '{PACKAGES}/installing')
from in_sandbox.install_project import main; main()"
rm -r {PACKAGES}/installing
"""
VARIABLES = {
    "VIRTUAL_ENV": VENV,
    "UV_PROJECT_ENVIRONMENT": VENV,
    "UV_PYTHON_DOWNLOADS": "never",
    "PDM_CHECK_UPDATE": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIPENV_VERBOSITY": "-1",
    "POETRY_KEYRING_ENABLED": "false",
}
OFFLINE_VARIABLES = {
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "UV_NO_BUILD_ISOLATION": "1",
    "UV_PYTHON": f"{VENV}/bin/python",
    "PDM_BUILD_ISOLATION": "false",
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as "build_isolation = 0"
    "HATCH_ENV_TYPE_VIRTUAL_PATH": VENV,
    "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",  # it would look for a later release
    "PYTEST_XDIST_AUTO_NUM_WORKERS": "2",  # one for each core of a large machine exhausts memory
}
# What pyproject.toml says about installing. Other tables belong to linters and the like.
PROJECT_KEYS = (
    *("name", "dynamic", "requires-python", "dependencies", "optional-dependencies"),
    *("scripts", "gui-scripts", "entry-points"),
)
UNRELATED_TOOLS = re.compile(
    r"ruff|mypy|(based)?pyright|ty|coverage|black|isort|pylint|codespell|towncrier|pytest"
    r"|cibuildwheel|bumpversion|commitizen|semantic_release|typos|inline-snapshot"
)
OWN_VERSION_IN_LOCK = re.compile(r'(?m)^version = ".*"\n(?=source = \{ (editable|virtual) )')
OWN_VERSION_IN_SETUP = re.compile(r"""(?m)^\s*version\s*=\s*["']?\d.*""")


class PythonEcosystem(Ecosystem):
    """A virtual environment, in which the project is installed as editable."""

    project_files = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
    dependency_files = (
        *(*project_files, *LOCK_FILES, "uv.toml", ".python-version"),
        *("tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml"),
        *("*requirements*.txt", "*requirements*.in", "*constraints*.txt", "**/requirements/*"),
        # With these in the key, the installed build is the fixture's, and need not be made again.
        *(*BUILD_FILES, *(f"*{suffix}" for suffix in COMPILED_SUFFIXES)),
        *("!/docs/**", "!/examples/**"),
    )
    known_tools = (
        *("uv", "uvx", "pip", "poetry", "pdm", "pipenv", "hatch"),
        *("ruff", "black", "isort", "flake8", "pylint", "codespell", "bandit", "coverage"),
        *("mypy", "pyright", "basedpyright", "ty", "pyrefly"),
    )

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str:
        """A member of a uv workspace is installed with the rest of it."""
        own = super().project_folder(tree, folders) or ""
        for folder in folders[folders.index(own) :]:
            project = PythonProject(trees.subtree(tree, folder))
            if folder == own and project.lock_file:
                return own
            members = table(project.tool("uv"), "workspace").get("members", [])
            inner = Path(posixpath.relpath(own or ".", folder or "."))
            if folder != own and any(inner.match(str(pattern)) for pattern in members):
                return folder
        return own

    def settings_without_install(self, project: ProjectToInstall) -> Mapping[str, Any] | None:
        settings = python_table(PythonProject(project.files), project.folder)
        return None if settings is None else {"python": settings}

    def dependency_key(self, files: Tree) -> str:
        contents = {path: _what_decides(path, entry) for path, entry in files.items()}
        plugins = plugins_named(PythonProject(files))
        text = json.dumps([contents, plugins], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()

    def toolchain(self, project: ProjectToInstall) -> WantedToolchain:
        wanted = WantedPython.of(PythonProject(project.files))
        version = wanted.versions[0]
        is_usual = version == f"3.{USUAL_MINOR}"
        return WantedToolchain(f"python:{version}-bookworm", wanted.find_local, is_usual)

    def registries(self) -> Registries:
        return users_indexes()

    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        own = PythonProject(project.files)
        recipe = json.dumps(asdict(_recipe(project, own)))
        files = {
            **_program_files(),
            "installing/in_sandbox/recipe.json": Entry.of(recipe.encode()),
            posixpath.relpath(UV, PACKAGES): _uv_program(architecture),
        }
        python = WantedPython.of(own).allowed & ">=3.8"
        return InstallPlan(
            script=SCRIPT.format(python=shlex.quote(str(python))),
            files=files,
            variables=VARIABLES,
            offline_variables=OFFLINE_VARIABLES,
            programs=[f"{PACKAGES}/bin", f"{VENV}/bin", f"{BUILD_TOOLS}/bin"],
        )

    def explain_failure(self, output: str) -> DependenciesUnavailable | None:
        return python_failures.explain(output)


def _recipe(project: ProjectToInstall, own: PythonProject) -> Recipe:
    return Recipe(
        name=own.name,
        date=project.date.isoformat(),
        lock_file=own.lock_file,
        uv_version=_other_uv_version(own),
        is_package=own.is_package,
        installs_all_members=own.members_have_tests,
        required=own.required,
        for_tests=own.for_tests,
        last_resort=own.for_test_runners,
        plugins=plugins_named(own),
        packages=list(project.packages),
        tools=[name for name in project.tools if name not in ("uv", "uvx", "pip")],  # always there
        import_folders=[*own.import_folders, "."],
        compiled_sources=own.compiled_sources,
    )


def _other_uv_version(project: PythonProject) -> str:
    """The range that the project asks for, if the harness's own uv is not in it."""
    settings = read_toml(project.text("uv.toml")) or project.tool("uv")
    wanted = re.sub(r"^(?=\d)", "==", str(settings.get("required-version", "")))
    try:
        return "" if late_packages.UV.version_in_use() in SpecifierSet(wanted) else wanted
    except InvalidSpecifier:
        return ""


def _what_decides(path: str, entry: Entry) -> object:
    """A file without the project's own version, and without settings that no install reads."""
    name = posixpath.basename(path)
    if name == "uv.lock":
        return OWN_VERSION_IN_LOCK.sub("", text_of(entry))
    if name in ("setup.py", "setup.cfg"):
        return OWN_VERSION_IN_SETUP.sub("", text_of(entry))
    if name.lstrip(".").startswith("pytest."):
        return None  # only the plugins that it names
    document = read_toml(text_of(entry)) if name == "pyproject.toml" else None
    if not document:
        return entry.sha256
    tools = {}
    for tool in table(document, "tool"):
        if not UNRELATED_TOOLS.fullmatch(tool):
            tools[tool] = dict(table(document, "tool", tool))
    tools.get("poetry", {}).pop("version", None)
    project = {key: table(document, "project").get(key) for key in PROJECT_KEYS}
    return {**document, "project": project, "tool": tools}


@cache
def _program_files() -> Tree:
    files = {"bin/uv": Entry.of((PROGRAM / "uv.sh").read_bytes(), 0o755)}
    for path in PROGRAM.glob("*.py"):
        files[f"installing/in_sandbox/{path.name}"] = Entry.of(path.read_bytes())
    return files


@cache
def _uv_program(architecture: str) -> Entry:
    """The harness's own, or the same release for the sandbox's kind of machine."""
    program = Path(own_uv())
    if (sys.platform, platform.machine()) != ("linux", architecture):
        release = Packages("3.11", (f"uv=={late_packages.UV.version_in_use()}",), "", "")
        program = release.fetch(architecture, lambda message: None) / "bin/uv"
    return Entry("file", program, program.stat().st_size, mode=0o755)
