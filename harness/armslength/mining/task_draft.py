"""A commit, written out as the files of a task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from armslength.generated_study import toml
from armslength.mining.candidate import Candidate
from armslength.trees import Entry, Tree


@dataclass(frozen=True)
class TaskDraft:
    """All of a mined task but its prompt, which a model may yet rewrite."""

    candidate: Candidate
    settings: Mapping[str, Any]  # for task.toml
    fixture_files: Tree  # that hold its fixture in the study's store

    @property
    def environment_key(self) -> str:
        """The same for drafts that share an install."""
        return repr(self.settings.get("install"))

    def with_less_installed(self) -> Iterator["TaskDraft"]:
        """To try in turn if the install fails. The user's own test command may need none."""
        install = self.settings.get("install")
        if not (install and self.settings.get("test_command")) or "provides" in install:
            return
        for provides in ("toolchain", "nothing"):
            settings = {**self.settings, "install": {**install, "provides": provides}}
            yield replace(self, settings=settings)

    def study_files(self, prompt: str, prompt_by: str | None = None) -> Tree:
        name = self.candidate.name
        files = dict(self.fixture_files)
        files[f"benchmarks/{name}/task.toml"] = toml({"prompt_by": prompt_by, **self.settings})
        files[f"benchmarks/{name}/issue.md"] = Entry.of(prompt.encode())
        if self.settings.get("judged"):
            return files
        for path, entry in self.candidate.files.changed.items():
            files[f"oracles/{name}/{self._place_in_oracle(path)}"] = entry
        return files

    def _place_in_oracle(self, path: str) -> str:
        if path not in self.candidate.roles.oracle_paths:
            return f"solution/{path}"
        if path.startswith("tests/"):
            return path
        return f"files/{path}"
