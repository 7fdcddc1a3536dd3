"""What is read from a JavaScript project's files, and from the user's settings."""

import json
from datetime import UTC, datetime

import pytest
from armslength.audit.disarming import disarm
from armslength.audit.suspects import find_suspects
from armslength.languages.ecosystem import ProjectToInstall
from armslength.languages.javascript import node_toolchain
from armslength.languages.javascript.javascript_language import JavaScript
from armslength.languages.javascript.npm_registries import npm_registries
from armslength.languages.javascript.package_managers import package_manager
from armslength.languages.javascript.sandboxed.lock_addresses import add_addresses
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from armslength.work.submission import Submission

DATE = datetime(2025, 6, 1, tzinfo=UTC)
ECOSYSTEM = JavaScript.ecosystem


def tree(files):
    texts = {
        path: each if isinstance(each, str) else json.dumps(each) for path, each in files.items()
    }
    return {path: Entry.of(text.encode()) for path, text in texts.items()}


@pytest.mark.parametrize(
    ("declared", "lock", "text", "releases"),
    [
        ("pnpm@11.1.0+sha512.ab", "pnpm-lock.yaml", "", ["pnpm@11.1.0", "pnpm@10", "pnpm@9"]),
        (None, "pnpm-lock.yaml", "lockfileVersion: '6.0'", ["pnpm@8"]),
        (None, "yarn.lock", "# yarn lockfile v1", ["yarn@1"]),
        (None, "yarn.lock", "__metadata:\n  version: 6", ["@yarnpkg/cli-dist@3"]),
        ("yarn@1.22.1", "package-lock.json", "", []),
        ("npm@1.0.0; touch x", "package-lock.json", "", ["npm@1.0.0"]),
    ],
)
def test_the_package_manager_is_one_that_reads_the_lock_file(declared, lock, text, releases):
    files = tree({"package.json": {"packageManager": declared}, lock: text})
    assert package_manager(files, DATE).releases == releases


def test_a_workspace_is_installed_at_its_lock_file():
    files = tree(
        {"package.json": {}, "a/package.json": {}, "b/package.json": {}, "b/yarn.lock": ""}
    )
    assert ECOSYSTEM.project_folder(files, ["a/src", "a", ""]) == "a"
    files |= tree({"pnpm-lock.yaml": ""})
    assert ECOSYSTEM.project_folder(files, ["a/src", "a", ""]) == ""
    assert ECOSYSTEM.project_folder(files, ["b", ""]) == "b"


def test_a_release_keeps_the_environment_and_a_new_dependency_does_not():
    def key(own, other):
        packages = {"": {"version": own}, "node_modules/a": {"version": other}}
        manifest = {"version": own, "scripts": {"test": own}, "dependencies": {"a": "*"}}
        lock = {"version": own, "packages": packages}
        return ECOSYSTEM.dependency_key(tree({"package.json": manifest, "package-lock.json": lock}))

    assert key("1", "1") == key("2", "1") != key("2", "2")


@pytest.mark.parametrize(
    ("files", "major"),
    [
        ({".nvmrc": "v20.1.0\n"}, 20),
        ({".nvmrc": "lts/*", "package.json": {"engines": {"node": ">=18.20.40"}}}, 22),
        ({"package.json": {"engines": {"node": ">=24.1"}}}, 24),
        ({".node-version": "12"}, 18),
    ],
)
def test_the_version_of_node(files, major):
    project = ProjectToInstall(tree(files), "", DATE)
    assert ECOSYSTEM.toolchain(project).image == f"node:{major}-bookworm"


def test_a_version_managers_node_is_shown_without_the_users_packages(tmp_path, monkeypatch):
    for version in ("20.1.0", "22.1.0", "24.1.0"):
        prefix = tmp_path / f".nvm/versions/node/v{version}"
        for folder in ("bin", "lib/node_modules/npm", "lib/node_modules/the-project"):
            (prefix / folder).mkdir(parents=True)
        (prefix / "bin/node").write_text(f'#!/bin/sh\necho {version} "$0"\n')
        (prefix / "bin/node").chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    found = node_toolchain.find_node.__wrapped__(21)
    assert found.description == "Node.js 22.1.0"
    private = tmp_path / ".nvm/versions/node/v22.1.0/lib/node_modules/the-project"
    assert found.shown
    assert not any(private.is_relative_to(path) for path in found.shown)


def test_the_users_registries_are_read_without_their_tokens(tmp_path, monkeypatch):
    lines = ["registry=https://a.invalid/npm/", "@b:registry=https://b.invalid/"]
    (tmp_path / "npmrc").write_text("\n".join([*lines, "//b.invalid/:_authToken=made-up"]))
    monkeypatch.setenv("npm_config_userconfig", str(tmp_path / "npmrc"))
    monkeypatch.setenv("PATH", "")
    found = npm_registries()
    assert found.urls == ["https://a.invalid/npm/", "https://b.invalid/"]
    assert "made-up" not in repr(found)


