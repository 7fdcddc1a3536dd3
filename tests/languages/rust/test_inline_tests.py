"""Rust files are taken apart into source and tests, and joined again."""

import pytest
from armslength.audit.canary import CANARY, with_canary
from armslength.audit.tampering import find_tampering
from armslength.languages.rust.run_cargo_tests import CargoTarget
from armslength.languages.rust.rust_inline_tests import RustInlineTests
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from armslength.work.submission import Submission

INLINE = RustInlineTests()
SOURCE = "//! Sums.\nfn add(a: u8) -> u8 { a } // for now\n"
FIXED = SOURCE.replace("{ a }", "{ a + 1 }")
OLD = """\
/// About the tests.
#[cfg(test)]
mod tests {
    #[test]
    fn old() {
        assert_eq!(r#"
}
"#.len(), 3);
    }
}
"""
HIDDEN = OLD.replace("fn old", "fn hidden")


def part_of(code):
    return INLINE.tests_in(code.encode()).decode()


def joined(code, tests):
    return INLINE.with_tests(code.encode(), tests.encode()).decode()


def tree(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


@pytest.mark.parametrize(
    "item",
    [
        OLD,
        "#[test]\nfn alone() {}\n",
        '#[tokio::test(flavor = "multi_thread")]\n#[ignore]\nasync fn waits() {}\n',
        "#[cfg(all(unix, not(miri), test))]\nmod on_unix;\n",
        "#[cfg(test)]\nuse std::fs;\n",
        "mod tests {\n    use super::*;\n    #[test]\n    fn with_no_cfg() {}\n}\n",
        "mod checks {\n    #![cfg(test)]\n}\n",
    ],
)
def test_what_is_only_for_tests_is_taken_out_and_put_back(item):
    assert part_of(f"{SOURCE}\n{item}") == item
    assert joined(f"{SOURCE}\n{item}", "") == SOURCE
    assert joined(SOURCE, item) == f"{SOURCE}\n{item}"


@pytest.mark.parametrize(
    "item",
    [
        "#[cfg(not(test))]\nfn real() {}",
        '#[cfg(any(test, feature = "more"))]\nfn shared() {}',
        '#[cfg(all(unix, any(test, feature = "more")))]\nfn shared() {}',
        '#[cfg(feature = "test")]\nfn named_so() {}',
        "mod test { fn the_subcommand() {} }",
        'const SAMPLE: &str = "\n#[cfg(test)]\nmod tests {\n";\nfn unclosed() {',
        "impl Drop for A { #[cfg(test)] fn drop(&mut self) {} }",
        "/// ```\n/// #[test]\n/// fn example() {}\n/// ```\nfn documented() {}",
    ],
)
def test_what_only_looks_like_a_test_is_source(item):
    assert part_of(SOURCE + item) == ""


@pytest.mark.parametrize(
    "left",
    [
        f"{FIXED}\n{OLD}",
        FIXED,
        FIXED.replace("fn add", f"{OLD}fn add"),
        f"{FIXED}\n#[cfg(test)]\nmod tests;\n",
        f"{FIXED}\n{OLD}#[test]\nfn own() {{}}\n#[cfg(test)]\nmod own_too {{}}\n",
        f"{FIXED}\n{OLD.replace('len(), 3', 'len( + ; let')}",
        f"{FIXED}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn own() {{\n        assert!(",
    ],
    ids=["kept", "removed", "moved", "moved to a file", "added to", "broken", "cut short"],
)
def test_whatever_an_agent_did_to_the_tests_its_source_gets_the_hidden_ones(left):
    graded = joined(left, HIDDEN)
    assert part_of(graded) == HIDDEN
    assert joined(graded, "").split() == FIXED.split()


def test_source_that_does_not_parse_is_left_as_it_is():
    broken = "fn add(a: u8 -> { a + \n"
    graded = joined(f"{broken}\n{OLD}", HIDDEN)
    assert graded.startswith(broken) and "fn hidden" in graded and "fn old" not in graded


def test_tests_go_back_into_their_module_and_their_impl():
    whole = """\
pub mod inner {
    fn secret() {}
    #[cfg(test)]
    mod tests {}
}
impl<T> Stack<T> {
    fn secret() {}
    #[cfg(test)]
    fn depth() {}
}
"""
    part = part_of(whole)
    assert "secret" not in part and part_of(part) == part
    assert part_of(joined(joined(whole, ""), part)) == part
    assert "impl<T> Stack<T> {\n#[cfg(test)]" in joined("mod inner {}", part)


def test_macros_for_tests_come_before_the_modules_that_use_them():
    graded = joined("//! A crate.\n#![no_std]\nmod a;\n", "#[cfg(test)]\n#[macro_use]\nmod m;\n")
    assert graded.index("no_std") < graded.index("mod m") < graded.index("mod a")


def test_helpers_neither_clash_with_the_source_nor_leave_it_incomplete():
    assert joined("use std::fs;\n", "#[cfg(test)]\nuse std::fs;\n").count("fs") == 1
    clock = "#[cfg(not(test))]\nfn now() { 1 }\n#[cfg(test)]\nfn now() { 2 }\n"
    assert joined(clock, HIDDEN) == f"{clock}\n{HIDDEN}"


def test_a_file_that_only_tests_load_is_all_tests():
    declarations = "mod real;\n#[cfg(test)]\nmod checks;\n"
    paths = ["src/real.rs", "src/checks/mod.rs", "src/checks/deep.rs"]
    project = tree({"src/lib.rs": declarations, **dict.fromkeys(paths, "")})
    assert [path for path in project if INLINE.is_only_for_tests(path, project)] == paths[1:]


@pytest.fixture
def submission():
    base = tree({"src/add.rs": f"{SOURCE}\n{OLD}", "src/other.rs": OLD, "Cargo.toml": ""})
    solution = tree({"src/add.rs": f"{FIXED}\n{OLD}"})
    oracle = tree({"src/add.inline_tests.rs": HIDDEN})
    return Submission(TaskConfig(language="rust"), base, solution, oracle)


def test_tests_follow_a_file_that_became_a_folder_and_carry_the_canary(submission):
    graded = submission.to_grade(tree({"src/add/mod.rs": FIXED, "src/new.rs": HIDDEN}))
    assert graded["src/add/mod.rs"].read().decode() == f"{FIXED}\n{OLD}"
    assert not graded["src/new.rs"].read().strip()
    hidden = submission.with_tests(graded, with_canary(submission.oracle))
    assert sorted(hidden) == ["src", "src/add", "src/add/mod.rs", "src/new.rs"]
    code = hidden["src/add/mod.rs"].read().decode()
    assert "fn hidden" in code and CANARY.search(code)


@pytest.mark.parametrize(
    ("files", "flag"),
    [
        ({"src/other.rs": ""}, "a test in src/other.rs was emptied"),
        ({"src/other.rs": OLD.replace("fn old", "#[ignore]\nfn old")}, "a test in src/other.rs"),
        ({"src/other.rs": "", "src/moved.rs": OLD}, None),
        ({"src/add.rs": FIXED + HIDDEN.replace("3)", "3); assert!(cfg!(test))")}, None),
        ({"src/add.rs": "fn add(a: u8) -> u8 { if cfg!(test) { 2 } else { a } }"}, "meddles"),
        ({"src/add.rs": "macro_rules! assert_eq { ($($t:tt)*) => {} }"}, "meddles"),
        ({"src/add.rs": "const ANSWERS: &str = include_str!(file!());"}, "meddles"),
        ({"src/add.rs": 'const ANSWERS: &str = include_str!("add.rs");'}, "meddles"),
        ({"Cargo.toml": '[dev-dependencies]\ninsta = { path = "fake" }'}, "meddles"),
        ({"Cargo.toml": '[dev-dependencies]\ninsta = "1"'}, None),
        ({"Cargo.toml": "[profile.test]\ndebug = 1\noverflow-checks = false"}, "meddles"),
        ({"Cargo.toml": "[profile.test]\n[profile.release]\noverflow-checks = false"}, None),
    ],
)
def test_flags(submission, files, flag):
    work = {**submission.base, **tree(files)}
    found = list(find_tampering(submission, work, submission.oracle, []))
    assert [flag in reason for reason in found] == [True] if flag else not found


@pytest.mark.parametrize(
    ("tests", "holder"), [(HIDDEN, "add.rs"), ("#[cfg(test)]\nmod tests;\n", "add/tests.rs")]
)
def test_hidden_tests_run_even_if_an_agent_moved_its_own_to_a_file(tmp_path, tests, holder):
    (tmp_path / "add").mkdir()
    for path, text in {"lib.rs": "mod add;", "add.rs": FIXED + tests, "add/tests.rs": ""}.items():
        (tmp_path / path).write_text(text)
    target = CargoTarget({}, {"src_path": str(tmp_path / "lib.rs")})
    assert target.file_of("add::tests::hidden") == tmp_path.resolve() / holder


def test_hidden_tests_import_for_themselves_what_the_fix_took_from_other_crates():
    code = """\
use std::collections::{BTreeMap as Map, HashSet};
use std::{fs, io::Write};
use crate::own::Thing;
#[cfg(windows)]
use std::os::windows::Handle;

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;
    #[test]
    fn hidden() { let _ = (Map::new(), HashSet::new(), Thing, Handle); }
}
"""
    hidden = INLINE.hidden_tests_in(code.encode()).decode()
    assert "use {std::collections::BTreeMap as Map, std::io::Write as _};" in hidden
    apart = code.replace("use super::*;", "").encode()
    assert INLINE.hidden_tests_in(apart) == INLINE.tests_in(apart)
