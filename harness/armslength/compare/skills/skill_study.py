"""A study of a skill against no skill, or against another version of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents import all_places, folders_for_a_skill, known_agents, read_front_matter
from armslength.agents.places import any_text
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.skills.answer_keys import without_answer_keys
from armslength.compare.skills.prompt import Prompt
from armslength.compare.skills.prompt_files import find_evals, read_prompts, why_no_evals
from armslength.compare.skills.skill_folder import SKILL, Skill, Warn, read_skill
from armslength.errors import InputError
from armslength.generated_study import agent_of, arm_inputs, borrowed, refuse_layer_in_command, toml
from armslength.layers.parts import find_parts
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.rule_inputs import read_rule_inputs
from armslength.loading.secret_rule import with_secrets
from armslength.study.config import AgentKind
from armslength.study.rules_file import REPOSITORY_RULES_FILE, RULES_FILE, with_rule_inputs
from armslength.text_search import text_of
from armslength.trees import Entry, Tree


@dataclass(frozen=True)
class SkillStudy:
    """What `compare --skill` was asked for."""

    skill: Path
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
        """By default the skill's own, which need not exist. A repository's is not about a skill."""
        folder = self.skill if self.skill.is_dir() else self.skill.parent
        return self.rules or folder / REPOSITORY_RULES_FILE

    def inputs(self, warn: Warn) -> Tree:
        prompt_files, study_folder = self._sources()
        left_out = [*prompt_files, self.rules_file]
        skill = read_skill(self.skill, left_out, warn)
        refuse_layer_in_command(self.command, skill.folder, skill.files)
        inputs: dict[str, Entry] = {}
        settings: dict[str, Any] = {"repeats": 1}
        if study_folder:
            inputs, settings = borrowed(load_study(read_inputs(study_folder, warn)))
        if self.rules or self.rules_file.exists():
            inputs = with_rule_inputs(inputs, read_rule_inputs(self.rules_file))

        prompts = []
        for file in prompt_files:
            prompts += read_prompts(file, warn)
        for prompt in prompts:
            place = f"benchmarks/{prompt.name}"
            if place in inputs:
                warn(f"the prompt {prompt.name} is given twice, and is used once")
            else:
                inputs |= trees.under(place, self._task(prompt))

        skill = _without_answer_keys(skill, self.skill, prompts, warn)
        inputs |= _arm("skill", skill, f"With {skill.name}.")
        if self.forced:
            inputs |= _forced_arm(skill)
        if self.against:
            other = read_skill(self.against, left_out, warn)
            refuse_layer_in_command(self.command, other.folder, other.files)
            other = _without_answer_keys(other, self.against, prompts, warn)
            if trees.digest(other.files) == trees.digest(skill.files):
                warn("--against has the same files as --skill, so any difference is chance")
            inputs |= _arm("previous", other, f"With the other version of {other.name}.")
            settings["control"] = "previous"
        else:
            inputs["arms/native/arm.toml"] = toml({"description": "With no skill."})
            settings["control"] = "native"

        is_judged = not study_folder or any(prompt.should_trigger is None for prompt in prompts)
        settings["analysis"] = {"primary": "preference" if is_judged else "oracle"}
        settings["labels"] = {"skill": f"the {skill.name} skill"}
        settings["setup"] = "\n".join(filter(None, (settings.get("setup"), self.setup)))
        settings["prices"] = {**settings.get("prices", {}), **self.prices}
        agent, agent_files = agent_of(None if study_folder else self.agent, self.command)
        settings = with_secrets(settings | agent, self.secrets)
        return {**inputs, **agent_files, "study.toml": toml(settings)}

    def drafter(self, inputs: Tree) -> Drafter | None:
        """For the study with these inputs, unless it has rules."""
        if RULES_FILE in inputs:
            return None
        study = load_study(trees.overlay(inputs))
        skill = study.trees[study.arms["skill"].files]
        earlier = study.trees[study.arms[study.control].files]
        return Drafter(skill, earlier, self.agent or study.config.agent.kind, self.rules_file)

    def _sources(self) -> tuple[list[Path], Path | None]:
        """The files of prompts, and the study. With neither, the skill's evals or this study."""
        studies = [path for path in self.prompts if (path / "study.toml").is_file()]
        files = [path for path in self.prompts if path not in studies]
        if self.study:
            studies.append(self.study)
        if len(studies) > 1:
            raise InputError("Tasks can come from one study only. Leave the others out.")
        if studies:
            return files, studies[0]
        files = files or find_evals(self.skill)
        if files:
            return files, None
        if Path("study.toml").is_file():
            return [], Path.cwd()
        read_skill(self.skill, (), lambda message: None)  # a fault of its own comes first
        raise InputError(why_no_evals(self.skill))

    def _task(self, prompt: Prompt) -> Tree:
        config = {
            "judged": True,
            "suite": "prompts" if prompt.should_trigger is None else "triggers",
            "should_trigger": prompt.should_trigger,
            "image": self.image,
            "expected": prompt.expected,
            "expectations": list(prompt.expectations),
        }
        issue = Entry.of(f"{prompt.text.strip()}\n".encode())
        return {"task.toml": toml(config), "issue.md": issue, **trees.under("base", prompt.files)}


