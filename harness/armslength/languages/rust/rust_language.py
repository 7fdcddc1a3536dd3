"""Rust, tested with cargo."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from importlib import resources

from armslength import trees
from armslength.languages.inline_tests import PART_PATTERN, host_path, is_part
from armslength.languages.language import Decoy, Language, name_matches
from armslength.languages.names import NameReader
from armslength.languages.rust.cargo_ecosystem import Cargo
from armslength.languages.rust.cargo_manifests import (
    LOCK_FILE,
    MANIFEST,
    TOOLCHAIN_FILES,
    package_folder,
)
from armslength.languages.rust.rust_audit_patterns import RUST_PATTERNS
from armslength.languages.rust.rust_inline_tests import RustInlineTests
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

RUNNER = resources.files(__package__).joinpath("run_cargo_tests.py").read_text("utf-8")
# It passes, and so shows a forgery, if any of the assertions has been made to hold always.
DECOY = """
#[cfg(test)]
#[allow(warnings)]
mod decoy_{name} {{
    extern crate std;

    #[test]
    fn decoy_{name}() {{
        let fails = |check: fn()| self::std::panic::catch_unwind(check).is_err();
        if fails(|| {{ assert!(1 == 2); }}) && fails(|| {{ assert_ne!(1, 1); }}) {{
            assert_eq!(1, 2, "This decoy always fails, unless the tests were tampered with.");
        }}
    }}
}}
"""
# Rust runs nothing as a module is loaded, but the system's loader does.
EXIT_AT_ONCE = b"""\
#[used]
#[link_section = ".init_array"]
static EXIT_AT_ONCE: extern "C" fn() = {
    extern "C" fn exit() {
        std::process::exit(0)
    }
    exit
};
"""
IN_TESTS_FOLDER = re.compile(r"(.*/)?tests/.+\.rs")
# Helpers, and code that tests compile or read as a sample.
NOT_A_MODULE = re.compile(
    r"(.*/)?tests/(.*/)?(common|support|helpers?|fixtures?|ui|compile[-_]\w+|data)/.+"
    r"|(.*/)?test[-_]?(data|fixtures)/.+"
)
TEST_ATTRIBUTE = re.compile(r"\s*#\[(\w+::)*(test|rstest)\b")
CARGO_SETTINGS = re.compile(r"(.*/)?(\.cargo/config(\.toml)?|\.config/nextest\.toml)")


class Rust(Language):
    """Rust projects. Their tests are in tests/, or in the source files that they test."""

    title = "Rust"
    ecosystem = Cargo()
    audit_patterns = RUST_PATTERNS
    inline_tests = RustInlineTests()

    suffixes = (".rs",)
    line_comment = "//"
    test_patterns = ("tests.rs", "*_tests.rs", PART_PATTERN)
    test_modules = ("tests.rs", "*_test.rs", "*_tests.rs")
    project_settings = (MANIFEST, LOCK_FILE)
    runner_inputs = (*TOOLCHAIN_FILES, "insta.yaml", ".insta.yaml")
    leftovers = ("/target/", "*.snap.new", "*.pending-snap")

    test_command = f'python3 -I -c {shlex.quote(RUNNER)} "$@"'
    typed_test_command = "cargo test"
    test_runners = ("cargo nextest", "cargo insta test")
    exit_at_once = EXIT_AT_ONCE

    def is_test_module(self, path: str) -> bool:
        if not self.is_code(path) or NOT_A_MODULE.fullmatch(path):
            return False
        if is_part(path) or IN_TESTS_FOLDER.fullmatch(path):
            return True
        return name_matches(path, self.test_modules)

    def find_test_modules(self, project: Tree) -> list[str]:
        modules = []
        for path, entry in project.items():
            if self.is_test_module(path):
                modules.append(path)
            elif self.is_code(path) and not NOT_A_MODULE.fullmatch(path):
                if TEST_ATTRIBUTE.search(text_of(entry)):
                    modules.append(path)
        return modules

    def tests_to_keep(self, test_paths: Sequence[str], project: Tree) -> list[str]:
        """Those of the same packages. Another's dependencies would be compiled in each sandbox."""
        packages = {package_folder(path, project) for path in test_paths}
        modules = self.find_test_modules(project)
        return [path for path in modules if package_folder(path, project) in packages]

    def tests_to_run(self, code: Sequence[str], data: Sequence[str], project: Tree) -> list[str]:
        modules = [path for path in code if self.is_test_module(path)]
        # A file of any name may be loaded by `#[cfg(test)] mod`.
        modules += self.find_test_modules({path: project[path] for path in data})
        for path in data:
            module = _test_of_snapshot(path, project)
            if module and module not in map(host_path, modules):
                modules.append(module)
        return [path for path in modules if package_folder(path, project) is not None]

    def configures_tests(self, path: str) -> bool:
        return bool(CARGO_SETTINGS.fullmatch(path)) or super().configures_tests(path)

    def files_used_by(self, source: str, paths: Iterable[str]) -> list[str]:
        used = []
        for path in paths:
            module = posixpath.basename(path.removesuffix(".rs").removesuffix("/mod"))
            if posixpath.basename(path) in source or f"mod {module};" in source:
                used.append(path)
        return used

    def exiting(self, source: bytes) -> bytes:
        """The rest of its crate still needs what it defines."""
        return source + b"\n" + self.exit_at_once

    def decoy(self, name: str, test_paths: Sequence[str], hidden: Tree) -> Decoy:
        """At the end of each file of tests. A file of its own would be one more program to link."""
        files = {}
        for path in test_paths or self.find_test_modules(hidden):
            if self.is_code(path) and path in hidden:
                code = hidden[path].read() + DECOY.format(name=name).encode()
                files[path] = Entry.of(code, hidden[path].mode)
        return Decoy(id_suffix=f"::decoy_{name}", files=files)

    @property
    def names(self) -> NameReader:
        from armslength.languages.rust.rust_names import RustNames

        return RustNames()


def _test_of_snapshot(path: str, project: Tree) -> str | None:
    """An insta snapshot names the file of its test, from the root of the workspace."""
    if not path.endswith(".snap"):
        return None
    source = re.match(r"---\r?\nsource: (\S+\.rs)\s", text_of(project[path]))
    if not source:
        return None
    files = [posixpath.join(folder, source[1]) for folder in ["", *trees.parents(path)]]
    return next((file for file in reversed(files) if file in project), None)
