"""Arms that a run makes for itself: a placebo, and a second copy of the control."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from armslength.errors import InputError
from armslength.layers.parts import Part, sent_parts
from armslength.results.records import Generated
from armslength.study.model import Arm, Study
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
    for time, place, fact in zip(*map(itertools.cycle, (TIMES, PLACES, FACTS)), strict=True):
        if len(text) >= size:
            break
        text += f"In {time}, {fact.format(place)}.\n"
    return text[:size]


def with_controls(
    study: Study, kinds: Collection[Generated], arms: Sequence[str], agent: str
) -> Study:
    """Each is named for its kind. `arms` are those of the run, or none for all."""
    for name in set(kinds) & study.arms.keys():
        raise InputError(f"--{name} adds an arm of that name, and arms/{name} exists. Rename it.")
    made = {}
    if "aa" in kinds:
        made["aa"] = replace(study.arms[study.control], name="aa", former_names=())
    if "placebo" in kinds:
        names = [
            name for name in study.arms if name != study.control and (name in arms or not arms)
        ]
        made["placebo"] = _placebo(study, [study.arms[name] for name in names], agent)
    return replace(study, arms={**study.arms, **made})


def _placebo(study: Study, arms: Sequence[Arm], agent: str) -> Arm:
    """As long as the longest layer's text in each request, and in the same place."""
    store = study.trees

    def sent(arm: Arm) -> list[Part]:
        return sent_parts(store[arm.files], store[arm.home], agent)

    def size(*texts: str) -> int:
        return len("".join(texts).encode())

    sizes = {arm.name: size(arm.preamble, *(part.text for part in sent(arm))) for arm in arms}
    if not any(sizes.values()):
        raise InputError(
            "--placebo copies the length of a layer, and no arm but the control has any text "
            "in each request. Add such an arm, or leave the flag out."
        )
    model = max(arms, key=lambda arm: sizes[arm.name])
    in_files = sizes[model.name] - size(model.preamble)
    files: dict[str, Entry] = {}
    for name in ("CLAUDE.md", "AGENTS.md"):
        if in_files and not files and any(part.name == name for part in sent(model)):
            files[name] = Entry.of(neutral_text(in_files).encode())
    preamble = neutral_text(sizes[model.name])[in_files if files else 0 :]
    description = f"Neutral text, as long as the layer of {model.name}."
    layer, home = store.add(files), store.add({})
    return Arm("placebo", description, preamble, "", (), layer, home, model.accept_cuts)
