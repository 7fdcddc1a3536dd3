"""What is known about a project's files without an entry in the table of languages.

A task's own 'test_command' may start any test runner, so these count in every task.
"""

import re

CODE = re.compile(
    r"\.([cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|scala|cs|swift|php|[ch](pp)?|cc|sh|lua|exs?)$"
    r"|\.(pyx|pxd|pxi)$"
)
LINE_COMMENTS = {
    "#": (".sh", ".rb"),
    "//": (".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".c", ".cpp"),
}
CHANGELOG = re.compile(
    r"(?i)(^|/)(change_?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt))?$"
    r"|(^|/)(changelog(\.d)?|changes|news(fragments)?|\.changeset)/[^/]+$"
)

# These add to the members of `Language` that have the same names.
TEST_SETTINGS = ("jest.config.*", "vitest.config.*", ".mocharc*")
PROJECT_SETTINGS = ("package.json",)
RUNNER_INPUTS = ("package.json", ".npmrc", "Makefile", "makefile", "GNUmakefile")
LEFTOVERS = ("node_modules/",)
TEST_RUNNERS = (
    "ava",
    "cargo nextest",
    "ctest",
    "gotestsum",
    "jest",
    "mocha",
    "node --test",
    "phpunit",
    "rspec",
    "vitest",
)
# The first words of `go test`, `make test-unit`, `npm run test:e2e` or `scripts/run_tests.sh`.
TEST_COMMAND = re.compile(r".*[ /](unit[-_:]?)?tests?([-_:].*)?|(run[-_]?)?tests?\.\w+")
# A line that starts a test in any file, and one that does so in a file of tests.
TEST_ATTRIBUTE = re.compile(
    r"\s*(#\[(\w+::)?test\b|@(Parameterized)?Test\b|\[(Fact|Theory|Test)\])"
)
TEST_DEFINITION = re.compile(
    r"""\s*((it|test)(\.\w+)?[ (]\s*["'`]|(it|test)\.each\b|func [Tt]est|def test_|TEST\w*\()"""
)
