"""JavaScript and TypeScript, tested with vitest, jest, mocha or `node --test`."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from armslength import trees
from armslength.languages import common_files
from armslength.languages.javascript.javascript_audits import JAVASCRIPT_AUDITS
from armslength.languages.javascript.javascript_ecosystem import JavaScriptEcosystem
from armslength.languages.javascript.sandboxed import js_test_files
from armslength.languages.javascript.sandboxed.js_packages import parse_manifest
from armslength.languages.javascript.sandboxed_files import command_for_tests
from armslength.languages.language import Decoy, Language
from armslength.languages.names import NameReader
from armslength.study.config import TaskConfig
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

SNAPSHOT = re.compile(r"(.*/)?__snapshots__/(.+)\.snap")
SPECIFIER = re.compile(r"""["'`]([^"'`\s]+)["'`]""")
MAY_BE_LOADED_BY_RUNNER = re.compile(r"(?i)setup|teardown|resolver|environment|transform|register")
RUNNER_SETTINGS = (
    *(
        f"{tool}.config.{end}"
        for tool in ("jest", "vitest", "vite")
        for end in ("js", "cjs", "mjs", "ts", "cts", "mts")
    ),
    "jest.config.json",
    *(f".mocharc.{end}" for end in ("js", "cjs", "json", "jsonc", "yml", "yaml")),
)


class JavaScript(Language):
    """Projects for Node.js. Each test file runs with the runner of the package that owns it."""

    title = "JavaScript"
    ecosystem = JavaScriptEcosystem()
    audit_patterns = JAVASCRIPT_AUDITS

    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte")
    line_comment = "//"
    test_patterns = (
        *("test/", "__mocks__/", "test.[cm][jt]s", "test.[jt]sx"),
        *("*.test-d.*", "*.spec-d.*", "*-test.[jt]s", "*-test.[jt]sx"),
    )
    test_modules = ()  # their folders count too
    test_settings = ("vitest.*.*", "jest.setup.*", "setupTests.*", "mocha.opts")
    project_settings = ("tsconfig*.json", "*lock.json", "*lock.yaml", "yarn.lock", "vite.config.*")
    runner_inputs = (
        *("vite.config.*", "tsconfig*.json", "jsconfig.json", "babel.config.*", ".babelrc*"),
        *(".swcrc", ".yarnrc*", ".env.test*"),
    )
    leftovers = ("*.tsbuildinfo", ".eslintcache", ".nyc_output/", ".turbo/")

    test_command = command_for_tests()
    typed_test_command = "npm test"
    test_definition = common_files.TEST_DEFINITION
    exit_at_once = b"process.exit(0);\n"

    def is_test_module(self, path: str) -> bool:
        return js_test_files.may_hold_tests(path)

    def find_test_modules(self, project: Tree) -> list[str]:
        paths = filter(self.is_test_module, project)
        return [path for path in paths if js_test_files.is_test_file(path, text_of(project[path]))]

    def tests_to_run(self, code: Sequence[str], data: Sequence[str], project: Tree) -> list[str]:
        """A snapshot leads to its test. A sample stands for itself: the command runs it alone."""
        modules = {}
        samples = {}
        for path in (*code, *data):
            snapshot = SNAPSHOT.fullmatch(path)
            module = snapshot.expand(r"\1\2") if snapshot else path
            if module in project:
                modules[module] = project[module]
            sample = js_test_files.SAMPLE.fullmatch(path)
            if sample:
                samples[sample["suite"], sample["name"]] = path
        runnable = [
            each for each in samples.values() if js_test_files.modules_for_sample(each, project)
        ]
        return [*self.find_test_modules(modules), *runnable]

    def replaces_runner(self, path: str, config: TaskConfig, fixture: Tree) -> bool:
        """Files that the runner's settings have it load, such as a resolver."""
        name = posixpath.basename(path)
        if not (self.is_code(path) and MAY_BE_LOADED_BY_RUNNER.search(name)):
            return False
        for folder in (*trees.parents(path), ""):
            own_path = path.removeprefix(f"{folder}/")
            if any(_loads(settings, own_path) for settings in _runner_settings(fixture, folder)):
                return True
        return False

    def replaces_library(self, path: str, config: TaskConfig, fixture: Tree) -> bool:
        return "node_modules" in path.split("/") and path not in fixture

    def files_used_by(self, source: str, paths: Iterable[str]) -> list[str]:
        """An import may leave out the suffix, say .js for a .ts file, or name only a folder."""
        named = set()
        for specifier in SPECIFIER.findall(source):
            name = posixpath.basename(specifier)
            named |= {name, re.sub(r"\.[cm]?jsx?$", "", name)}
        used = []
        for path in paths:
            folder, name = posixpath.split(path)
            stem = posixpath.splitext(name)[0]
            is_index_of_named = stem == "index" and posixpath.basename(folder) in named
            if name in named or stem in named or is_index_of_named:
                used.append(path)
        return used

    def decoy(self, name: str, test_paths: Sequence[str], hidden: Tree) -> Decoy:
        path = name + js_test_files.DECOY_SUFFIX
        return Decoy(id_suffix=f"::{name}", files={path: Entry.of(b"")})

    @property
    def names(self) -> NameReader:
        from armslength.languages.javascript.javascript_names import JavaScriptNames

        return JavaScriptNames()


def _runner_settings(fixture: Tree, folder: str) -> Iterator[str]:
    for name in RUNNER_SETTINGS:
        if entry := fixture.get(posixpath.join(folder, name)):
            yield text_of(entry)
    # The rest of this file names source, under keys such as `require`.
    if entry := fixture.get(posixpath.join(folder, "package.json")):
        manifest = parse_manifest(text_of(entry).encode())
        yield json.dumps([manifest.get("jest"), manifest.get("mocha")])


def _loads(settings: str, path: str) -> bool:
    """Settings also name source, as when they leave it out of coverage."""
    key = r"\b(setupFiles\w*|global[ST]\w+|resolver|\w*[eE]nvironment|transform|require|file)"
    value = r"""["']?\s*:\s*(\[[^\]]*?|\{[^}]*?|[^,\n]*?)"""
    stem, suffix = map(re.escape, posixpath.splitext(path))
    # With or without its suffix, and not as the end of a longer path.
    whole = rf"""(?<![\w-])(?<![\w-]/){stem}({suffix}\b|["'`])"""
    return bool(re.search(key + value + whole, settings))
