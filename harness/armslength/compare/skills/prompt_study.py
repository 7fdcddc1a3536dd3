"""What the studies of a skill and of a plugin share: their tasks and their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.compare.skills.prompt import Prompt
from armslength.compare.skills.skill_folder import Warn
from armslength.errors import InputError
from armslength.generated_study import agent_of, borrowed, toml
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.rule_inputs import read_rule_inputs
from armslength.loading.secret_rule import with_secrets
from armslength.study.config import AgentKind
from armslength.study.rules_file import REPOSITORY_RULES_FILE, with_rule_inputs
from armslength.trees import Entry, Tree


@dataclass(frozen=True)
class PromptStudy:
    """The flags of a comparison on prompts, or on a study's tasks."""

    tested: Path
    against: Path | None = None
    prompts: Sequence[Path] = ()
    study: Path | None = None  # whose tasks and settings to use
    forced: bool = False
    agent: AgentKind | None = None
    command: str | None = None
    image: str | None = None
    setup: str | None = None
    prices: Mapping[str, Any] = field(default_factory=dict)
    secrets: Sequence[str] = ()  # the names of variables to pass to the agent
    rules: Path | None = None

    @property
    def rules_file(self) -> Path:
        """By default its own, which need not exist. A repository's is about another layer."""
        folder = self.tested if self.tested.is_dir() else self.tested.parent
        return self.rules or folder / REPOSITORY_RULES_FILE

    def named_sources(self) -> tuple[list[Path], Path | None]:
        """The files of prompts, and the study."""
        studies = [path for path in self.prompts if (path / "study.toml").is_file()]
        files = [path for path in self.prompts if path not in studies]
        if self.study:
            studies.append(self.study)
        if len(studies) > 1:
            raise InputError("Tasks can come from one study only. Leave the others out.")
        return files, studies[0] if studies else None

    def without_arms(
        self, prompts: Sequence[Prompt], study_folder: Path | None, warn: Warn
    ) -> tuple[dict[str, Entry], dict[str, Any]]:
        """The study's inputs, and the settings for its study.toml."""
        inputs: dict[str, Entry] = {}
        settings: dict[str, Any] = {"repeats": 1}
        if study_folder:
            inputs, settings = borrowed(load_study(read_inputs(study_folder, warn)))
        if self.rules or self.rules_file.exists():
            inputs = with_rule_inputs(inputs, read_rule_inputs(self.rules_file))
        for prompt in prompts:
            place = f"benchmarks/{prompt.name}"
            if place in inputs:
                warn(f"the prompt {prompt.name} is given twice, and is used once")
            else:
                inputs |= trees.under(place, self._task(prompt))

        is_judged = not study_folder or any(prompt.should_trigger is None for prompt in prompts)
        settings["analysis"] = {"primary": "preference" if is_judged else "oracle"}
        settings["setup"] = "\n".join(filter(None, (settings.get("setup"), self.setup)))
        settings["prices"] = {**settings.get("prices", {}), **self.prices}
        agent, agent_files = agent_of(None if study_folder else self.agent, self.command)
        return {**inputs, **agent_files}, with_secrets(settings | agent, self.secrets)

    def _task(self, prompt: Prompt) -> Tree:
        config = {
            "judged": True,
            "suite": "prompts" if prompt.should_trigger is None else "triggers",
            "should_trigger": prompt.should_trigger,
            "image": self.image,
            "expected": prompt.expected,
            "expectations": list(prompt.expectations),
            **prompt.limits.task_settings,
        }
        issue = Entry.of(f"{prompt.text.strip()}\n".encode())
        return {"task.toml": toml(config), "issue.md": issue, **trees.under("base", prompt.files)}
