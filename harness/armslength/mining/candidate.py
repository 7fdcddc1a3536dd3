"""A commit that is being considered as a task."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse

from armslength import trees
from armslength.languages.known_languages import LANGUAGES, recognise_language
from armslength.languages.language import name_matches
from armslength.mining import commit_messages
from armslength.mining.commit_trees import CommitTrees
from armslength.mining.file_roles import FileRoles, is_mined_code
from armslength.mining.history import Change
from armslength.mining.inline_split import with_tests_apart
from armslength.mining.prompts.clarity import clarity_of
from armslength.mining.prompts.code_change import CodeChange, FileVersions
from armslength.mining.prompts.free_prompt import FreePrompt

MAX_NAME_LENGTH = 60
TRANSLATIONS = re.compile(r"(.*/)?(locales?|i18n|langs?|messages)/(.*/)?en\b.*\.(json|ya?ml)")


class Candidate:
    """A commit, with its language and the roles of its files."""

    def __init__(self, change: Change, has_test_command: bool) -> None:
        if not has_test_command:  # such a command gets whole files
            change = with_tests_apart(change)
        self.change = change
        self.has_test_command = has_test_command
        self.files = CommitTrees(change)
        self.language_name = recognise_language(self.files.project_paths)
        self.language = LANGUAGES[self.language_name]
        self.roles = FileRoles(self.files, self.language_name, has_test_command)

    @property
    def commit_id(self) -> str:
        return self.change.commit.hexsha

    @cached_property
    def name(self) -> str:
        """The task's name."""
        words = re.findall(r"[a-z0-9]+", self.subject.lower())
        return "-".join([self.commit_id[:8], *words[:5]])[:MAX_NAME_LENGTH]

    @cached_property
    def subject(self) -> str:
        message = commit_messages.description(self.change) or self.change.message
        return message.partition("\n")[0]

    @cached_property
    def free_prompt(self) -> FreePrompt:
        """The one that is made with no model."""
        return FreePrompt(self.change, self._code_change())

    @property
    def prompt(self) -> str:
        return self.free_prompt.text

    @cached_property
    def clarity(self) -> float:
        """How well that prompt says what is wanted, from 0 to 1."""
        return clarity_of(self.free_prompt)

    @property
    def has_known_language(self) -> bool:
        """False if its language is only the default, and none of its source is in it."""
        language = self.language
        if any(map(language.is_code, self.roles.sources)):
            return True
        if not any(map(language.is_test_module, self.roles.tests)):
            return False
        return any(language.compiles(path, self.files.fixture) for path in self.roles.sources)

    @cached_property
    def project_folder(self) -> str | None:
        """Where its package manager runs: in a folder that holds its source and its tests."""
        ecosystem = self.language.ecosystem
        if not ecosystem:
            return None
        shared = set(trees.parents(self.roles.sources[0]))
        if self.roles.test_modules:
            shared &= set(trees.parents(self.roles.test_modules[0]))
        return ecosystem.project_folder(self.files.fixture, [*sorted(shared, reverse=True), ""])

    def _code_change(self) -> CodeChange:
        def versions(paths: Iterable[str]) -> list[FileVersions]:
            return [FileVersions(path, *self.change.texts(path)) for path in paths]

        roles = self.roles
        # Of test modules, only those that are run can need anything.
        unrun = set(filter(self.language.is_test_module, roles.tests)) - set(roles.test_modules)
        tests = [path for path in roles.tests if path not in unrun]
        ecosystem = self.language.ecosystem
        manifests = ecosystem.dependency_files if ecosystem else ()
        return CodeChange(
            sources=versions(roles.sources),
            tests=list(map(self._test_versions, filter(is_mined_code, tests))),
            test_data=versions(filterfalse(is_mined_code, tests)),
            translations=versions(filter(TRANSLATIONS.fullmatch, self.change.after)),
            changes_dependencies=any(name_matches(path, manifests) for path in self.change.after),
        )

    def _test_versions(self, path: str) -> FileVersions:
        """What a new file takes from one that the commit removes is not new."""
        old, new = self.change.texts(path)
        if not old:
            removed = filter(self.language.is_test_module, self.files.removed)
            old = "\n".join(self.change.texts(each)[0] for each in removed)
        return FileVersions(path, old, new)
