"""Which files of a commit are its tests, which are its source, and which are neither."""

import posixpath
import re
from functools import cached_property

from armslength import trees
from armslength.languages.common_files import CHANGELOG
from armslength.languages.inline_tests import host_path, is_part
from armslength.languages.known_languages import LANGUAGES, language_of, patterns_of_tests
from armslength.mining.commit_trees import CommitTrees
from armslength.mining.mentions import Mentions, holds_tests
from armslength.path_patterns import path_matcher
from armslength.study.config import TaskConfig
from armslength.text_search import text_of
from armslength.trees import Tree
from armslength.work.submission import TEST_DATA

# Beside the known languages, these can be mined with --test-command.
OTHER_CODE = re.compile(
    r".*\.(py[ix]|px[di]|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|cc|cpp|h|hpp|cs|swift|sh|exs?|vue)"
)
JAVASCRIPT = re.compile(r".*\.[cm]?[jt]sx?")
SUPPORT_FOLDER = re.compile(r"(docs?|examples?|benchmarks?|\.\w+)/.*")
TEST_FOLDER = re.compile(r"(.*/)?(test|testing|spec)")  # only if a file in it holds tests
HELPER_NAME = re.compile(r"util|helper|common|support|base|fixture")
SAMPLE = re.compile(r"(.*/)?(fixtures?|samples?|corpus|cases|inputs|golden)/.+")
NEEDS_NETWORK = re.compile(r"(e2e|integration)[^/]*/")


