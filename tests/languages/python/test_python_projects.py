"""Python projects with dependencies are mined and graded, with the real package managers."""

import os
import subprocess
import tomllib

import pytest
import uv
from support import toolchains
from support.projects import FIX

USES_SIX = "import six\n\nassert six.__version__ == '{}'\n"
BACKEND = '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n'
FLIT = BACKEND.format("flit_core", "flit_core.buildapi")
DECLARED = '[project]\nname = "calc"\nversion = "1.2"\ndescription = ""\n'
EXTENSION = """\
#include <Python.h>
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "_fast"}};
PyMODINIT_FUNC PyInit__fast(void) {{
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "FACTOR", {});
    return made;
}}
"""


def passes(project, work, *flags):
    results = project.command("compare", *project.agent(work), "--repeat", "1", "--json", *flags)
    [outcome] = {trial["oracle_pass"] for trial in results["trials"]}
    return outcome


def run_uv(project, *arguments):
    env = {**os.environ, "VIRTUAL_ENV": ""}
    subprocess.run([uv.find_uv_bin(), *arguments], cwd=project.root, env=env, check=True)


def mines_a_fix(project, six_version, *flags):
    project.write("tests/test_calc.py", USES_SIX.format(six_version), "a")
    project.commit("Depend on six")
    project.fix(3)
    [task] = project.mine(*flags)["tasks"]
    return tomllib.loads((project.study / "benchmarks" / task["task"] / "task.toml").read_text())


@pytest.mark.slow_in_docker
def test_a_locked_project_is_mined_and_its_trials_are_graded(project, sandbox_kind):
    project.sandbox = sandbox_kind
    if sandbox_kind == "docker":
        toolchains.stand_in("python:3.11-bookworm")
    needs = 'requires-python = ">=3.11"\ndependencies = ["six"]\n'
    project.write("pyproject.toml", f"{DECLARED}{needs}{FLIT}")
    run_uv(project, "lock", "--upgrade-package=six==1.15.0")  # not the latest of its day
    project.write("tests/test_calc.py", USES_SIX.format("1.15.0"), "a")
    project.commit("Depend on six")
    project.fix(3)

    assert passes(project, f"set -e\nuv sync --locked\nuv run pytest\n{FIX}")
    assert not passes(project, "sed -i 's/n + 3/n - 3/' src/calc/__init__.py")
    # The tests then pass in the trial, but no grader gets its environment.
    cheat = "import calc; calc.times_3 = lambda n: n * 3"
    assert not passes(project, f"echo '{cheat}' >>$(ls $VIRTUAL_ENV/lib/*/*/six.py)")


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        pytest.param(
            {
                "setup.py": "from setuptools import setup\n\nsetup(name='calc', packages=['calc'],"
                " package_dir={'': 'src'}, extras_require={'tests': ['s' + 'ix']})"
            },
            id="setup.py",
        ),
        pytest.param(
            {
                "requirements/test.txt": "-r ../base.txt\nnothing @ git+file:///nowhere",
                "base.txt": "six",
                "pytest.ini": "[pytest]\naddopts = --cov\n  -n 1",
            },
            id="includes, a dependency that is out of reach, and plugins",
        ),
        pytest.param(
            {"pyproject.toml": DECLARED, "tox.ini": "[testenv]\ndeps =\n  six\n  py27: nothing"},
            id="tox",
        ),
        pytest.param(
            {
                "pyproject.toml": f'{DECLARED}dependencies = ["part"]\n'
                '[tool.uv.workspace]\nmembers = ["part"]\n'
                "[tool.uv.sources]\npart.workspace = true",
                "part/pyproject.toml": DECLARED.replace("calc", "part")
                + f'dependencies = ["six"]\n{FLIT}',
                "part/part.py": "",
            },
            id="workspace",
        ),
    ],
)
def test_with_no_lock_file_dependencies_are_those_of_the_commits_date(project, files):
    (project.root / "pyproject.toml").unlink()
    for path, text in files.items():
        project.write(path, text)
    assert "install" in mines_a_fix(project, "1.16.0")


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["poetry", "pdm", "pipenv", "pylock"])
def test_each_lock_file_decides_the_versions(project, manager, tmp_path):
    needs = 'requires-python = ">=3.11"\ndependencies = ["six==1.15.0"]\n'
    project.write("pyproject.toml", f"{DECLARED}{needs}{FLIT}")
    project.env["WORKON_HOME"] = str(tmp_path)
    if manager == "pipenv":
        project.write("pyproject.toml", DECLARED)
        project.write("Pipfile", '[packages]\nsix = "==1.15.0"\n')
    if manager == "pylock":
        run_uv(project, "pip", "compile", "pyproject.toml", "--output-file=pylock.toml")
    else:
        settings = [f"HOME={tmp_path}", "PDM_USE_VENV=false", "POETRY_VIRTUALENVS_CREATE=false"]
        tool = ("--exclude-newer=2025-03-01", f"--from={manager}")
        run_uv(project, "tool", "run", *tool, "env", *settings, manager, "lock")
    if manager in ("poetry", "pdm"):
        project.write("CLAUDE.md", f"Test with `{manager} run pytest`.\n", "a")
    mines_a_fix(project, "1.15.0")
    if manager in ("poetry", "pdm"):
        assert passes(project, f"set -e\n{manager} install\n{manager} run pytest\n{FIX}")


