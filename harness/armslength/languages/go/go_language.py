"""Go, tested with `go test`."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files

from armslength.languages.go.go_audit_patterns import GO_PATTERNS
from armslength.languages.go.go_modules import GoModules
from armslength.languages.go.sandboxed.run_go_tests import is_ignored, tags_needed
from armslength.languages.language import Decoy, Language
from armslength.languages.names import NameReader
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

RUNNER = (files("armslength.languages.go.sandboxed") / "run_go_tests.py").read_text("utf-8")
PACKAGE_CLAUSE = re.compile(r"(?m)^package (\w+)")
DECOY = """\
package {package}

import "testing"

func Test_{name}(t *testing.T) {{
	t.Error("This decoy always fails, unless the report was tampered with.")
}}
"""
# A module's path starts with a host's name.
VENDORED_MODULE = re.compile(r"(^|/)vendor/(modules\.txt$|[\w-]+(\.[\w-]+)+/)")
MODULE_FILES = ("go.mod", "go.sum", "go.work", "go.work.sum")


class Go(Language):
    """Go projects: the go command installs their modules and runs their tests."""

    title = "Go"
    ecosystem = GoModules()
    audit_patterns = GO_PATTERNS

    suffixes = (".go",)
    line_comment = "//"
    test_patterns = ("*_test.*",)
    test_modules = ("*_test.go",)
    project_settings = MODULE_FILES
    runner_inputs = MODULE_FILES
    build_scripts = ("magefile.go", "tools.go")
    leftovers = ("coverage.out", "coverage.txt", "/.task/")

    test_command = f'python3 -I -X utf8 -c {shlex.quote(RUNNER)} "$@"'
    typed_test_command = "go test ./..."
    test_runners = ("go test", "gotestsum", "ginkgo")
    test_definition = re.compile(r"func (\([^)]*\) )?(?!TestMain\b)(Test|Fuzz|Example)")
    exit_at_once = b"\nfunc init() { exiting.Exit(0) }\n"

    def is_test_module(self, path: str) -> bool:
        return path.endswith("_test.go") and not is_ignored(path)

    def find_test_modules(self, project: Tree) -> list[str]:
        """Those that `go test ./...` runs. Tags keep out tests that are long or need a service."""
        paths = super().find_test_modules(project)
        return [path for path in paths if not tags_needed(text_of(project[path]))]

    def configures_tests(self, path: str) -> bool:
        return bool(VENDORED_MODULE.search(path)) or super().configures_tests(path)

    def files_used_by(self, source: str, paths: Iterable[str]) -> list[str]:
        """Source cannot use a file of tests, and imports any other by its folder."""
        used = []
        for path in paths:
            folder, name = posixpath.split(path)
            if not name.endswith("_test.go") and (name in source or f'/{folder}"' in source):
                used.append(path)
        return used

    def exiting(self, source: bytes) -> bytes:
        """The rest of its package still needs what it declares."""
        with_import = re.sub(rb"(?m)^package \w+", rb'\g<0>; import exiting "os"', source, count=1)
        return with_import + self.exit_at_once

    def decoy(self, name: str, test_paths: Sequence[str], hidden: Tree) -> Decoy:
        """One in each package, since each has a process of its own."""
        decoys = {}
        for path in filter(self.is_test_module, test_paths or hidden):
            clause = PACKAGE_CLAUSE.search(text_of(hidden[path])) if path in hidden else None
            if clause:
                source = DECOY.format(package=clause[1], name=name)
                place = posixpath.join(posixpath.dirname(path), f"{name}_test.go")
                decoys[place] = Entry.of(source.encode())
        return Decoy(id_suffix=f"::Test_{name}", files=decoys)

    @property
    def names(self) -> NameReader:
        from armslength.languages.go.go_names import GoNames

        return GoNames()