class FileRoles:
    """The role of each file that a commit changes or removes, apart from those of a layer."""

    def __init__(self, files: CommitTrees, language_name: str, has_test_command: bool) -> None:
        config = TaskConfig(language=language_name)
        self._files = files
        self._paths = files.project_paths
        self._language = language_of(config)
        self._has_test_command = has_test_command
        self._usual_patterns = patterns_of_tests(config)
        self._has_test_name = path_matcher(self._usual_patterns)

    @cached_property
    def tests(self) -> list[str]:
        """The test files that the commit adds or changes, with their data and settings."""
        return [path for path in self._test_paths if path in self._files.change.after]

    @property
    def test_paths(self) -> list[str]:
        """The files to give to the test command."""
        return [host_path(path) for path in self.test_modules]

    @cached_property
    def test_modules(self) -> list[str]:
        """Those of its tests to run. Inline tests are here as files of their own."""
        code = [path for path in self.tests if self._is_test_code(path)]
        if self._has_test_command:
            return [path for path in code if not self._is_settings_at_root(path)]
        data = [path for path in self.tests if path not in code and not self._is_support(path)]
        modules = self._language.tests_to_run(code, data, self._files.after)
        offline = [path for path in modules if not NEEDS_NETWORK.search(path)]
        return offline or modules

    @cached_property
    def sources(self) -> list[str]:
        sources = []
        for path in self._paths:
            if is_mined_code(path) and path not in self._test_paths and not self._is_support(path):
                sources.append(path)
        return sources

    @cached_property
    def oracle_paths(self) -> list[str]:
        """Its tests with their data and settings, wherever those are. It may remove some."""
        paths = list(self._test_paths)
        for path in self._other_paths:
            if not self._language.is_project_settings(path) and self._is_named_by_tests(path):
                paths.append(path)
        return paths

    @property
    def public_tests(self) -> list[str]:
        """The patterns for task.toml, or none if the usual ones are right."""
        exceptions = []
        for path in self.oracle_paths:
            if not self._has_test_name(path):
                exceptions.append(f"/{_escaped(path)}")
        for path, entry in self._code.items():
            if not self._may_be_misnamed(path) or path in self._test_paths:
                continue
            is_imported = not holds_tests(text_of(entry)) and self._source_mentions.imports(path)
            if path in self.sources or is_imported:
                exceptions.append(f"!/{_escaped(path)}")
        if not exceptions:
            return []
        return [*self._usual_patterns, *exceptions]

    def unasked_for(self, prompt: str) -> list[str]:
        """Files of the solution that neither the prompt nor the source leads an agent to."""
        source_folders = set()
        for path in self.sources:
            source_folders.update(trees.parents(path)[:1])
        prefixes = tuple(f"{folder}/" for folder in source_folders)

        unasked = []
        for path in self._other_paths:
            if path not in self._files.changed or path in self.oracle_paths:
                continue
            is_among_source = path in self._files.fixture and path.startswith(prefixes)
            if self._language.is_project_settings(path):  # as with a dependency that only tests use
                is_among_source = False
            is_named = posixpath.basename(path) in prompt or self._source_mentions.exactness(path)
            if not (is_among_source or is_named):
                unasked.append(path)
        return unasked

    @cached_property
    def _test_paths(self) -> list[str]:
        """The paths that belong to the tests by their name or place, removed ones included."""
        folders = self._other_test_folders()
        test_paths = []
        for path in self._paths:
            if self._has_test_name(path):
                is_test = not self._is_misnamed(path)
            elif path.startswith(folders):
                is_test = not (is_mined_code(path) and self._source_mentions.imports(path))
            else:
                is_test = self._is_test_input(path) or self._is_only_for_tests(path)
            if is_test:
                test_paths.append(path)
        return test_paths

    @cached_property
    def _other_paths(self) -> list[str]:
        """What else it changes that tests could depend on: data, documents and settings."""
        known = {*self._test_paths, *self.sources}
        return [path for path in self._paths if path not in known and not CHANGELOG.search(path)]

    def _other_test_folders(self) -> tuple[str, ...]:
        """Folders such as src/testing/, where the commit changes a file that holds tests."""
        folders = []
        for path in self._paths:
            folder = posixpath.dirname(path)
            if not (self._has_test_name(path) and TEST_FOLDER.fullmatch(folder)):
                continue
            if self._holds_tests(path):
                folders.append(f"{folder}/")
        return tuple(folders)

    def _is_in_test_folder(self, path: str) -> bool:
        return self._has_test_name(posixpath.join(posixpath.dirname(path), "_"))

    def _holds_tests(self, path: str) -> bool:
        return any(map(holds_tests, self._files.change.texts(path)))

    def _is_support(self, path: str) -> bool:
        """Whether it is in the documentation, the examples or the project's tooling."""
        return bool(SUPPORT_FOLDER.fullmatch(path)) or path in self._language.build_scripts

    def _is_test_code(self, path: str) -> bool:
        if self._is_support(path) or TEST_DATA.fullmatch(path):
            return False
        return is_mined_code(path) and self._has_test_name(path)

    def _is_settings_at_root(self, path: str) -> bool:
        return "/" not in path and self._language.configures_tests(path)

    def _looks_like_source(self, path: str) -> bool:
        if self._has_test_name(path) or self._is_support(path) or TEST_DATA.fullmatch(path):
            return False
        return is_mined_code(path)

    def _is_test_input(self, path: str) -> bool:
        """Whether it is the tests' data or settings, or code that only they read as a sample."""
        if TEST_DATA.fullmatch(path) or self._language.is_test_settings(path):
            return True
        if not (is_mined_code(path) and SAMPLE.fullmatch(path)):
            return False
        return self._is_named_by_tests(path) and not self._source_mentions.imports(path)

    def _is_only_for_tests(self, path: str) -> bool:
        inline = self._language.inline_tests
        if not inline or self._has_test_command or not self._language.is_code(path):
            return False
        return inline.is_only_for_tests(path, self._files.after)

    def _may_be_misnamed(self, path: str) -> bool:
        if not (self._language.is_code(path) or JAVASCRIPT.fullmatch(path)) or is_part(path):
            return False
        if not self._has_test_name(path) or self._is_in_test_folder(path):
            return False
        return not self._language.configures_tests(path)

    def _is_misnamed(self, path: str) -> bool:
        """Whether it is source that only has a test's name, as ab_test.py may."""
        if not self._may_be_misnamed(path) or self._holds_tests(path):
            return False
        if self._source_mentions.imports(path):
            return True
        if HELPER_NAME.search(posixpath.basename(path)) or not self._test_mentions.imports(path):
            return False
        # Only tests import it. It may be their helper, unless they are elsewhere or test it alone.
        if any(map(self._is_in_test_folder, self._paths)):
            return True
        return not any(map(self._looks_like_source, self._paths))

    def _is_named_by_tests(self, path: str) -> bool:
        return self._test_mentions.exactness(path) > self._source_mentions.exactness(path)

    @cached_property
    def _code(self) -> Tree:
        """All of the project's code, after the commit."""
        return {path: entry for path, entry in self._files.after.items() if is_mined_code(path)}

    @cached_property
    def _source_mentions(self) -> Mentions:
        paths = filter(self._looks_like_source, self._code)
        return Mentions(text_of(self._code[path]) for path in paths)

    @cached_property
    def _test_mentions(self) -> Mentions:
        paths = filter(self._has_test_name, self._code)
        return Mentions(text_of(self._code[path]) for path in paths)


def is_mined_code(path: str) -> bool:
    if OTHER_CODE.fullmatch(path):
        return True
    return any(language.is_code(path) for language in LANGUAGES.values())


def _escaped(path: str) -> str:
    """As a gitignore pattern that matches nothing else."""
    return re.sub(r"([\\*?\[\] ])", r"\\\1", path)