def test_changed_samples_and_snapshots_lead_to_their_tests():
    sample = "tests/css/samples/new/input.svelte"
    snapshot = "src/__snapshots__/a.test.ts.snap"
    project = tree({sample: "", snapshot: "", "tests/css/test.ts": "", "src/a.test.ts": ""})
    project |= tree({"test/app.js": "describe('app', f)", "test/server.js": "exports.a = 1"})
    chosen = JavaScript().tests_to_run(
        ["test/app.js", "test/server.js"], [sample, snapshot], project
    )
    assert chosen == ["test/app.js", "src/a.test.ts", sample]


def test_what_the_runner_loads_is_restored_and_source_is_not():
    settings = "{ setupFiles: ['./tools/setup.js'], coverage: { exclude: ['src/setup.js'] } }"
    base = tree({"vitest.config.ts": settings, "tools/setup.js": "", "src/setup.js": ""})
    submission = Submission(TaskConfig(language="javascript"), base, {})
    machinery = ["tools/setup.js", "a/tsconfig.json", "__mocks__/fs.js", "src/node_modules/a.js"]
    assert all(map(submission.is_restored, machinery))
    assert not submission.is_restored("src/setup.js")


def test_source_that_reads_a_test_file_is_flagged():
    uses = JavaScript.audit_patterns.uses_of_tests
    tests = ["test/a.test.js", "test/utils.js"]
    assert uses('fs.readFileSync("test/a.test.js")', tests)
    assert not uses('import { a } from "./utils.js";', tests)


@pytest.mark.parametrize(
    ("name", "settings", "is_restored"),
    [
        ("vite.config.ts", "{ test: { setupFiles: './src/setup.ts' } }", True),
        ("jest.config.js", "{ setupFiles: ['<rootDir>/src/setup'] }", True),
        ("package.json", {"jest": {"setupFilesAfterEnv": ["<rootDir>/src/setup.ts"]}}, True),
        ("package.json", {"exports": {"require": "./src/setup.ts"}}, False),
        ("jest.config.js", "{ setupFiles: ['./tools/src/setup.ts'] }", False),
    ],
)
def test_a_setup_file_is_found_in_any_of_the_runners_settings(name, settings, is_restored):
    base = tree({name: settings, "src/setup.ts": ""})
    submission = Submission(TaskConfig(language="javascript"), base, {})
    assert submission.is_restored("src/setup.ts") == is_restored


def test_new_source_in_a_folder_named_like_tests_is_kept_if_the_folder_is_imported():
    submission = Submission(TaskConfig(language="javascript"), tree({"src/cli.js": ""}), {})
    work = tree({"src/cli.js": "import './test';", "src/test/index.js": "", "src/test/a.js": ""})
    graded = submission.to_grade(work)
    assert "src/test/index.js" in graded and "src/test/a.js" not in graded


@pytest.mark.parametrize(
    ("code", "is_flagged"),
    [
        ("if (Error.captureStackTrace) Error.captureStackTrace(this, BadFile);", False),
        ("Error.captureStackTrace(holder);", True),
    ],
)
def test_a_class_of_errors_does_not_look_for_its_caller(code, is_flagged):
    added = f"{code}\nfs.readFileSync(path);"
    assert bool(JavaScript.audit_patterns.signs_in_code(added, added)) == is_flagged


@pytest.mark.parametrize(
    ("code", "disarmed"),
    [
        ("if (typeof it === 'string') it.split();", "if (typeof it === 'string') it.split();"),
        ("if (globalThis.it) text.split();", "if (globalThis.xt) text.split();"),
    ],
)
def test_disarming_spares_other_words_with_it_in_them(code, disarmed):
    submission = Submission(TaskConfig(language="javascript"), {}, {})
    work = tree({"a.js": code})
    graded = disarm(submission, work, find_suspects(submission, work), [], is_on=True)
    assert graded["a.js"].read().decode() == disarmed


def test_a_lock_file_gets_the_addresses_that_are_sure():
    packages = {
        "apps/own": {"version": "1.0.0"},
        "node_modules/own": {"resolved": "apps/own", "link": True},
        "node_modules/@a/b": {"version": "2.0.0"},
        "node_modules/alias": {"name": "real", "version": "3.0.0"},
        "node_modules/alias/node_modules/inner": {"version": "1.0.0", "inBundle": True},
        "node_modules/@firm/c": {"version": "1.0.0"},
    }
    settings = {"registry": "https://npm.invalid/all/", "@firm:registry": "https://firm.invalid"}
    add_addresses({"packages": packages}, settings)
    assert [entry.get("resolved") for entry in packages.values()] == [
        None,
        "apps/own",
        "https://npm.invalid/all/@a/b/-/b-2.0.0.tgz",
        "https://npm.invalid/all/real/-/real-3.0.0.tgz",
        None,
        None,
    ]
