"""The placeholder task on which layers are checked, where 'setup' needs a project to run in."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from armslength.generated_study import toml
from armslength.languages.known_languages import LANGUAGES
from armslength.mining.add_tasks import ANY_SETTINGS, ANY_TASK_FILE
from armslength.mining.history import History
from armslength.mining.install_table import without_layer
from armslength.study import fixtures
from armslength.study.model import Study
from armslength.trees import Tree


@dataclass(frozen=True)
class SetupProject:
    """It may be later than any task, since only the scripted model meets what is made from it."""

    tree: Tree
    date: datetime

    @classmethod
    def at_head(cls, history: History) -> Self:
        commit = history.commit("HEAD").hexsha
        return cls(without_layer(history, commit), history.date_of(commit))

    @classmethod
    def of_study(cls, study: Study) -> Self | None:
        for task in study.tasks.values():
            if task.config.install and task.installed:
                return cls(study.trees[task.installed], task.config.install.date)
        return None

    def tasks(self) -> list[Tree]:
        """To try in turn: with the project's toolchain, and without. None waits for an install."""
        digest, files = fixtures.pack(self.tree)
        choices = [(name, "toolchain") for name in self._languages()[:1]]
        found: list[Tree] = []
        for language, provides in [*choices, (None, "nothing")]:
            install = {"tree": digest, "date": self.date, "provides": provides}
            settings = {**ANY_SETTINGS, "language": language, "install": install}
            found.append({**files, ANY_TASK_FILE: toml(settings)})
        return found

    def _languages(self) -> list[str]:
        """Those with a project at the root, the one with the most files first."""
        sizes = {}
        for name, language in LANGUAGES.items():
            ecosystem = language.ecosystem
            if ecosystem and ecosystem.project_folder(self.tree, [""]) is not None:
                sizes[name] = sum(map(language.is_code, self.tree))
        return sorted(sizes, key=sizes.__getitem__, reverse=True)
