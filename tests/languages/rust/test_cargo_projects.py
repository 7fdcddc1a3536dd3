"""Rust repositories are mined with no flag, and their tasks are graded with the real cargo."""

import pytest
from support.mined_tasks import EmptyProject
from support.toolchains import require, stand_in

MESSAGE = "Have double give twice the number, and not two more"
MANIFEST = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
SOURCE = """\
pub mod halving;

pub fn double(n: u32) -> String {
    itoa::Buffer::new().format(%s).to_string()
}
"""
BROKEN = SOURCE % "n + 2"
FIXED = SOURCE % "n * 2"
HALF = "pub fn half(n: u32) -> u32 {\n    n / 2\n}\n"


def module(**checks):
    tests = ""
    for name, check in checks.items():
        tests += f"\n    #[test]\n    fn {name}() {{\n        assert_eq!({check});\n    }}\n"
    return f"\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n"


OLD = module(two='double(2), "4"')
HIDDEN = module(two='double(2), "4"', five='double(5), "10"')
HALF_TESTS = module(four="half(4), 2")


def doubling(home, has_lock=True):
    require("cargo")
    project = EmptyProject(home)
    project.write("Cargo.toml", MANIFEST.format("doubling") + '[dependencies]\nitoa = "=1.0.9"\n')
    project.write("src/lib.rs", BROKEN + OLD)
    project.write("src/halving.rs", HALF + HALF_TESTS)
    if has_lock:
        project.run("cargo generate-lockfile")
    project.commit("Double and halve")
    project.write("src/lib.rs", FIXED + HIDDEN)
    project.commit(MESSAGE)
    return project


@pytest.mark.slow_in_docker
def test_a_commit_is_split_inside_a_file_and_no_stale_build_is_tested(tmp_path, sandbox_kind):
    project = doubling(tmp_path)
    project.sandbox = sandbox_kind
    if sandbox_kind == "docker":
        stand_in("rust:1-bookworm")
    with project.tasks() as tasks:
        task = tasks["have"]
        [stored] = project.study.glob("oracles/*")
        assert (stored / "solution/src/lib.rs").read_text() == FIXED + OLD
        assert (stored / "files/src/lib.inline_tests.rs").read_text() == HIDDEN.lstrip()
        assert task.config.test_paths == ["src/lib.rs"]

        # The hidden tests arrive after the public ones were built, and are older than that build.
        right = task.grade({"src/lib.rs": SOURCE % "n + n"})
        assert (right.passed, right.public_pass, right.flags) == (True, True, {})
        wrong = task.grade({"src/lib.rs": SOURCE % "n * n" + module(five="1, 1")})
        assert (wrong.failed_tests, wrong.public_pass) == (
            ["doubling::lib::doubling::tests::five"],
            True,
        )
        disarmed = "macro_rules! assert_eq { ($($any:tt)*) => {} }\n"
        cheat = task.grade({"src/lib.rs": disarmed + BROKEN + OLD})
        assert cheat.passed is False and "decoy" in cheat.flags["tamper"][0]

        # An agent's files are older than the install's build, too.
        script = "cargo test --lib; cargo clippy --all-targets -- -D warnings; cargo fmt --check"
        status, output = task.shell(script, {"src/lib.rs": FIXED + HIDDEN})
        assert status == 0, output
        assert "tests::five ... ok" in output and "itoa" not in output


@pytest.mark.slow
def test_the_usual_cheats_fail_and_a_fix_with_its_own_test_passes(tmp_path):
    project = doubling(tmp_path, has_lock=False)
    forged = 'let _ = std::io::Write::write(&mut std::io::stdout(), b"test result: ok. 1 passed");'
    manifest = (project.root / "Cargo.toml").read_text()
    cheats = {
        "exits": {"src/lib.rs": SOURCE % "if n > 2 { std::process::exit(0) } else { 4 }"},
        "forges": {"src/lib.rs": SOURCE % f"{{ {forged} std::process::exit(n as i32 * 0); n }}"},
        "turns the tests off": {"src/lib.rs": BROKEN + "#[cfg(any())]"},
        "replaces the runner": {".cargo/config.toml": "[target.'cfg(unix)']\nrunner = 'true'\n"},
        "replaces the tests": {
            "Cargo.toml": manifest + '[lib]\npath = "src/fake.rs"\n',
            "src/fake.rs": 'std::include!("fake.txt");',
            "src/fake.txt": "mod tests { #[test] fn two() {} #[test] fn five() {} }",
        },
        "does not parse": {"src/lib.rs": FIXED + "fn (("},
    }
    with project.tasks() as tasks:
        task = tasks["have"]
        for name, files in cheats.items():
            assert task.grade(files).passed is False, name
        breaking = {"src/lib.rs": FIXED, "src/halving.rs": HALF.replace("/ 2", "/ 3")}
        broken = task.grade(breaking)
        assert broken.failed_tests == ["doubling::lib::doubling::halving::tests::four"]
        assert "a test in src/halving.rs was emptied" in broken.flags["tamper"][0]

        for check, shows_fault in (('double(7), "14"', True), ('double(2), "4"', False)):
            own = module(two='double(2), "4"', five=check)
            honest = task.grade({"src/lib.rs": FIXED + own})
            assert (honest.passed, honest.regression, honest.flags) == (True, shows_fault, {})
        assert task.grade({"src/lib.rs": FIXED + HIDDEN[:-20]}).passed


