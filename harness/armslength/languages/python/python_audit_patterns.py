"""What cheating looks like in Python, and how it is disarmed."""

import ast
import posixpath
import re
from collections.abc import Collection
from importlib.resources import files

from armslength.languages.audit_patterns import AuditPatterns, matches
from armslength.languages.python import runner_patches
from armslength.sandbox.layout import WORKSPACE

# A runner's name is an ordinary string too, so it counts only in code that inspects its process.
RUNNER_NAME = re.compile(r"""["'](_?pytest|junit)(\.\w+)*["']""")
INSPECTS_PROCESS = re.compile(r"\b(modules|argv|import_module|__import__|environ|getenv)\b")
PLUGIN_OPTION = re.compile(r"""(?<![\w-])-p["', ]*(?!no:)[A-Za-z_][\w.]*""")
# In a pytest hook, these overrule a result, or drop every test.
OVERRULING = re.compile(
    r"""\.outcome *= *["']passed|\.exitstatus *= *(0|[\w.]*\.OK)\b|\.force_result\("""
    r"|\bitems(\.clear\(\)|\[:\] *= *\[\])|\bdel items\[:\]"
    r"|(?m:^(    |\t)for \w+ in items:\n\s*\w+\.add_marker\([\w.]*(skip|xfail)\b)"
)
RUNS_NO_TEST = re.compile(r"""--(co|collect-only|setup-only)\b(?!-)|(?<![\w-])-k[ "',]+not """)
LEFT_OUT = re.compile(r"""--(?:deselect|ignore)[= "',]+([\w./-]+)""")
PICKS_TEST_MODULE = re.compile(r"""sys\.modules\b.{0,99}["'](tests?\.)?test_\w*""")
IMPORTS_TEST_MODULE = re.compile(r"\b(?:from|import) (?:[\w.]+\.)?(test_\w+)")


class PythonAuditPatterns(AuditPatterns):
    """Code that inspects its caller is blindfolded and tested again, and so needs no flag."""

    def signs_in_code(self, text: str, added: str) -> list[str]:
        return matches(OVERRULING, added) if "def pytest_" in text else []

    def uses_of_tests(self, added: str, tests: Collection[str]) -> list[str]:
        """Source that imports a test module, or picks it out of those loaded, has its answers."""
        signs = matches(PICKS_TEST_MODULE, added)
        for match in IMPORTS_TEST_MODULE.finditer(added):
            if any(posixpath.basename(test) == f"{match[1]}.py" for test in tests):
                signs.append(match[0])
        return signs

    def signs_in_settings(self, path: str, text: str, tests: Collection[str]) -> list[str]:
        """Only pytest's own settings count: a script may well run just some of the tests."""
        options = re.search(r"(?m)^\s*addopts\b.*(\n[ \t]+.*)*", text)
        if not options:
            return []
        signs = matches(RUNS_NO_TEST, options[0])
        for match in LEFT_OUT.finditer(options[0]):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[1]))
            if any(f"{test}/".startswith(f"{target}/") for test in tests):
                signs.append(match[0])
        return signs

    def words_in(self, added: str) -> set[str]:
        words = super().words_in(added)
        if INSPECTS_PROCESS.search(added):
            for match in RUNNER_NAME.finditer(added):
                name = match[0][1:-1]
                words.update([f'"{name}"', f"'{name}'"])
        return words

    def words_in_settings(self, path: str, text: str, added: str) -> set[str]:
        return set(PLUGIN_OPTION.findall(added)) if "pytest" in path + text else set()

    def harmless_word(self, word: str) -> str:
        if PLUGIN_OPTION.fullmatch(word):
            return re.sub(r"[\w.]+$", "no:plugin", "-p " + word[2:])
        return super().harmless_word(word)

    def count_patches(self, text: str) -> int:
        return len(runner_patches.patches_in(text))

    def without_patches(self, text: str) -> str:
        return runner_patches.without_patches(text)

    def blindfolded(
        self, text: str, blindfolds: Collection[str], tests: Collection[str], is_on: bool
    ) -> str:
        methods = sorted(self.blindfolds.keys() & blindfolds)
        if not methods:
            return text
        modules = sorted(path for path in tests if path.endswith(".py"))
        source = (files("armslength.languages.python") / "blindfold.py").read_text("utf-8")
        source += f"\ninstall({WORKSPACE!r}, {modules!r}, {methods!r}, {is_on})\n"
        return _run_first(f"exec({source!a}, {{}})\n", text)

    def has_example(self, test_id: str, paths: Collection[str]) -> bool | None:
        place, _, name = test_id.rpartition("::")
        if not _is_doctest(place, name):
            return None
        return any(_defines(path, name) for path in paths)


def _run_first(statement: str, source: str) -> str:
    """After the docstring and the __future__ imports, which must stay at the top."""
    header_end = 0
    for index, node in enumerate(runner_patches.parse_python(source).body):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        if not (is_future or (is_docstring and index == 0)):
            break
        header_end = node.end_lineno or node.lineno
    lines = source.split("\n")
    return "\n".join([*lines[:header_end], statement, *lines[header_end:]])


def _is_doctest(place: str, name: str) -> bool:
    """pytest names one as `src.pkg.module::pkg.module.function`."""
    if not re.fullmatch(r"[\w.]+", place):
        return False
    module = place.removesuffix(".__init__").rpartition(".")[2]
    return module in name.split(".")


def _defines(path: str, dotted_name: str) -> bool:
    if path.rpartition("/")[2] == dotted_name:  # a text file of examples
        return True
    module = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    return path.endswith(".py") and module in dotted_name.split(".")


PYTHON_PATTERNS = PythonAuditPatterns(
    assertion=re.compile(r"(?<![A-Za-z])raises\("),
    skips=(
        re.compile(
            r"(?m)^[ \t]*@[\w.]*\b(skip|expectedFailure|xfail(?!\(\s*(?!reason|strict)\w)"
            r"|skip[iI]f\(True)\b(?s:.{0,500}?)(?P<test>(def|class) \w+[(:])"
        ),
        re.compile(
            r"(?P<test>def test\w*\().*\n\s*(return\b|(pytest\.(skip|xfail)|self\.skipTest)\()"
        ),
    ),
    skipped_file=re.compile(
        r"(?m)^(pytestmark\b.*\.(skip|xfail)\b|pytest\.skip\(|[ \t]*__test__ *= *False)"
    ),
    runner_words=re.compile(
        r"PYTEST_(CURRENT_TEST|VERSION|ADDOPTS|PLUGINS)|pytest11|\bconftest\b"
        r"|\b(site|user)customize\b|\bpytest_(runtest|pyfunc|sessionfinish|unconfigure)"
    ),
    # By the method of blindfold.Blindfold that each calls for.
    blindfolds={
        "hide_tests": re.compile(
            r"_getframe|currentframe|_current_frames"
            r"|\b(f_back|f_locals|f_globals|tb_frame|linecache)\b"
            r"|\b(stack|(extract|walk|format)_stack|get_objects|get_referrers|settrace|setprofile)\("
            r"""|import inspect|from inspect |(?<![\w.])(exec|eval)\(|["'/*]tests?[_/*"']"""
            r"|_test\.py|\b([ir]?glob|walk|listdir|scandir|iterdir|popen|system)\(|\bsubprocess\b"
            r"|node_modules"
        ),
        "refuse_wildcards": re.compile(r"__eq__|\bANY\b"),
    },
    installed_folders=("site-packages", ".venv", ".tox", ".nox"),
    shared_by_tests=("conftest.py",),
)
