"""A commit that is being considered as a task."""

import re
from functools import cached_property

from armslength.languages.known_languages import LANGUAGES, recognise_language
from armslength.mining import commit_messages
from armslength.mining.commit_trees import CommitTrees
from armslength.mining.file_roles import FileRoles
from armslength.mining.history import Change
from armslength.mining.inline_split import with_tests_apart

MAX_NAME_LENGTH = 60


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
    def prompt(self) -> str:
        """The one that is made from the commit's own words."""
        return commit_messages.prompt(self.change)

    @property
    def has_known_language(self) -> bool:
        """False if its language is only the default, and none of its source is in it."""
        return any(map(self.language.is_code, self.roles.sources))