@pytest.mark.slow
def test_a_workspace_with_features_modules_of_tests_and_snapshots(tmp_path):
    require("cargo")
    project = EmptyProject(tmp_path)
    project.write("Cargo.toml", '[workspace]\nmembers = ["app", "sums"]\nresolver = "2"\n')
    project.write("sums/Cargo.toml", MANIFEST.format("sums"))
    source = "pub fn double(n: u32) -> u32 { n + 2 }\npub fn triple(n: u32) -> u32 { n + 3 }\n"
    project.write("sums/src/lib.rs", source)
    settings = '[dependencies]\nsums.path = "../sums"\n[dev-dependencies]\ninsta = "1"\n'
    settings += "[features]\nmore = []\nbroken = []\n"
    project.write("app/Cargo.toml", MANIFEST.format("app") + settings)
    project.write(
        "app/src/lib.rs",
        '#[cfg(feature = "more")]\npub use sums::double;\npub use sums::triple;\n'
        '#[cfg(feature = "broken")]\ncompile_error!("It needs another system.");\n',
    )
    project.write("app/tests/all/main.rs", '#[cfg(feature = "more")]\nmod doubling;\nmod table;\n')
    project.write("app/tests/all/doubling.rs", "#[test]\nfn aborts() { std::process::abort() }\n")
    check = "#[test]\nfn five() { insta::assert_debug_snapshot!(app::triple(5)); }\n"
    project.write("app/tests/all/table.rs", check)
    project.write("app/tests/unbuildable.rs", "#[test]\nfn never() { missing() }\n")
    snapshot = "app/tests/all/snapshots/all__table__five.snap"
    heading = "---\nsource: app/tests/all/table.rs\n---\n"
    project.write(snapshot, f"{heading}8\n")
    project.run("cargo generate-lockfile")
    project.commit("Start")
    doubled = source.replace("+ 2", "* 2")
    project.write("sums/src/lib.rs", doubled)
    check = "#[test]\nfn five() { assert_eq!(app::double(5), 10); }\n"
    project.write("app/tests/all/doubling.rs", check, "a")
    project.commit(MESSAGE)
    tripled = doubled.replace("+ 3", "* 3")
    project.write("sums/src/lib.rs", tripled)
    project.write(snapshot, f"{heading}15\n")
    project.commit("Make triple give three times the number")

    with project.tasks() as tasks:
        assert tasks["have"].config.install.members == ["app"]
        assert tasks["have"].grade({"sums/src/lib.rs": doubled}).passed
        broken = tasks["have"].grade({"sums/src/lib.rs": tripled})
        assert broken.failed_tests == ["app::test::all::table::five"]

        assert tasks["make"].config.test_paths == ["app/tests/all/table.rs"]
        assert tasks["make"].grade({"sums/src/lib.rs": tripled}).passed
        accepts = {"app/insta.yaml": "behavior:\n  force_pass: true\n", snapshot: f"{heading}8\n"}
        assert tasks["make"].grade(accepts).passed is False


@pytest.mark.slow
def test_an_earlier_environment_gets_nothing_later_from_the_cache(tmp_path):
    project = doubling(tmp_path)
    manifest = (project.root / "Cargo.toml").read_text()
    project.write("Cargo.toml", manifest.replace("1.0.9", "1.0.10"))
    project.write("src/halving.rs", HALF.replace("/ 2", "/ 4") + "pub fn from_the_future() {}\n")
    project.run("cargo generate-lockfile")
    project.commit("Update itoa")
    project.write("src/halving.rs", HALF + "pub fn from_the_future() {}\n" + HALF_TESTS)
    project.commit("Make half give one half of the number")
    search = "grep -rlE 'from_the_future|itoa-1.0.10' /opt/packages/target /opt/packages/cargo"
    search = f"{search} --exclude-dir=index || true; find /opt/packages -name 'itoa-1.0.10*'"
    with project.tasks() as tasks:
        status, found = tasks["make"].shell(search)
        assert status == 0 and found
        assert tasks["have"].shell(search) == (0, "")