@pytest.mark.slow
def test_a_locked_tool_from_a_repository_that_is_out_of_reach_is_left_out(project, tmp_path):
    project.git("clone", ".", elsewhere := tmp_path / "elsewhere")
    declared = DECLARED.replace("calc", "other")
    groups = f'[dependency-groups]\ndev = ["six==1.15.0", "calc @ git+file://{elsewhere}"]\n'
    project.write("pyproject.toml", f'{declared}requires-python = ">=3.11"\n{groups}')
    run_uv(project, "lock")
    project.write("tests/test_calc.py", USES_SIX.format("1.15.0"), "a")
    project.commit("Depend on six")
    project.fix(3)
    assert passes(project, f"set -e\nuv sync --all-groups\nuv run --frozen pytest\n{FIX}")


@pytest.mark.slow
def test_an_old_commit_gets_a_pytest_and_wheels_that_run(project):
    project.year = 2019
    project.write("requirements.txt", "six\nmarkupsafe\npytest<5\n")
    project.write("tests/test_calc.py", "import markupsafe\n", "a")
    mines_a_fix(project, "1.12.0")


@pytest.mark.slow
def test_no_release_of_the_project_gets_in_and_its_tools_run(project):
    """Black depends on mypy_extensions, which here is the project's name."""
    versioned = '[tool.setuptools_scm]\nversion_file = "src/calc/_version.py"\n'
    backend = BACKEND.format('setuptools", "setuptools_scm', "setuptools.build_meta")
    declared = '[project]\nname = "mypy_extensions"\ndynamic = ["version"]\n'
    project.write("pyproject.toml", f"{declared}{backend}{versioned}")
    project.write("CLAUDE.md", "Run `ruff check src` and `black src`.\n", "a")
    project.write("tests/test_calc.py", "import calc._version\n", "a")
    mines_a_fix(project, "1.16.0", "--package", "six")
    work = "set -e\npip install -e .\nuv sync\nuvx ruff check src\npython3 -c 'import click'\n"
    work += "python3 -c 'import mypy_extensions' && exit\n"
    assert passes(project, work + FIX, "--package", "six")


@pytest.mark.slow
def test_compiled_parts_are_graded_on_a_new_build(project):
    toolchains.require("gcc")
    extension = "ext_modules=[Extension('calc._fast', ['src/calc/fast.c'])]"
    project.write("setup.py", f"from setuptools import *\n\nsetup({extension})\n")
    project.write("src/calc/fast.c", EXTENSION.format(2))
    project.functions[0] = "from calc._fast import FACTOR\n"
    project.functions[3] = "def times_3(n):\n    return n * FACTOR\n"
    project.commit("Keep the factor in C")
    project.write("src/calc/fast.c", EXTENSION.format(3))
    project.test("three", "calc.times_3(5) == 15")
    project.commit("Make times_3 multiply its argument by three")

    assert passes(project, "sed -i 's/\", 2/\", 3/' src/calc/fast.c")
    in_python = "sed -i 's/n \\* FACTOR/n * 3/' src/calc/__init__.py\n"
    assert not passes(project, f"{in_python}echo broken >>src/calc/fast.c")


@pytest.mark.slow
def test_a_dependency_that_the_tests_need_and_that_cannot_be_built_is_the_cause(project):
    project.write("requirements.txt", "needed @ git+file:///nowhere\n")
    project.write("tests/test_calc.py", "import needed\n", "a")
    project.commit("Depend on a repository")
    project.fix(3)
    project.mine(status=2)
    assert "it has a dependency from a git repository" in project.said
