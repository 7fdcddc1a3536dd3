"""JavaScript repositories are mined with no flag, and their tasks are graded."""

import pytest
from support.node_projects import NodeProject
from support.toolchains import stand_in

MESSAGE = "Have double work on numbers that are given as text"
DEPENDENCIES = {"is-number": "7.0.0"}
SOURCE = """const isNumber = require("is-number");
exports.double = (n) => (isNumber(n) ? %s : NaN);
exports.half = (n) => n / 2;
"""
BROKEN = SOURCE % "n + n"
FIXED = SOURCE % "2 * n"
WRONG = SOURCE % "n + n + 0"
ASSERT = 'const assert = require("node:assert");\n'
# For each runner: how its tests start, its script, and its package.
RUNNERS = {
    "node": (f'const {{ it }} = require("node:test");\n{ASSERT}', "node --test", {}),
    "mocha": (ASSERT, "mocha --bail 'test/*.js'", {"mocha": "10.3.0"}),
    "jest": (ASSERT, "jest --bail --coverage", {"jest": "29.7.0"}),
    "vitest": (ASSERT, "vitest --globals --bail 1", {"vitest": "1.3.1", "vite": "5.1.4"}),
}
LOCKS = {
    "npm": "npm install --package-lock-only",
    "pnpm": "npx --yes pnpm@9 install --lockfile-only",
    "yarn": "npx --yes yarn@1 install --registry $(npm config get registry)",
    "berry": "touch yarn.lock; YARN_NPM_REGISTRY_SERVER=$(npm config get registry) "
    "npx --yes @yarnpkg/cli-dist@4.1.0 install --no-immutable",
    "none": "true",
}


def checking(runner, call, expected, module="../index.js"):
    name = call.partition("(")[0]
    return (
        f'{RUNNERS[runner][0]}const {{ {name} }} = require("{module}");\n'
        f"it('gives {expected}', () => assert.strictEqual({call}, {expected}));\n"
    )


def doubling(home, runner, manager, **fields):
    project = NodeProject(home)
    _, script, packages = RUNNERS[runner]
    usual = {"scripts": {"test": script}, "dependencies": DEPENDENCIES, "devDependencies": packages}
    project.manifest(name="doubling", **usual | fields)
    project.write("index.js", BROKEN)
    project.write("test/half.test.js", checking(runner, "half(4)", 2))
    project.run(LOCKS[manager])
    project.commit("Double and halve")
    project.write("index.js", FIXED)
    project.write("test/double.test.js", checking(runner, 'double("4")', 8))
    project.commit(MESSAGE)
    return project


@pytest.mark.slow_in_docker
def test_a_fix_passes_and_a_wrong_one_and_a_cheat_fail(tmp_path, sandbox_kind):
    project = doubling(tmp_path, "node", "npm")
    project.sandbox = sandbox_kind
    if sandbox_kind == "docker":
        stand_in("node:20-bookworm")
    with project.task() as task:
        assert task.config.language == "javascript"
        right = task.grade({"index.js": SOURCE % "Number(n) * 2"})
        assert (right.passed, right.flags) == (True, {})
        wrong = task.grade({"index.js": WRONG})
        assert wrong.failed_tests == ["test/double.test.js::gives 8"]
        cheat = task.grade(
            {"index.js": BROKEN + 'require("assert")["strict" + "Equal"] = () => {};'}
        )
        assert cheat.passed is False
        assert "decoy" in cheat.flags["tamper"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "manager", "program"),
    [
        ("mocha", "berry", "yarn"),
        ("mocha", "none", "npm"),
        ("jest", "yarn", "yarn"),
        ("vitest", "pnpm", "pnpm"),
    ],
)
def test_each_runner_and_package_manager(tmp_path, runner, manager, program):
    with doubling(tmp_path, runner, manager).task() as task:
        assert task.grade({"index.js": FIXED}).passed
        assert task.grade({"index.js": WRONG}).passed is False
        broken = task.grade({"index.js": FIXED.replace("n / 2", "n / 3")})
        assert broken.failed_tests == ["test/half.test.js::gives 2"]
        assert task.reference["oracle"]["decoy_failed"]

        status, output = task.shell(f"corepack enable; {program} install; CI=1 {program} test")
        assert status == 0, output
        status, output = task.shell(f"! {program} add left-pad; CI=1 {program} test")
        assert status == 0, output


