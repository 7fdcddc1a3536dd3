"""A study of a skill against no skill, or against another version of it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from armslength import trees
from armslength.agents import all_places, folders_for_a_skill, known_agents, read_front_matter
from armslength.agents.places import any_text
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.skills.answer_keys import without_answer_keys
from armslength.compare.skills.prompt import Prompt
from armslength.compare.skills.prompt_files import find_evals, read_prompts, why_no_evals
from armslength.compare.skills.prompt_study import PromptStudy
from armslength.compare.skills.skill_folder import SKILL, Skill, Warn, read_skill
from armslength.errors import InputError
from armslength.generated_study import arm_inputs, refuse_layer_in_command, toml
from armslength.layers.parts import find_parts
from armslength.loading.load import load_study
from armslength.study.rules_file import RULES_FILE
from armslength.text_search import text_of
from armslength.trees import Entry, Tree


class SkillStudy(PromptStudy):
    """What `compare --skill` was asked for."""

    def inputs(self, warn: Warn) -> Tree:
        prompt_files, study_folder = self._sources()
        left_out = [*prompt_files, self.rules_file]
        skill = read_skill(self.tested, left_out, warn)
        refuse_layer_in_command(self.command, skill.folder, skill.files)
        prompts = []
        for file in prompt_files:
            prompts += read_prompts(file, warn)
        inputs, settings = self.without_arms(prompts, study_folder, warn)

        skill = _without_answer_keys(skill, self.tested, prompts, warn)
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
        settings["labels"] = {"skill": f"the {skill.name} skill"}
        return {**inputs, "study.toml": toml(settings)}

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
        files, study = self.named_sources()
        if files or study:
            return files, study
        files = find_evals(self.tested)
        if files:
            return files, None
        if Path("study.toml").is_file():
            return [], Path.cwd()
        read_skill(self.tested, (), lambda message: None)  # a fault of its own comes first
        raise InputError(why_no_evals(self.tested))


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
    cutting = [agent for agent in known_agents() if agent.reader.max_description]
    parts = []
    for agent in cutting:
        parts += find_parts(files, {}, agent.kind)
    if any(part.flaw for part in parts):
        return False
    longest = max((part.text for part in parts), key=len, default="")
    return any(agent.reader.cuts_description(longest) for agent in cutting)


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
