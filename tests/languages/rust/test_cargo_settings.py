"""What is read from a Rust project's files and from the user's, before anything is installed."""

import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from armslength.languages.ecosystem import DependenciesUnavailable, ProjectToInstall
from armslength.languages.rust.cargo_ecosystem import Cargo
from armslength.languages.rust.rust_toolchains import InstalledRust, choose
from armslength.trees import Entry

DATE = datetime(2025, 1, 1, tzinfo=UTC)
MANIFEST = """\
[package]
name = "app"
version = "1.0.0"
description = "An app"
[dependencies]
core = { path = "core", version = "1.0.0" }
itoa = "1"
"""
LOCK = """\
[[package]]
name = "app"
version = "1.0.0"
[[package]]
name = "itoa"
version = "1.0.9"
source = "registry+somewhere"
"""
INSTALLED = [
    InstalledRust(Path("stable-x86_64-linux"), "1.90.0"),
    InstalledRust(Path("nightly-x86_64-linux"), "1.95.0-nightly"),
    InstalledRust(Path("1.80.1-x86_64-linux"), "1.80.1"),
]


def tree(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


@pytest.mark.parametrize(
    ("old", "new", "is_shared"),
    [
        ("1.0.0", "2.0.0", True),
        ("An app", "The app", True),
        ("1.0.9", "1.0.10", False),
        ('itoa = "1"', 'itoa = { version = "1", features = ["no-panic"] }', False),
    ],
)
def test_only_a_change_of_dependencies_needs_another_environment(old, new, is_shared):
    files = {"Cargo.toml": MANIFEST, "Cargo.lock": LOCK}
    changed = {path: text.replace(old, new) for path, text in files.items()}
    keys = {Cargo().dependency_key(tree(each)) for each in (files, changed)}
    assert (len(keys) == 1) == is_shared


@pytest.mark.parametrize(
    ("channel", "least", "release"),
    [
        ("", (), "1.90.0"),
        ("1.80", (), "1.80.1"),
        ("1.8", (), "1.90.0"),
        ("1.92.0", (1, 85), "1.90.0"),
        ("1.92.0", (1, 92), "1.95.0-nightly"),
        ("nightly-2024-01-01", (), "1.95.0-nightly"),
    ],
)
def test_the_pinned_toolchain_or_the_nearest_that_will_do(channel, least, release):
    assert choose(INSTALLED, channel, least).release == release


def test_a_toolchain_that_is_too_old_is_named_as_the_cause():
    with pytest.raises(DependenciesUnavailable, match=r"Rust 1\.99 .*toolchain install 1\.99"):
        choose(INSTALLED, "", (1, 99))


def test_an_install_gets_the_users_mirror_and_none_of_their_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(
        'source.crates-io.replace-with = "ours"\n'
        'registries.ours = { index = "https://me:secret@mirror.invalid/git", token = "secret" }\n'
    )
    plan = Cargo().plan(ProjectToInstall({}, "", DATE), "x86_64")
    settings = plan.files["cargo/config.toml"].read().decode()
    assert "secret" not in settings
    assert tomllib.loads(settings)["source"]["mirror"]["registry"] == "https://mirror.invalid/git"
    assert [url for url in Cargo().registries().urls if "crates" in url] == []


def test_the_users_build_of_a_tool_is_given_unless_it_is_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "just").write_bytes(b"\x7fELF")
    (tmp_path / "just").chmod(0o755)
    for name, is_given in (("app", True), ("just", False)):
        files = tree({"Cargo.toml": MANIFEST.replace("app", name)})
        plan = Cargo().plan(ProjectToInstall(files, "", DATE, tools=["just"]), "x86_64")
        assert ("bin/just" in plan.files) == ("just" in plan.script) == is_given


@pytest.mark.parametrize(
    ("output", "remedy"),
    [
        ("  time@0.9.0 requires rustc 1.99.0\n", "Cargo asks for 1.99.0"),
        ("error[E0554]: `#![feature]` may not be used on the stable release channel", "nightly"),
        ("no token found for `ours`, please run `cargo login`", "It uses ours"),
        (
            "Updating git repository `https://git.invalid/a/b`\nCaused by:\n failed to clone into",
            "--install-host git.invalid",
        ),
        ("The system library `alsa` required by crate `alsa-sys` was not found.", "That is alsa"),
    ],
)
def test_usual_failures_have_a_remedy(output, remedy):
    assert remedy in Cargo().explain_failure(output).detail
