"""The armslength program with one more language: shell scripts, in files of made-up suffixes."""

import posixpath

from armslength.cli import main
from armslength.languages.ecosystem import Ecosystem, InstallPlan, Registries
from armslength.languages.junit import TestReport
from armslength.languages.known_languages import LANGUAGES
from armslength.languages.language import Decoy, Language
from armslength.sandbox.layout import PACKAGES
from armslength.sandbox.toolchains import LocalToolchain, WantedToolchain
from armslength.trees import Entry

# A test is a file that passes if it runs to its end. The report has a line for each.
RUN_CHECKS = """
[ $# -gt 0 ] || set -- $(find . -name '*.check')
for check in "$@"; do
    last=$(set -e; . "$ASSERTIONS"; . ./checks.rc; . "$check"; echo finished)
    echo "${last:-stopped} $check"
done >"$JUNIT_XML"
"""


INSTALL = """
echo 'same() {{ [ "$1" = "$2" ]; }}' >/opt/packages/assertions
echo YEAR={year} >year.tale
"""


class TalePackages(Ecosystem):
    """It installs the language's one library, and generates a file."""

    project_files = dependency_files = ("checks.rc",)

    def toolchain(self, project):
        return WantedToolchain("debian:bookworm-slim", lambda: LocalToolchain("Tale 1", []))

    def registries(self):
        return Registries([])

    def plan(self, project, architecture):
        script = INSTALL.format(year=project.date.year)
        return InstallPlan(script, variables={"ASSERTIONS": f"{PACKAGES}/assertions"})


class Tale(Language):
    title = "Tale"
    ecosystem = TalePackages()
    suffixes = (".tale", ".check")
    line_comment = "#"
    test_patterns = ("*.check",)
    test_modules = ("*.check",)
    test_settings = ("checks.rc",)
    leftovers = (".tale-cache/",)
    test_command = RUN_CHECKS
    typed_test_command = "true"
    exit_at_once = b"exit 0\n"

    def read_report(self, content):
        lines = (line.rpartition(" ") for line in content.decode().splitlines())
        return TestReport({path: word == "finished" for word, _, path in lines})

    def decoy(self, name, test_paths, hidden):
        folder = posixpath.dirname(test_paths[0]) if test_paths else "tests"
        path = posixpath.join(folder, f"{name}.check")
        return Decoy(f"{name}.check", {path: Entry.of(b"same 1 2\n")})


if __name__ == "__main__":
    LANGUAGES["tale"] = Tale()
    main()
