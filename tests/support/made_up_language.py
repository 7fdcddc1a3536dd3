"""The armslength program with one more language: shell scripts, in files of made-up suffixes."""

import posixpath
import re

from armslength.cli import main
from armslength.languages.junit import TestReport
from armslength.languages.known_languages import LANGUAGES
from armslength.languages.language import Decoy, Dependencies, Installation, Language
from armslength.sandbox.layout import PACKAGES
from armslength.storage import cached_directory
from armslength.trees import Entry

# A test is a file that passes if it runs to its end. The report has a line for each.
RUN_CHECKS = """
[ $# -gt 0 ] || set -- $(find . -name '*.check')
for check in "$@"; do
    last=$(set -e; . "$ASSERTIONS"; . ./checks.rc; . "$check"; echo finished)
    echo "${last:-stopped} $check"
done >"$JUNIT_XML"
"""
FUNCTION = re.compile(r"(?m)^(\w+)\(\)")


class Assertions:
    """The one library of the language."""

    def cache_name(self, architecture):
        return "made-up-assertions"

    def fetch(self, architecture, notify):
        def fill(folder):
            (folder / "assertions").write_text('same() { [ "$1" = "$2" ]; }\n')

        return cached_directory(self.cache_name(architecture), fill)


class Tale(Language):
    title = "Tale"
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

    def new_names(self, before, after, tests):
        new = set(FUNCTION.findall("".join(after))) - set(FUNCTION.findall("".join(before)))
        return {name for name in new if name in tests}

    def dependencies(self, checkout, image):
        return Dependencies(
            generated_files={"year.tale": Entry.of(b"YEAR=%d" % checkout.date.year)}
        )

    def installation(self, config, image):
        return Installation(Assertions(), {"ASSERTIONS": f"{PACKAGES}/assertions"})


if __name__ == "__main__":
    LANGUAGES["tale"] = Tale()
    main()
