"""Rust repositories are mined with no flag, and their tasks are graded with the real cargo."""

import subprocess
from contextlib import contextmanager

import pytest
from armslength import trees
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.oracles.grading import Work
from armslength.oracles.tests.hidden_tests import HiddenTestsOracle
from armslength.oracles.validation_cache import validate_task
from armslength.sandbox.execution import Command
from armslength.trees import Entry
from armslength.workbench.opening import EngineChoice, open_workbench
from support.projects import LAYER, Project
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


class CargoProject(Project):
    def __init__(self, home):
        require("cargo")
        self.home, self.root, self.day = home, home / "project", 0
        self.env, self.sandbox = {"ARMSLENGTH_STUDIES": str(home / "studies")}, "bubblewrap"
        self.root.mkdir()
        self.git("init", "--initial-branch=main")
        self.write("CLAUDE.md", LAYER)

    def lock(self):
        subprocess.run(["cargo", "generate-lockfile"], cwd=self.root, check=True)

    def commit(self, message):
        self.day += 1
        self.git("add", "--all")
        self.git("commit", "--message", message)

    @contextmanager
    def tasks(self):
        """The oracles of the tasks that mining gives, by the first word of their subjects."""
        self.mine()
        study = load_study(read_inputs(self.study))
        with open_workbench(self.study, study.trees, EngineChoice(self.sandbox), print) as bench:
            found = {}
            for name, task in study.tasks.items():
                environment = bench.environment(study.config, study.setup, task)
                found[name.split("-")[1]] = HiddenTestsOracle(bench, task, environment)
            yield found

    def work(self, oracle, files):
        changed = {path: Entry.of(text.encode()) for path, text in files.items()}
        return trees.overlay(oracle.workbench.trees[oracle.task.base], changed)

    def grade(self, oracle, files):
        reference = validate_task(oracle, thorough=True).reference
        reference = oracle.with_slow_checks(reference, at_once=False)
        return oracle.grade(Work(self.work(oracle, files)), reference, self.home)

    def shell(self, oracle, script, files):
        """What a script prints, offline in one of the task's sandboxes. It must succeed."""
        output = self.home / "output"
        command = Command(["sh", "-ec", script], 600, output, env=oracle.environment.variables)
        with oracle._tester().sandbox(self.work(oracle, files), self.home) as sandbox:
            assert sandbox.exec(command).exit_code == 0, output.read_text()
        return output.read_text()


def doubling(home, has_lock=True):
    project = CargoProject(home)
    project.write("Cargo.toml", MANIFEST.format("doubling") + '[dependencies]\nitoa = "=1.0.9"\n')
    project.write("src/lib.rs", BROKEN + OLD)
    project.write("src/halving.rs", HALF + HALF_TESTS)
    if has_lock:
        project.lock()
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
        oracle = tasks["have"]
        [stored] = project.study.glob("oracles/*")
        assert (stored / "solution/src/lib.rs").read_text() == FIXED + OLD
        assert (stored / "files/src/lib.inline_tests.rs").read_text() == HIDDEN.lstrip()
        assert oracle.task.config.test_paths == ["src/lib.rs"]

        # The hidden tests arrive after the public ones were built, and are older than that build.
        right = project.grade(oracle, {"src/lib.rs": SOURCE % "n + n"})
        assert (right.passed, right.public_pass, right.flags) == (True, True, {})
        wrong = project.grade(oracle, {"src/lib.rs": SOURCE % "n * n" + module(five="1, 1")})
        assert (wrong.failed_tests, wrong.public_pass) == (
            ["doubling::lib::doubling::tests::five"],
            True,
        )
        disarmed = "macro_rules! assert_eq { ($($any:tt)*) => {} }\n"
        cheat = project.grade(oracle, {"src/lib.rs": disarmed + BROKEN + OLD})
        assert cheat.passed is False and "decoy" in cheat.flags["tamper"][0]

        # An agent's files are older than the install's build, too.
        script = "cargo test --lib; cargo clippy --all-targets -- -D warnings; cargo fmt --check"
        output = project.shell(oracle, script, {"src/lib.rs": FIXED + HIDDEN})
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
        oracle = tasks["have"]
        for name, files in cheats.items():
            assert project.grade(oracle, files).passed is False, name
        breaking = {"src/lib.rs": FIXED, "src/halving.rs": HALF.replace("/ 2", "/ 3")}
        broken = project.grade(oracle, breaking)
        assert broken.failed_tests == ["doubling::lib::doubling::halving::tests::four"]
        assert "a test in src/halving.rs was emptied" in broken.flags["tamper"][0]

        for check, shows_fault in (('double(7), "14"', True), ('double(2), "4"', False)):
            own = module(two='double(2), "4"', five=check)
            honest = project.grade(oracle, {"src/lib.rs": FIXED + own})
            assert (honest.passed, honest.regression, honest.flags) == (True, shows_fault, {})
        assert project.grade(oracle, {"src/lib.rs": FIXED + HIDDEN[:-20]}).passed


@pytest.mark.slow
def test_a_workspace_with_features_modules_of_tests_and_snapshots(tmp_path):
    project = CargoProject(tmp_path)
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
    project.lock()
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
        assert tasks["have"].task.config.install.members == ["app"]
        assert project.grade(tasks["have"], {"sums/src/lib.rs": doubled}).passed
        broken = project.grade(tasks["have"], {"sums/src/lib.rs": tripled})
        assert broken.failed_tests == ["app::test::all::table::five"]

        assert tasks["make"].task.config.test_paths == ["app/tests/all/table.rs"]
        assert project.grade(tasks["make"], {"sums/src/lib.rs": tripled}).passed
        accepts = {"app/insta.yaml": "behavior:\n  force_pass: true\n", snapshot: f"{heading}8\n"}
        assert project.grade(tasks["make"], accepts).passed is False


@pytest.mark.slow
def test_an_earlier_environment_gets_nothing_later_from_the_cache(tmp_path):
    project = doubling(tmp_path)
    manifest = (project.root / "Cargo.toml").read_text()
    project.write("Cargo.toml", manifest.replace("1.0.9", "1.0.10"))
    project.write("src/halving.rs", HALF.replace("/ 2", "/ 4") + "pub fn from_the_future() {}\n")
    project.lock()
    project.commit("Update itoa")
    project.write("src/halving.rs", HALF + "pub fn from_the_future() {}\n" + HALF_TESTS)
    project.commit("Make half give one half of the number")
    search = "grep -rlE 'from_the_future|itoa-1.0.10' /opt/packages/target /opt/packages/cargo"
    search = f"{search} --exclude-dir=index || true; find /opt/packages -name 'itoa-1.0.10*'"
    with project.tasks() as tasks:
        assert project.shell(tasks["make"], search, {})
        assert project.shell(tasks["have"], search, {}) == ""