def _without_answer_keys(
    skill: Skill, folder: Path, prompts: Sequence[Prompt], warn: Warn
) -> Skill:
    texts = [prompt.text for prompt in prompts]
    return replace(skill, files=without_answer_keys(skill.files, texts, str(folder), warn))


def _arm(name: str, skill: Skill, description: str) -> dict[str, Entry]:
    """One copy, and links to it where other agents look, so that each can run the study."""
    place, *others = [f"{folder}/{skill.name}" for folder in folders_for_a_skill()]
    layer = dict(trees.under(place, skill.files))
    for other in others:
        layer[other] = Entry.link("../" * other.count("/") + place)
    # The agents accept a long description and shorten it, so it is tested as it arrives.
    accepted = [f".*/skills/{skill.name}/{SKILL}"] if _is_only_too_long(skill) else []
    inputs = arm_inputs(name, layer, description, accepted)
    home = _home(skill)
    if home:
        inputs |= trees.under(f"arms/{name}/home", home)
    return inputs


def _callable_by_name(skill: Skill) -> dict[str, Entry]:
    """Some agents invoke a skill by its `name`, so the forced arm's copy needs a plain one."""
    document = read_front_matter(skill.files[SKILL].read().decode())
    if document.text("name") in ("", skill.name):
        return {}
    header = re.sub(r"(?m)^name:.*(\n[ \t]+.*)*", f"name: {skill.name}", document.header)
    renamed = Entry.of((header + document.body).encode())
    return {f"arms/forced/files/{folders_for_a_skill()[0]}/{skill.name}/{SKILL}": renamed}


def _is_only_too_long(skill: Skill) -> bool:
    files = {
        f"{folder}/{skill.name}/{SKILL}": skill.files[SKILL] for folder in folders_for_a_skill()
    }
    parts = []
    for agent in known_agents():
        parts += find_parts(files, {}, agent.kind)
    if any(part.flaw for part in parts):
        return False
    longest = max((part.text for part in parts), key=len, default="")
    return any(agent.reader.cuts_description(longest) for agent in known_agents())


def _home(skill: Skill) -> dict[str, Entry]:
    """A skill may name its own files by where its author installed it, as in ~/.claude/skills.

    They are put there too, but for SKILL.md, with which the agent would find a second skill.
    """
    skills = any_text(all_places().skill_folders)
    installed = re.compile(rf"(?:~|\$\{{?HOME\}}?)\"?/({skills}/{skill.name})(?![\w-])")
    files = trees.files(skill.files)
    others = {path: entry for path, entry in files.items() if path.split("/")[-1] != SKILL}
    if not others:
        return {}
    home: dict[str, Entry] = {}
    for entry in files.values():
        for place in set(installed.findall(text_of(entry))):
            home |= trees.under(place, others)
    return home


def _forced_arm(skill: Skill) -> dict[str, Entry]:
    """The agent is told to use the skill."""
    settings = {
        "extends": "skill",
        "description": f"Told to use {skill.name}.",
        "invoke": skill.name,
    }
    return {"arms/forced/arm.toml": toml(settings), **_callable_by_name(skill)}
