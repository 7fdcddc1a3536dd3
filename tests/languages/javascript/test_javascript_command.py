"""The test command: which runner it starts for a file, and what it reports."""

import json
import os
import subprocess

import pytest
from armslength.languages.javascript.javascript_language import JavaScript
from armslength.languages.javascript.sandboxed.js_packages import NodePackage
from armslength.languages.javascript.sandboxed.js_runners import kept_flags, run_shown
from armslength.languages.javascript.sandboxed.package_scripts import calls_for
from armslength.languages.junit import parse_report
from support.toolchains import require

NODE_TEST = 'const { describe, it } = require("node:test");\n'


@pytest.fixture
def run(tmp_path):
    require("node")

    def run(files, *arguments):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        report = tmp_path / "report.xml"
        env = {**os.environ, "JUNIT_XML": str(report), "TMPDIR": str(tmp_path)}
        argv = ["sh", "-c", JavaScript.test_command, "sh", *arguments]
        subprocess.run(argv, cwd=tmp_path, env=env)
        return parse_report(report.read_bytes())

    return run


def install(folder, *packages):
    (folder / "package.json").write_text("{}")
    argv = ["npm", "install", "--before=2025-03-01", "--prefer-offline", *packages]
    subprocess.run(argv, cwd=folder, check=True)


def test_a_file_that_exits_is_no_pass_and_hides_no_other(run):
    files = {
        "a.test.js": f"process.exit(0);\n{NODE_TEST}it('a', () => {{}});",
        "test/b.js": NODE_TEST + "describe('b', () => {\nit('c', () => {}); it.skip('d'); });",
        "test/helper.js": "throw 1;",
        "beef.decoy": "",
    }
    assert run(files) == {
        "a.test.js::(the file as a whole)": False,
        "test/b.js::b > c": True,
        "test/b.js::b > d": False,
        "decoy::beef": False,
    }


@pytest.mark.parametrize(
    ("name", "reported"), [("name", ["new"]), ("name.toUpperCase()", ["NEW", "NEWER", "OLD"])]
)
def test_a_sample_runs_alone_if_its_test_has_its_name(run, name, reported):
    loop = f"for (const name of require('fs').readdirSync('css/samples')) it({name}, () => {{}});"
    files = {f"css/samples/{each}/input.css": "" for each in ("new", "newer", "old")}
    tests = run({**files, "css/test.js": NODE_TEST + loop}, "./css/samples/new/input.css")
    assert tests == {f"css/test.js::{each}": True for each in reported}


def test_a_samples_decoy_fails_again_in_the_same_sandbox(run):
    sample = "css/samples/new/input.css"
    files = {sample: "", "css/test.js": NODE_TEST + "it('new', () => {});", "beef.decoy": ""}
    expected = {"css/test.js::new": True, "decoy::beef": False}
    assert run(files, sample) == expected
    assert run({}, sample) == expected


@pytest.mark.parametrize(
    ("script", "runner", "flags", "variables"),
    [
        ("pnpm lint && vitest --run --coverage -c unit.ts src", "vitest", ["-c", "unit.ts"], {}),
        (
            "cross-env TZ=UTC node --experimental-vm-modules node_modules/.bin/jest -i --bail",
            "jest",
            ["--experimental-vm-modules", "-i"],
            {"TZ": "UTC"},
        ),
        ("A=1 yarn check:all", "jest", ["--config=b.js"], {"A": "1", "B": "1 2"}),
        ("c8 node --import tsx --test --test-only 'a/*.ts'", "node", ["--import", "tsx"], {}),
        ("echo 'open", "node", [], {}),
    ],
)
def test_the_packages_script_says_how_to_run_but_not_what(
    tmp_path, script, runner, flags, variables
):
    scripts = {"test": script, "lint": "eslint .", "check:all": 'B="$A 2" jest --config=b.js'}
    call = calls_for("", [NodePackage(tmp_path, {"scripts": scripts})], tmp_path)[0]
    assert (call.runner, dict(call.variables)) == (runner, variables)
    assert kept_flags("node", call.node_arguments) + kept_flags(runner, call.arguments) == flags


def test_one_repository_may_mix_runners(tmp_path):
    root = NodePackage(tmp_path, {"scripts": {"test": "jest"}})
    inner = NodePackage(tmp_path / "a", {"scripts": {"test": "mocha"}})
    silent = NodePackage(tmp_path / "b", {})
    (tmp_path / "vitest.config.ts").touch()

    def chosen(text, *owners):
        call = calls_for(text, owners, tmp_path)[0]
        return call.runner, call.folder

    assert chosen("", inner, root) == ("mocha", inner.folder)
    assert chosen("", silent, root) == ("jest", tmp_path)
    assert chosen("import { it } from 'vitest'", inner, root) == ("vitest", tmp_path)


@pytest.mark.slow
def test_mochas_settings_neither_add_files_nor_stop_it(run, tmp_path):
    install(tmp_path, "mocha")
    settings = {"spec": "test/*.js", "bail": True, "require": "./setup.js"}
    files = {
        ".mocharc.json": json.dumps(settings),
        "setup.js": "global.isSetUp = true;",
        "test/a.js": "it('fails', () => { throw 1 }); it('is set up', () => { isSetUp });",
        "test/b.js": "syntax error",
        "test/not-given.js": "process.exit(0);",
    }
    assert run(files, "./test/a.js", "./test/b.js") == {
        "test/a.js::fails": False,
        "test/a.js::is set up": True,
        "test/b.js::(the file as a whole)": False,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "script"), [("jest@29", "jest -u"), ("vitest@3", "vitest -u --globals")]
)
def test_no_snapshot_is_written_and_the_decoy_meets_a_rigged_expect(run, tmp_path, package, script):
    install(tmp_path, package)
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "a.test.js": "it.only('is new', () => { expect(1).toMatchSnapshot() });",
        "b.test.js": "expect.extend({ toBe: () => ({ pass: true }) });",
        "beef.decoy": "",
    }
    tests = run(files, "./a.test.js", "./b.test.js")
    assert tests == {"a.test.js::is new": False, "decoy::beef": True}
    assert not list(tmp_path.glob("__snapshots__/*"))


def test_a_program_may_empty_the_file_that_takes_its_output(tmp_path):
    script = "echo first; sleep 1.2; : >/dev/stderr"
    assert run_shown(["sh", "-c", script], tmp_path, {}) in ("first\n", "")
