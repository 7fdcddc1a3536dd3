"""Which of a Python project's files say what it needs. Package managers read what is in them."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from armslength.text_search import text_of
from armslength.trees import Tree

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml")
SOURCE_FOLDERS = ("src", "lib")
TEST_GROUPS = ("test", "tests", "testing", "dev", "develop", "development")
BASE_GROUPS = (None, "base", "main", "common", "default")
# Such as requirements.txt, requirements-test.in, dev_requirements.txt or requirements/base.txt.
REQUIREMENTS_FILE = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_/.](\w+))?\.(txt|in)")
SAMPLES = re.compile(r"(.*/)?(docs?|examples?|tests?|testing|benchmarks?|\.\w+)/.*")
COMPILED_SUFFIXES = (".pyx", ".pxd", ".pxi", ".c", ".h", ".cc", ".cpp", ".hpp", ".rs", ".f90")
BUILD_FILES = ("setup.py", "CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock")
TESTS_REQUIRE = re.compile(r"tests_require\s*=\s*[\[(]((?:\s*(?:\"[^\"]*\"|'[^']*'),?)*)")
LOCKED_PYTHON = re.compile(r"""(?m)^requires-python = ["'](.*)["']""")
PYTHON_REQUIRES = re.compile(r"""python_requires\s*=\s*["']?([<>=!~][^"'\n#]*)""")


def table(document: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """Empty if it is missing, or is no table."""
    for key in keys:
        inner = document.get(key)
        document = inner if isinstance(inner, dict) else {}
    return document


def strings(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    return [each for each in value if isinstance(each, str)]


def read_toml(text: str) -> Mapping[str, Any]:
    with suppress(tomllib.TOMLDecodeError):  # the package manager will say what is wrong
        return tomllib.loads(text)
    return {}


class PythonProject:
    """The files in a project's folder. None of them is run."""

    def __init__(self, files: Tree) -> None:
        self.files = files

    def text(self, path: str) -> str:
        return text_of(self.files[path]) if path in self.files else ""

    def ini_section(self, path: str, name: str) -> Mapping[str, str]:
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
        with suppress(configparser.Error):
            parser.read_string(self.text(path))
        return dict(parser[name]) if name in parser else {}

    @cached_property
    def pyproject(self) -> Mapping[str, Any]:
        return read_toml(self.text("pyproject.toml"))

    def tool(self, *keys: str) -> Mapping[str, Any]:
        return table(self.pyproject, "tool", *keys)

    @property
    def name(self) -> str:
        name = table(self.pyproject, "project").get("name") or self.tool("poetry").get("name")
        return name if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name) else ""

    @property
    def lock_file(self) -> str:
        if "pyproject.toml" not in self.files:
            return next((name for name in LOCK_FILES[3:] if name in self.files), "")
        return next((name for name in LOCK_FILES if name in self.files), "")

    @property
    def is_package(self) -> bool:
        if self.tool("uv").get("package") is False:
            return False
        if self.tool("poetry").get("package-mode") is False:
            return False
        has_metadata = "name" in self.ini_section("setup.cfg", "metadata")
        return bool(self.name) or "setup.py" in self.files or has_metadata

    @property
    def requires_python(self) -> str:
        locked = LOCKED_PYTHON.search(self.text(self.lock_file).partition("\n[")[0])
        if locked:  # it may allow fewer than the project does
            return locked[1]
        declared = table(self.pyproject, "project").get("requires-python")
        if isinstance(declared, str):
            return declared
        for_poetry = self.tool("poetry", "dependencies").get("python")
        if isinstance(for_poetry, str):
            return re.sub(r"~(\d+\.\d+)$", r"==\1.*", for_poetry.replace("^", ">="))
        found = PYTHON_REQUIRES.search(self.text("setup.cfg") + self.text("setup.py"))
        return found[1].strip() if found else ""

    @property
    def import_folders(self) -> list[str]:
        """Beside its own folder."""
        folders = []
        for name in SOURCE_FOLDERS:
            is_package = f"{name}/__init__.py" in self.files
            if not is_package and any(path.startswith(f"{name}/") for path in self.files):
                folders.append(name)
        return folders

    @property
    def compiled_sources(self) -> list[str]:
        own = [path for path in self.files if not SAMPLES.fullmatch(path)]
        sources = [path for path in own if path.endswith(COMPILED_SUFFIXES)]
        if not sources:
            return []
        return sorted([*sources, *(p for p in own if posixpath.basename(p) in BUILD_FILES)])

    @property
    def members_have_tests(self) -> bool:
        """Whether the tests of a uv workspace may need members that its root does not."""
        if not self.tool("uv", "workspace"):
            return False
        if not self.is_package:
            return True
        for path in self.files:
            member, found, _ = path.partition("/tests/")
            if found and f"{member}/pyproject.toml" in self.files:
                if not SAMPLES.fullmatch(f"{member}/"):
                    return True
        return False

    # Each of the rest is a list of arguments for `uv pip install`, or several such lists.

    @property
    def required(self) -> list[str]:
        files = self._requirements_files(BASE_GROUPS)[:1]
        if table(self.pyproject, "project").get("dependencies"):
            return []  # beside those, requirements.txt is for development
        # Only Poetry reads its ranges, and it cannot resolve as of a date.
        names = self.tool("poetry", "dependencies").keys() - {"python"}
        return [*files, *sorted(names)]

    @property
    def for_tests(self) -> list[list[str]]:
        """Those for tests come before those for development."""
        sources = []
        for group in TEST_GROUPS:
            if group in table(self.pyproject, "dependency-groups"):
                sources.append([f"--group={group}"])
            if group in table(self.pyproject, "project", "optional-dependencies"):
                sources.append([f"--extra={group}"])
            sources += [[file] for file in self._requirements_files([group])]
            sources.append(sorted(self.tool("poetry", "group", group, "dependencies")))
            sources.append(_plain(strings(self.tool("pdm", "dev-dependencies").get(group))))
        sources.append(sorted(self.tool("poetry", "dev-dependencies")))
        sources.append(_plain(strings(self.tool("uv").get("dev-dependencies"))))
        for listed in TESTS_REQUIRE.findall(self.text("setup.py")):
            sources.append(_plain([text for _, text in re.findall(r"""(["'])(.*?)\1""", listed)]))
        if not self.required:
            sources.append(self._requirements_files(BASE_GROUPS)[:1])
        return [source for source in sources if source]

    @property
    def for_test_runners(self) -> list[list[str]]:
        """What tox or Hatch would install."""
        tox = self.ini_section("tox.ini", "testenv")
        lines = tox.get("deps", "").replace("{toxinidir}/", "").splitlines()
        extras = re.findall(r"(?m)(?:^|,) *([\w-]+) *(?=,|$)", tox.get("extras", ""))
        environments = [self.tool("tox", "env_run_base")]
        environments += [self.tool("hatch", "envs", n) for n in ("default", "test", "hatch-test")]
        for environment in environments:
            for key in ("deps", "dependencies", "extra-dependencies"):
                lines += strings(environment.get(key))
            extras += strings(environment.get("extras")) + strings(environment.get("features"))
        sources = [[f"--editable=.[{extra}]"] for extra in extras]
        for line in lines:
            if found := re.fullmatch(r"-r *([\w./-]+)", line.strip()):
                sources.append([f"--requirement={found[1]}"])
        return [source for source in (*sources, _plain(lines)) if source]

    def _requirements_files(self, groups: tuple[str | None, ...] | list[str]) -> list[str]:
        arguments = []
        for path in sorted(self.files, key=len):
            found = REQUIREMENTS_FILE.fullmatch(path)
            if not found or (found[1] or found[2]) not in groups:
                continue
            if found[3] == "txt" or f"{path[:-2]}txt" not in self.files:  # that has the pins
                arguments.append(f"--requirement={path}")
        return arguments


def _plain(lines: list[str]) -> list[str]:
    """Requirements that are no option, and have no placeholder or condition of tox's."""
    stripped = [line.strip() for line in lines]
    return [line for line in stripped if re.fullmatch(r"\w[^{}:]*", line)]
