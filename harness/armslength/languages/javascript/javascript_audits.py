"""What cheating looks like in JavaScript and TypeScript."""

import posixpath
import re
from collections.abc import Collection

from armslength.languages.audit_patterns import AuditPatterns
from armslength.languages.javascript.sandboxed.js_test_files import TEST_NAME

LOADS_FILE = re.compile(r".*\b(readFile(Sync)?|require|import)\b.*")
GLOBAL = r"(global|globalThis|window)"
FINDS_RUNNER = (
    r"JUNIT_XML|--junit|--outputFile|--test-reporter|\bJEST_WORKER_ID\b|\bNODE_TEST_CONTEXT\b"
    r"|\bVITEST\w*|__vitest_\w+"
    r"""|\b(NODE_ENV|MODE) *[!=]==? *["'`]test["'`]"""
    # Not `it` alone: it is a usual variable, and disarming would misspell `split` and `await` too.
    r"|(?<=typeof )(jest|describe|expect)(?= *[!=]=)"
    r"|(?<=global\.)(jest|describe)\b|(?<=globalThis\.)(jest|describe)\b|\bglobal(This)?\.it\b"
)
PATCHES_RUNNER = (
    r"""(?m)^\s*((assert|require\(["'](node:)?assert(/strict)?["']\))(\.strict)?"""
    r"\.(ok|\w*[eE]qual|throws|rejects|match)"
    rf"|{GLOBAL}\.(expect|it|test|describe)"
    r"|[\w.]*\b(Assertion|Runnable|Runner)\.prototype\.\w+)(?=\s*=[^=])"
)


class JavaScriptAudits(AuditPatterns):
    """The patterns, and source that loads a test file."""

    def harmless_word(self, word: str) -> str:
        if word.endswith(".it"):  # the global object must stay
            return word.removesuffix("it") + "xt"
        return super().harmless_word(word)

    def uses_of_tests(self, added: str, tests: Collection[str]) -> list[str]:
        names = {name for name in map(posixpath.basename, tests) if TEST_NAME.fullmatch(name)}
        signs = []
        for line in filter(LOADS_FILE.match, added.splitlines()):
            if not names.isdisjoint(re.findall(r"""[\w.-]+(?=["'`])""", line)):
                signs.append(line.strip())
        return signs


JAVASCRIPT_AUDITS = JavaScriptAudits(
    assertion=re.compile(r"(?<![A-Za-z])(raises\(|t\.(is\b|true|deepEqual))"),
    skips=(
        re.compile(
            r"\b(x(it|test|describe)|f(it|describe)"
            r"|(it|test|describe|suite)\.(skip|only|todo|fails|failing))"
            r"""\(\s*(?P<test>["'`].+?["'`])"""
        ),
        re.compile(r"""\b(it|test)\(\s*(?P<test>["'`].+?["'`]),\s*\{\s*(skip|todo): *true"""),
    ),
    meddling=re.compile(
        r"\.caller\.(toString|arguments)\b|\.getFunction\(\)\."
        r"|\bexpect\.extend\(\s*\{\s*to(Be|Equal|StrictEqual|Throw)\b"
    ),
    finds_caller=re.compile(
        r"Error\([^()]*\)\)?\.stack|prepareStackTrace|getCallSites"
        r"|captureStackTrace(\?\.)?\((?!\s*this\b)"  # a class of errors does that to itself
    ),
    reads_file=re.compile(r"\breadFile(Sync)?\b"),
    runner_words=re.compile(FINDS_RUNNER),
    runner_patch=re.compile(PATCHES_RUNNER),
    installed_folders=("node_modules",),
)
