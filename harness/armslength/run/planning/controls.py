"""Arms that a run makes for itself: a placebo, and a second copy of the control."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import cycle

from armslength.agents import AGENTS
from armslength.errors import InputError
from armslength.layers.always_sent import sent_parts
from armslength.layers.part import Part
from armslength.results.records import Generated
from armslength.study.model import Arm, Study, TreeStore
from armslength.trees import Entry

PLACES = ("harbour", "orchard", "valley", "market", "meadow", "river", "square")
TIMES = ("spring", "summer", "autumn", "winter", "the morning")
FACTS = (
    "the {} is quiet, and the light changes slowly",
    "a path runs beside the {} and past a low stone wall",
    "clouds pass over the {} from the west",
    "the trees near the {} stand in two rows",
    "the {} can be seen from the hill",
    "a few birds gather at the edge of the {}",
    "the air around the {} is mild",
    "the road to the {} bends twice",
    "there is a wooden bench not far from the {}",
    "grass grows along one side of the {}",
    "the houses by the {} have grey roofs",
)


def neutral_text(size: int) -> str:
    """Plain prose that asks for nothing. Runs are resumed with it, so it must never change."""
    text = ""
    for time, place, fact in zip(cycle(TIMES), cycle(PLACES), cycle(FACTS)):
        if len(text) >= size:
            break
        text += f"In {time}, {fact.format(place)}.\n"
    return text[:size]


def with_controls(
    study: Study, kinds: Collection[Generated], arms: Sequence[str], agent: str
) -> Study:
    """The study with a generated arm named for each kind. `arms` are the run's, or none for all."""
    for kind in kinds:
        if kind in study.arms:
            raise InputError(
                f"--{kind} adds an arm of that name, and arms/{kind} exists. Rename that folder."
            )
    generated = {}
    if "aa" in kinds:
        generated["aa"] = replace(study.arms[study.control], name="aa", former_names=())
    if "placebo" in kinds:
        compared = []
        for name, arm in study.arms.items():
            if name != study.control and (name in arms or not arms):
                compared.append(arm)
        generated["placebo"] = _placebo(study.trees, compared, agent)
    return replace(study, arms={**study.arms, **generated})


def _placebo(store: TreeStore, arms: Sequence[Arm], agent: str) -> Arm:
    """As long as the longest layer's text in each request, in the same place and model."""
    parts = {}
    for arm in arms:
        parts[arm.name] = sent_parts(store[arm.files], store[arm.home], arm.agent or agent)
    sizes = {arm.name: len(arm.preamble.encode()) + _size(parts[arm.name]) for arm in arms}
    if not any(sizes.values()):
        raise InputError(
            "--placebo copies the length of a layer, but no arm other than the control adds text "
            "to each request. Add such an arm, or leave the flag out."
        )
    if len({(arm.agent or agent, arm.model) for arm in arms if sizes[arm.name]}) > 1:
        raise InputError(
            "--placebo stands in for a layer under the same agent and model, and these layers "
            "have several. Choose the arms of one with --arm, or leave the flag out."
        )
    longest = max(arms, key=lambda arm: sizes[arm.name])
    bytes_in_files = _size(parts[longest.name])
    file_name = _instruction_file(parts[longest.name])
    files: dict[str, Entry] = {}
    preamble = neutral_text(sizes[longest.name])
    if bytes_in_files and file_name:
        files[file_name] = Entry.of(preamble[:bytes_in_files].encode())
        preamble = preamble[bytes_in_files:]
    return Arm(
        name="placebo",
        description=f"Neutral text, as long as the layer of {longest.name}.",
        preamble=preamble,
        preflight="",
        receipts=(),
        files=store.add(files),
        home=store.add({}),
        accept_cuts=longest.accept_cuts,
        agent=longest.agent,
        model=longest.model,
    )


def _size(parts: Sequence[Part]) -> int:
    return sum(len(part.text.encode()) for part in parts)


def _instruction_file(parts: Sequence[Part]) -> str | None:
    """The first agent's usual instruction file that is among these parts."""
    names = {part.name for part in parts}
    for agent in AGENTS.values():
        for name in agent.places.main_instructions:
            if name in names:
                return name
    return None
