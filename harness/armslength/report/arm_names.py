"""What reports call a run's arms.

`compare` and `ablate` give their arms fixed names, such as `layer`, that mean nothing to the user.
Those arms are called after what they hold. The arms of any other study keep their author's names.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol

from armslength.layers.parts import find_parts
from armslength.layers.token_estimate import estimate_tokens
from armslength.report.numbers import counted
from armslength.results.records import Results
from armslength.results.trial_records import PartDelivery
from armslength.trees import Tree

# The arms of the studies that `compare` and `ablate` write.
EMPTY = "native"
LAYER = "layer"
REDUCED = "reduced"
PREVIOUS = "previous"
SKILL = "skill"
PLUGIN = "plugin"
FORCED = "forced"
WHOLE = "whole"
TRIMMED = "trimmed"

ADDED_BY_RUN = {"placebo": "the placebo text", "aa": "the copy of the control"}


class ArmPair(Protocol):
    """Any figure that sets an arm against a control."""

    arm: str
    control: str


@dataclass(frozen=True)
class ArmName:
    """One arm in the user's words."""

    label: str  # for a table: "with CLAUDE.md"
    noun: str  # for a sentence, and always singular: "CLAUDE.md"
    is_absence: bool = False  # it is the other arms without their layer
    is_told: bool = False  # its prompt tells the agent to use the skill


@dataclass(frozen=True)
class Contrast:
    """The words for the two sides of a comparison."""

    subject: str  # "CLAUDE.md"
    against: str  # ", compared with 'native'", or nothing where the subject is added to nothing
    with_arm: str  # "with it"
    with_control: str  # "without it"


class ArmNames:
    """The names of one run's arms, and of the parts that an ablation varies."""

    def __init__(self, results: Results) -> None:
        self._parts = results.parts
        self._names = _generated_names(results)
        for arm, label in results.labels.items():
            is_already_worded = arm in (LAYER, SKILL, PLUGIN, FORCED) and arm in self._names
            if not is_already_worded:
                self._names[arm] = _given_by_user(label)
        for arm, kind in results.generated.items():
            self._names[arm] = ArmName(label=arm, noun=ADDED_BY_RUN[kind])

    def _name(self, arm: str) -> ArmName:
        return self._names.get(arm) or ArmName(label=arm, noun=f"'{arm}'")

    def label(self, arm: str) -> str:
        """For a table or a chart."""
        return self._name(arm).label

    def noun(self, arm: str) -> str:
        """As the subject or object of a sentence."""
        return self._name(arm).noun

    def heading(self, arm: str) -> str:
        """To stand alone above a verdict."""
        return self._names[arm].noun if arm in self._names else arm

    def using(self, arm: str) -> str:
        """To follow "3 trials": "with CLAUDE.md", "without CLAUDE.md" or "with 'mine'"."""
        name = self._name(arm)
        if name.is_absence:
            return name.label
        if name.is_told:
            return f"with the agent {name.label}"
        return f"with {name.noun}"

    def is_told(self, arm: str) -> bool:
        return self._name(arm).is_told

    def is_absence(self, arm: str) -> bool:
        return self._name(arm).is_absence

    def contrast(self, found: ArmPair) -> Contrast:
        if found.arm in self._parts:
            tokens = counted(self._parts[found.arm].tokens, "token")
            return Contrast(f"the part '{found.arm}' ({tokens})", "", "with it", "without it")
        subject = self.noun(found.arm)
        if self.is_absence(found.control) and self.is_told(found.arm):
            return Contrast(subject, "", "when told", self.using(found.control))
        if self.is_absence(found.control):
            return Contrast(subject, "", "with it", "without it")
        against = f", compared with {self.noun(found.control)}"
        return Contrast(subject, against, self.using(found.arm), self.using(found.control))

    def columns(self, found: ArmPair) -> tuple[str, str]:
        """Short headings for the two sides, in a table whose title names the arm."""
        if found.arm in self._parts:
            return "with", "without"
        if self.is_absence(found.control):
            return "told" if self.is_told(found.arm) else "with", "without"
        return self.label(found.arm), self.label(found.control)

    def without(self, found: ArmPair) -> str:
        """Where a rule that only the arm has is missing, such as "without the file"."""
        if not self.is_absence(found.control):
            return "without being asked"
        if PLUGIN in self._names:
            return "without the plugin"
        return "without the file" if found.arm == LAYER else "without the skill"

    def key(self) -> str | None:
        """Which name on the command line, and in the files, goes with each label."""
        pairs = []
        for arm, name in self._names.items():
            if name.label != arm:
                pairs.append(f'"{name.label}" is named {arm!r}')
        return f"In commands and files, {', and '.join(pairs)}." if pairs else None


