"""--setup, and --test-command, for projects that no package manager of ours can install."""

import json
import platform
import subprocess
import tomllib

import pytest
from armslength.languages.known_languages import LANGUAGES
from armslength.sandbox.docker.image_store import ImageStore
from armslength.trees import Entry
from armslength.workbench.registry_access import registry_access
from support.toolchains import require, stand_in

pytestmark = pytest.mark.slow
# It needs the program that --setup makes from a file of the project.
RUN_CHECKS = """if run-checks "$@"; then result=; else result='<failure/>'; fi
echo "<testsuite><testcase name='all'>$result</testcase></testsuite>" >"$JUNIT_XML"
[ -z "$result" ]"""
SETUP = "install runner /opt/packages/bin/run-checks; cp lib/*.sh /opt/packages/seen"
JEST = [
    "--setup",
    "cd /opt && npm install jest@29 jest-junit && ln -s /opt/node_modules /",
    "--test-command",
    'JEST_JUNIT_OUTPUT_FILE=$JUNIT_XML /node_modules/.bin/jest "$@" --reporters=jest-junit',
]


@pytest.fixture
def bare(project, sandbox_kind):
    project.sandbox = sandbox_kind
    project.git("rm", "--quiet", "-r", "pyproject.toml", "tests")
    project.functions = {}
    return project


def install_tables(project):
    files = project.study.glob("benchmarks/*/task.toml")
    return [tomllib.loads(file.read_text())["install"] for file in files]


def test_setup_sees_an_earlier_project_in_any_language(bare):
    bare.write("runner", '#!/bin/sh\nfor test in "$@"; do sh -e "$test" || exit 1; done\n')
    source = "twice() { echo $(($1 + 2)); }\nthrice() { echo $(($1 + 3)); }\n"
    bare.write("lib/calc.sh", source)
    bare.commit("Move to the shell")
    for name, factor in (("twice", 2), ("thrice", 3)):
        source = source.replace(f"+ {factor}", f"* {factor}")
        bare.write("lib/calc.sh", source)
        check = f'. lib/calc.sh\n[ "$({name} 5)" = {5 * factor} ]\n'
        bare.write(f"tests/test_{name}.sh", check)
        bare.commit(f"Make {name} multiply its argument by {factor}, since adding is wrong")

    results = bare.command("compare", "--json", "--setup", SETUP, "--test-command", RUN_CHECKS)
    assert [trial["oracle_pass"] for trial in results["trials"]] == [True] * 4
    assert len(set(results["setup"]["images"].values())) == 1

    agent = bare.agent("grep -F '*' /opt/packages/seen || sed -i 's/+/*/' lib/calc.sh")
    flags = ["--setup", SETUP, "--test-command", RUN_CHECKS, *agent, "--repeat", "1"]
    results = bare.command("compare", "--json", *flags)
    assert [trial["oracle_pass"] for trial in results["trials"]] == [True] * 4


def node_project(project, package, test):
    project.write("package.json", json.dumps({"name": "calc", **package}))
    project.write("calc.js", "exports.twice = (n) => n + 2;\n")
    project.commit("Move to JavaScript")
    project.write("calc.js", "exports.twice = (n) => n * 2;\n")
    project.write("calc.test.js", f"const {{ twice }} = require('./calc');\n{test}\n")
    project.commit("Make twice multiply its argument by 2, since adding is wrong")


@pytest.mark.parametrize("sandbox_kind", ["bubblewrap"], indirect=True)
def test_a_test_command_needs_no_install_to_succeed(bare):
    require("node")
    test = "test = require('node:test');\ntest('twice', () => { if (twice(5) != 10) throw 1; });"
    node_project(bare, {"dependencies": {"lost": "file:lost.tgz"}}, test)
    command = 'node --test --test-reporter=junit --test-reporter-destination="$JUNIT_XML" "$@"'
    bare.mine("--test-command", command)
    assert [table["provides"] for table in install_tables(bare)] == ["toolchain"]


@pytest.mark.parametrize("sandbox_kind", ["docker"], indirect=True)
def test_the_recipe_for_jest(bare, docker):
    node_project(bare, {}, "test('twice', () => expect(twice(5)).toBe(10));")
    bare.mine("--image", trusting_this_machines_registry(docker, stand_in("node:22")), *JEST)
    assert len(install_tables(bare)) == 1


def trusting_this_machines_registry(docker, image):
    """As a user behind a company's proxy would make it."""
    access = registry_access(LANGUAGES["javascript"].ecosystem.registries(), [])
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    recipe = f"FROM {image}\nCOPY trusted.pem /\n"
    recipe += f"ENV NODE_EXTRA_CA_CERTS=/trusted.pem npm_config_registry={registry}"
    files = {"Dockerfile": Entry.of(recipe.encode()), "trusted.pem": Entry.of(access.certificates)}
    return ImageStore(docker, platform.machine(), print).build(files, "The image", "")
