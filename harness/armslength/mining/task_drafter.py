"""Writing a commit as a task: its fixture, and its settings in task.toml."""

from collections.abc import Mapping
from typing import Any

from armslength import trees
from armslength.errors import InputError
from armslength.languages.known_languages import DEFAULT_LANGUAGE
from armslength.layers.age import short_hash
from armslength.layers.named_programs import programs_named
from armslength.mining.candidate import Candidate
from armslength.mining.commit_filter import check_files
from armslength.mining.commit_trees import CommitTrees
from armslength.mining.history import History
from armslength.mining.install_table import InstallExtras, InstallTables
from armslength.mining.mining_options import MiningOptions
from armslength.mining.task_draft import TaskDraft
from armslength.mining.todays_scripts import script_files
from armslength.study import fixtures
from armslength.study.model import Study
from armslength.trees import Tree
from armslength.workbench.workbench import Workbench

MAX_FILES = trees.MAX_ENTRIES // 3


class TaskDrafter:
    """Drafts the tasks of one repository, for one study."""

    def __init__(
        self, history: History, options: MiningOptions, study: Study, workbench: Workbench
    ) -> None:
        self._history = history
        self._options = options
        if options.image:  # a wrong one is refused before any task is blamed
            workbench.engine.resolve_image(options.image)
        programs = programs_named(study, script_files(history))
        extras = InstallExtras(options.packages, programs, options.install_hosts, study.setup)
        self._install_tables = InstallTables(history, extras)
        self._has_own_runner = bool(options.test_command and (options.image or study.setup))

    def environment_of(self, candidate: Candidate) -> str | None:
        """The same for commits that are likely to share an install. It drafts nothing."""
        return self._install_tables.source_of(candidate)

    def draft(self, candidate: Candidate) -> TaskDraft:
        """May raise Dropped."""
        check_files(candidate)  # a pinned commit has passed no filter
        files = self._files_of(candidate)
        settings = {
            "test_command": self._options.test_command,
            "test_paths": [] if self._options.whole_suite else candidate.roles.test_paths,
            "public_tests": candidate.roles.public_tests,
            "removes": files.removed,
        }
        return self._draft(candidate, files.fixture, settings, self._installs(candidate))

    def _installs(self, candidate: Candidate) -> bool:
        ecosystem = candidate.language.ecosystem
        if ecosystem and ecosystem.yields_to_own_runner:
            return not self._has_own_runner
        return True

    def draft_without_oracle(self, candidate: Candidate, why: str, installs: bool) -> TaskDraft:
        fixture = self._files_of(candidate).fixture
        return self._draft(candidate, fixture, {"judged": True, "why_no_oracle": why}, installs)

    def _files_of(self, candidate: Candidate) -> CommitTrees:
        if len(candidate.files.fixture) > MAX_FILES:
            raise InputError(
                f"{self._history.root} is too large to mine: it has over {MAX_FILES:,} files."
            )
        return candidate.files

    def _draft(
        self, candidate: Candidate, fixture: Tree, of_oracle: Mapping[str, Any], installs: bool
    ) -> TaskDraft:
        digest, fixture_files = fixtures.pack(fixture)
        settings = {
            "suite": "mined",
            "commit": candidate.commit_id,
            "fixture": digest,
            "image": self._options.image,
            "layer_then": sorted(map(short_hash, candidate.files.layer_then.values())),
            **of_oracle,
        }
        install = self._install_tables.table_of(candidate, installs)
        if install:
            settings |= install.settings
            fixture_files |= install.files
        if candidate.language_name != DEFAULT_LANGUAGE:
            settings["language"] = candidate.language_name
        return TaskDraft(candidate, settings, fixture_files)