def layer_name(parts: Sequence[PartDelivery]) -> str:
    """A layer, called after its main part: "CLAUDE.md", or "CLAUDE.md (plus 3 more parts)"."""
    plugins = tuple(part.name.partition("@")[0] + ":" for part in parts if part.kind == "plugin")
    loaded = [part for part in parts if part.kind != "file" and not part.name.startswith(plugins)]
    loaded.sort(key=lambda part: (part.kind != "instructions", -part.tokens, part.name))
    names = list(dict.fromkeys(map(_part_name, loaded)))
    if not names:
        return "the layer"
    main, *others = names
    if not others:
        return main
    if len(others) == 1:
        return f"{main} (plus {others[0]})"
    return f"{main} (plus {len(others)} more parts)"


def name_from_files(files: Tree, agent: str) -> str:
    """For a command agent, which has no rehearsal to show what it loads."""
    parts = []
    for part in find_parts(files, {}, agent):
        size = estimate_tokens(part.text, agent)
        parts.append(PartDelivery(kind=part.kind, name=part.name, state="unobserved", tokens=size))
    return layer_name(parts)


def _part_name(part: PartDelivery) -> str:
    if part.kind == "skill":
        return f"the {PurePosixPath(part.name).parent.name} skill"
    return part.name


def _generated_names(results: Results) -> dict[str, ArmName]:
    """Empty unless the arms are just those that `compare` or `ablate` would have written."""
    arms = {arm.arm for arm in results.arms}
    others = arms - {results.control} - results.generated.keys()
    if results.control == WHOLE and others == {TRIMMED} and results.setup:
        layer = _bare(layer_name(results.layers.get(WHOLE, ())))
        return {WHOLE: _plain(f"the whole {layer}"), TRIMMED: _plain(f"the trimmed {layer}")}
    if others - {FORCED} == {PLUGIN} and PLUGIN in results.labels and results.setup:
        names = _against_control(PLUGIN, results.labels[PLUGIN], results.control)
        if names and FORCED in others:
            names[FORCED] = _told_to_use(results.labels.get(FORCED, results.labels[PLUGIN]))
        return names
    if results.layers.get(EMPTY):  # someone has given it a layer
        return {}
    if others == {LAYER} and results.mined:
        layer = results.labels.get(LAYER) or layer_name(results.layers.get(LAYER, ()))
        return _against_control(LAYER, layer, results.control)
    if others - {FORCED} != {SKILL} or not results.setup:
        return {}
    skills = [part for part in results.layers.get(SKILL, ()) if part.kind == "skill"]
    skill = layer_name(skills) if skills else results.labels.get(SKILL, "the skill")
    names = _against_control(SKILL, skill, results.control)
    if names and FORCED in others:
        names[FORCED] = _told_to_use(skill)
    return names


def _told_to_use(skill: str) -> ArmName:
    return ArmName(f"told to use {skill}", f"telling the agent to use {skill}", is_told=True)


def _against_control(arm: str, layer: str, control: str | None) -> dict[str, ArmName]:
    if control == EMPTY:
        without = ArmName(f"without {layer}", f"going without {layer}", is_absence=True)
        return {arm: ArmName(f"with {layer}", layer), EMPTY: without}
    if control == REDUCED:
        return {arm: _plain(f"the whole {_bare(layer)}"), REDUCED: _plain(f"{layer} less one part")}
    if control == PREVIOUS:
        return {
            arm: _plain(f"the current {_bare(layer)}"),
            PREVIOUS: _plain(f"the previous {_bare(layer)}"),
        }
    return {}


def _given_by_user(label: str) -> ArmName:
    """Sentences add their own "with", which a label such as "with the guide" already has."""
    if label.lower().startswith("with "):
        return ArmName(label=label, noun=label[len("with ") :])
    if label.lower().startswith("without "):
        return ArmName(label=label, noun=f'"{label}"')
    return _plain(label)


def _plain(words: str) -> ArmName:
    return ArmName(label=words, noun=words)


def _bare(layer: str) -> str:
    return layer.removeprefix("the ")
