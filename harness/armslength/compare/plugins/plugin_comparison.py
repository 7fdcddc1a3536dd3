"""A plugin against no plugin, or against another version of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.compare import repository_setup
from armslength.compare.compared_arm import ComparedArm
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.plugins.tested_plugin import TestedPlugin
from armslength.compare.repository_arms import Contest
from armslength.compare.repository_layer import CompareOutcome
from armslength.compare.repository_setup import CompareOptions, accepted_cuts
from armslength.compare.setup_task import SetupProject
from armslength.compare.skills.prompt import Prompt
from armslength.compare.skills.prompt_files import WRITE_PROMPTS, read_prompts
from armslength.compare.skills.prompt_study import PromptStudy
from armslength.compare.skills.skill_comparison import write_and_run
from armslength.errors import InputError
from armslength.generated_study import refuse_layer_in_command, toml
from armslength.layers.plugin_parts import why_no_plugins
from armslength.loading.load import load_study
from armslength.loading.plugin_copies import PluginCopies, without_plugin
from armslength.loading.rule_inputs import repository_of
from armslength.mining.history import History
from armslength.report import arm_names
from armslength.run.progress import Progress
from armslength.storage import default_place
from armslength.study.config import DEFAULT_AGENT
from armslength.study.rules_file import RULES_FILE
from armslength.trees import Tree

SAME_FILES = "--against has the same files as --plugin"


@dataclass(frozen=True)
class PluginComparison:
    """What `compare --plugin` was asked for, with the plugin read."""

    tested: TestedPlugin
    earlier: TestedPlugin | None
    copies: PluginCopies
    options: CompareOptions
    progress: Progress

    @classmethod
    def of(
        cls, given: str, against: str | None, options: CompareOptions, progress: Progress
    ) -> "PluginComparison":
        _refuse_agent(options.choices.agent or DEFAULT_AGENT)
        copies = PluginCopies(options.plugins, progress.warn, progress.notify)
        tested = TestedPlugin.named(given, copies)
        earlier = TestedPlugin.named(against, copies) if against else None
        for each in filter(None, (tested, earlier)):
            refuse_layer_in_command(options.command, each.folder, each.plugin.files)
            if options.output and options.output.resolve().is_relative_to(each.folder):
                raise InputError(f"--output is inside {each.folder}. Name a folder outside it.")
        return cls(tested, earlier, copies, options, progress)

    def has_prompts_or_study(self, flags: PromptStudy) -> bool:
        """If not, only this repository's commits can make its tasks."""
        if flags.prompts or flags.study or any(self.tested.own_evals()):
            return True
        if Path("study.toml").is_file():
            return True
        if not repository_of(Path.cwd()):
            raise InputError(
                f"{self.tested.folder} has no evals. {WRITE_PROMPTS} Or run this in a repository, "
                "to test it on tasks from the commits there."
            )
        return False

    def contest(self, history: History, layer: Tree, copies: PluginCopies) -> Contest:
        """Its users install it beside what their repository has, so both arms have that."""
        copies.notify(f"Both arms get this repository's layer, and one gets {self.tested.label}.")
        layer = without_plugin(layer, self.tested.plugin.name)
        others = copies.enabled_by(layer, history.work_tree())
        copies.refuse_unknown_options([self.tested.plugin, *self.tested.needed, *others])
        tested = self.tested.without_answer_keys((), (), copies.warn)
        about = "The repository's layer, without the plugin."
        control = ComparedArm(arm_names.EMPTY, layer, about, copies.arm_folders(others))
        if self.earlier:
            earlier = self.earlier.without_answer_keys((), (), copies.warn)
            control = earlier.arm(arm_names.PREVIOUS, layer, others, copies)
        return Contest(
            control,
            tested.arm(arm_names.PLUGIN, layer, others, copies),
            place_suffix=f"-plugin-{tested.plugin.name}",
            if_alike=f"{SAME_FILES}, so nothing was run.",
            drafted_from=tested.arm(arm_names.PLUGIN, {}, (), copies),
        )

    def on_prompts(self, flags: PromptStudy, invoke: str | None) -> CompareOutcome:
        """Or on a study's tasks."""
        options, progress = self.options, self.progress
        flags = replace(flags, tested=self.tested.folder)
        prompt_files, study_folder = flags.named_sources()
        prompts = []
        for file in prompt_files:
            prompts += read_prompts(file, progress.warn)
        if not (prompt_files or study_folder):
            prompts = self.tested.own_prompts(progress.warn)
            study_folder = None if prompts else _this_study(self.tested)
        inputs, settings = flags.without_arms(prompts, study_folder, progress.warn)
        agent = options.choices.agent or repository_setup.agent_kind(settings)
        _refuse_agent(agent)
        invoked = self.tested.to_invoke(invoke) if invoke or flags.forced else ""

        control, arm = self._arms(prompts, prompt_files)
        settings |= {"control": control.name, "labels": {arm.name: arm.label}}
        unchecked = {**inputs, **control.inputs(), **arm.inputs(), "study.toml": toml(settings)}
        study = load_study(trees.overlay(unchecked))
        place = options.output or default_place(self.tested.folder, f"-{self.tested.plugin.name}")
        delivery = repository_setup.check_layers(
            place,
            {**settings, "exclude": []},
            trees.under("agent", study.trees[study.agent_files]),
            [control, arm],
            options,
            progress,
            partial(SetupProject.of_study, study),
        )
        for each in (control, arm):
            inputs |= each.inputs(accepted_cuts(delivery.get(each.name, ())))
        if invoked:
            forced = {"extends": arm.name, "description": f"Told to use {invoked}."}
            inputs[f"arms/{arm_names.FORCED}/arm.toml"] = toml({**forced, "invoke": invoked})
            settings["labels"][arm_names.FORCED] = invoked
        inputs["study.toml"] = toml(settings)
        drafter = None
        if RULES_FILE not in inputs:
            drafter = Drafter(arm.layer, control.layer, agent, flags.rules_file)
        return write_and_run(
            inputs,
            drafter,
            flags.rules_file,
            place,
            options.choices,
            options.engine,
            progress,
            delivery,
        )

    def _arms(
        self, prompts: Sequence[Prompt], prompt_files: Sequence[Path]
    ) -> tuple[ComparedArm, ComparedArm]:
        """The control, and the plugin's."""
        copies = self.copies
        copies.refuse_unknown_options([self.tested.plugin, *self.tested.needed])
        tested = self.tested.without_answer_keys(prompts, prompt_files, copies.warn)
        arm = tested.arm(arm_names.PLUGIN, {}, (), copies)
        if not self.earlier:
            return ComparedArm(arm_names.EMPTY, {}, "With no plugin."), arm
        earlier = self.earlier.without_answer_keys(prompts, prompt_files, copies.warn)
        control = earlier.arm(arm_names.PREVIOUS, {}, (), copies)
        if control.is_like(arm):
            copies.warn(f"{SAME_FILES}, so any difference is chance")
        return control, arm


def _this_study(tested: TestedPlugin) -> Path:
    if not Path("study.toml").is_file():
        raise InputError(f"None of the evals in {tested.folder} can run. {WRITE_PROMPTS}")
    return Path.cwd()


def _refuse_agent(kind: str) -> None:
    cause = why_no_plugins(AGENTS[kind])
    if cause:
        raise InputError(f"{cause}. Nothing was run.")
