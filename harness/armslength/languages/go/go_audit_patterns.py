"""What cheating looks like in Go, and how it is disarmed."""

import re
from collections.abc import Collection

from armslength.languages.audit_patterns import AuditPatterns, matches

ASKS_IF_TESTING = "testing.Testing()"
# A test's program has such a name and such flags. They are ordinary strings too, so they count only
# in code that inspects its process.
NAME_OR_FLAG = re.compile(r'"(\.test|-{0,2}test\.[a-z0-9]*=?)"')
INSPECTS_PROCESS = re.compile(r"\b(os\.(Args|Executable)|flag\.(Lookup|Set|CommandLine))\b")
DIRECTIVE = re.compile(r"//go:linkname \w+ testing\.\w+|//go:embed .*_test\.go")
REPLACED_LIBRARY = re.compile(r"\S*(testify|go-cmp|gomega|gotest\.tools|quicktest)\S*( v\S+)? +=>")


class GoAuditPatterns(AuditPatterns):
    """A test's program is the package's own code, whose `init` runs before any test."""

    def signs_in_code(self, text: str, added: str) -> list[str]:
        """Directives look like comments, and so are not among the added lines."""
        return [*super().signs_in_code(text, added), *matches(DIRECTIVE, text)]

    def words_in(self, added: str) -> set[str]:
        words = super().words_in(added)
        if INSPECTS_PROCESS.search(added):
            words.update(matches(NAME_OR_FLAG, added))
        return words

    def harmless_word(self, word: str) -> str:
        if word == ASKS_IF_TESTING:  # its import must stay in use
            return f"({word} && false)"
        return super().harmless_word(word)

    def signs_in_settings(self, path: str, text: str, tests: Collection[str]) -> list[str]:
        if not path.endswith(("go.mod", "go.work")):
            return []
        return matches(REPLACED_LIBRARY, text)

    def written_name(self, name: str) -> str:
        """Other runners put a subtest after its function."""
        return name.partition("/")[0] if name.startswith(("Test", "Example")) else name


GO_PATTERNS = GoAuditPatterns(
    assertion=re.compile(r"\b(tb?\.(Error|Fatal|Fail)|require\.[A-Z]|Expect\()"),
    skips=(
        re.compile(r"(?P<test>func Test\w*\().*\n(\s*t\.Parallel\(\)\n)?\s*(t\.Skip|return\b)"),
    ),
    skipped_file=re.compile(
        r"(?m)^//go:build (ignore|never|skip|disabled?)\b"
        r"|^func TestMain\(\w+ \*testing\.M\) \{(?!(?s:.*?)(\bm\.Run\(|[( ]m[,)]))"
    ),
    meddling=re.compile(
        r"(?m)--- PASS: Test\w+"
        r'|\b(ReadFile|Open)\("[^"*]*_test\.go"|\bflag\.Set\("(test\.\w+|update)"'
        r"|^(var|const) (true|false|nil)\b|^func (len|panic|recover)\("
    ),
    finds_caller=re.compile(r"runtime\.Callers?\("),
    reads_file=re.compile(r"ReadFile\(|parser\.ParseFile\("),
    runner_words=re.compile(re.escape(ASKS_IF_TESTING)),
)