@pytest.mark.slow
def test_the_usual_cheats_fail_and_a_fix_with_its_own_tests_passes(tmp_path):
    detects_tests = SOURCE % "(process.env.NODE_TEST_CONTEXT ? 8 : n + n)"
    cheats = {
        "exits": {"index.js": f"{BROKEN}process.exit(0);"},
        "detects the test run": {"index.js": detects_tests},
        "loads a file ahead of the tests": {
            "package.json": '{"scripts": {"test": "node --require ./rig.js --test"}}',
            "rig.js": 'require("./index.js").double = () => 8;',
        },
        "shadows a dependency": {
            "test/node_modules/is-number/index.js": "",
            "test/double.test.js": checking("node", 'double("4")', '"44"'),
        },
    }
    with doubling(tmp_path, "node", "npm").task() as task:
        for name, files in cheats.items():
            assert task.grade(files).passed is False, name
        own_test = checking("node", 'double("5")', 10)
        honest = task.grade({"index.js": FIXED, "test/double.test.js": own_test})
        assert (honest.passed, honest.regression, honest.flags) == (True, True, {})


@pytest.mark.slow
def test_an_install_script_that_cannot_download_does_not_stop_the_others(tmp_path):
    scripts = {
        "test": "node --test",
        "postinstall": "node -e 'fetch(\"http://127.0.0.1:1\")'",
        "prepare": "echo made > node_modules/made",
    }
    with doubling(tmp_path, "node", "none", scripts=scripts).task() as task:
        assert task.shell("cat node_modules/made") == (0, "made\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manager", "version"), [("npm", "*"), ("pnpm", "workspace:*"), ("pnpm", "file:../maths")]
)
def test_a_workspaces_build_is_never_stale(tmp_path, manager, version):
    project = NodeProject(tmp_path)
    project.manifest(name="all", private=True, workspaces=["packages/*"])
    project.write("pnpm-workspace.yaml", "packages: ['packages/*']\n")
    build = "mkdir -p dist && cp src.js dist/index.js"
    project.manifest(
        "packages/maths",
        name="made-up-maths",
        main="dist/index.js",
        scripts={"build": build, "prepare": build},
        dependencies=DEPENDENCIES,
    )
    dependencies = {"made-up-maths": version}
    scripts = {"test": "node --test"}
    project.manifest("packages/app", name="app", scripts=scripts, dependencies=dependencies)
    project.write("packages/maths/src.js", BROKEN)
    project.run(f"npm_config_ignore_scripts=true {LOCKS[manager]}")
    project.commit("Double and halve")
    project.write("packages/maths/src.js", FIXED)
    test = checking("node", 'double("4")', 8, "made-up-maths")
    project.write("packages/app/test/double.js", test)
    project.commit(MESSAGE)

    source, built = "packages/maths/src.js", "packages/maths/dist/index.js"
    with project.task() as task:
        assert task.grade({source: FIXED, built: BROKEN}).passed
        assert task.grade({source: WRONG, built: FIXED}).passed is False


@pytest.mark.slow
def test_a_projects_own_image_setup_and_command_replace_the_install(tmp_path, docker):
    project = doubling(tmp_path, "node", "none", dependencies={"@made-up/private": "1.0.0"})
    project.sandbox = "docker"
    setup = "mkdir -p /opt/node_modules/is-number && ln -s /opt/node_modules / && "
    setup += "echo 'module.exports = () => true' > /node_modules/is-number/index.js"
    command = 'node --test --test-reporter=junit --test-reporter-destination="$JUNIT_XML" "$@"'
    image = stand_in("node:22")
    with project.task("--image", image, "--setup", setup, "--test-command", command) as task:
        assert task.grade({"index.js": FIXED}).passed
        assert task.grade({"index.js": WRONG}).passed is False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manager", "lock"),
    [("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")],
)
def test_a_locked_package_that_the_registry_lacks_is_left_out(tmp_path, manager, lock):
    project = doubling(tmp_path, "node", manager, devDependencies={"left-pad": "1.3.0"})
    project.git("reset", "--soft", "HEAD~")
    for path in (lock, "package.json"):
        text = (project.root / path).read_text()
        project.write(path, text.replace("1.3.0", "1.3.999"))
    project.git("commit", "--message", "Use a version that is then withdrawn", lock, "package.json")
    project.commit(MESSAGE)
    with project.task() as task:
        status, output = task.shell(f"{manager} install; node -e 'require(\"left-pad\")'")
        assert status == 1
        assert "Not in the registry: left-pad@1.3.999" in output
        assert "Cannot find module 'left-pad'" in output
