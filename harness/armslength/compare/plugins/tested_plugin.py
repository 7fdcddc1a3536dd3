"""The plugin that `--plugin` names, and the arms that have it."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from armslength.agents.claude_plugins.components import Component, components_of
from armslength.agents.claude_plugins.plugin import MANIFEST, MARKETPLACE, NAME, Plugin
from armslength.compare.compared_arm import ComparedArm
from armslength.compare.skills.answer_keys import without_answer_keys
from armslength.compare.skills.prompt import Prompt
from armslength.compare.skills.prompt_files import find_evals, has_prompts, read_prompts
from armslength.compare.skills.skill_folder import Warn, check_size
from armslength.errors import InputError, first_few
from armslength.loading.plugin_copies import PluginCopies
from armslength.loading.plugin_folder import read_plugin, with_links_followed
from armslength.trees import Tree

# Its hooks and servers are found through these, and its packages are declared in them.
ALWAYS_NEEDED = (MANIFEST, MARKETPLACE, "settings.json", "package.json", "pyproject.toml")


@dataclass(frozen=True)
class TestedPlugin:
    """A plugin, with the plugins that it depends on."""

    plugin: Plugin
    needed: Sequence[Plugin]
    folder: Path

    @classmethod
    def named(cls, given: str, copies: PluginCopies) -> "TestedPlugin":
        """By its folder, as NAME@FOLDER of a marketplace, or as NAME@MARKETPLACE if installed."""
        name, _, place = given.partition("@")
        if Path(given).exists() or not (place and NAME.fullmatch(name)):
            name, place = "", given
        near = []
        plugin = None
        folder = Path(place).expanduser()
        if name and not folder.exists():
            plugin = copies.find(given)
            if not plugin:
                raise InputError(f"{given} is neither installed nor a folder. Name its folder.")
        else:
            plugin, source = read_plugin(folder, name, copies.warn)
            near.append(source)
        assert plugin.origin
        check_size(given, plugin.files)
        needed = copies.with_dependencies(plugin.dependencies, near, {})
        return cls(plugin, [each for each in needed if each.name != plugin.name], plugin.origin)

    @property
    def label(self) -> str:
        return f"the {self.plugin.prefix} plugin"

    @property
    def components(self) -> list[Component]:
        return components_of(with_links_followed(self.plugin))

    def arm(
        self, name: str, files: Tree, others: Sequence[Plugin], copies: PluginCopies
    ) -> ComparedArm:
        """With these files and these other plugins, which the control has too."""
        plugins = {each.name: each for each in (*self.needed, *others, self.plugin)}
        return ComparedArm(
            name,
            files,
            f"With {self.label}, version {self.plugin.version}.",
            copies.arm_folders(list(plugins.values())),
            tested_plugin=self.plugin,
            label=self.label,
        )

    def own_evals(self) -> tuple[list[Path], list[Path]]:
        """Its own, and those of its skills."""
        own = [self.folder / name for name in self.plugin.eval_folders]
        own = [folder for folder in own if has_prompts(folder)] or find_evals(self.folder)
        of_skills = []
        for part in self.components:
            if part.kind == "skill":
                of_skills += find_evals(self.folder / posixpath.dirname(part.path))
        return own, [path for path in of_skills if path not in own]

    def own_prompts(self, warn: Warn) -> list[Prompt]:
        own, of_skills = self.own_evals()
        has_one_skill = sum(part.kind == "skill" for part in self.components) == 1
        prompts = []
        for path in (*own, *of_skills):
            found = read_prompts(path, warn)
            kept = [prompt for prompt in found if prompt.should_trigger is None]
            if path in own or has_one_skill:
                kept = found
            elif kept != found:
                # Another of the plugin's skills would count as this one's hit or false alarm.
                warn(f"the trigger queries in {path} are left out. Test them with --skill.")
            prompts += kept
        return prompts

    def without_answer_keys(
        self, prompts: Sequence[Prompt], prompt_files: Sequence[Path], warn: Warn
    ) -> "TestedPlugin":
        given = [file.resolve() for file in prompt_files]
        files = {}
        for path, entry in self.plugin.files.items():
            if not any((self.folder / path).is_relative_to(file) for file in given):
                files[path] = entry
        loaded = {part.path for part in self.components}.union(ALWAYS_NEEDED)
        texts = [prompt.text for prompt in prompts]
        files = dict(without_answer_keys(files, texts, str(self.folder), warn, loaded))
        return replace(self, plugin=replace(self.plugin, files=files))

    def to_invoke(self, name: str | None) -> str:
        """The skill or command of this name, or its only one."""
        labels = [part.labels[0] for part in self.components if part.kind in ("skill", "command")]
        labels = sorted(set(labels))
        chosen = labels
        if name:
            wanted = name.removeprefix("/")
            chosen = [label for label in labels if wanted in (label, label.partition(":")[2])]
        if len(chosen) == 1:
            return chosen[0]
        if not labels:
            raise InputError("The plugin has no skill or command to invoke. Leave that flag out.")
        raise InputError(f"Say which to invoke, with --invoke NAME: {first_few(labels, 20)}")
