"""What is known about a project's files without an entry in the table of languages.

A task's own 'test_command' may start any test runner, so these count in every task.
"""

import re

CODE = re.compile(
    r"\.([cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|scala|cs|swift|php|[ch](pp)?|cc|sh|lua|exs?)$"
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
