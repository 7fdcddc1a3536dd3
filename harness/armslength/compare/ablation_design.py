"""A layer as arms that each have some of its parts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from armslength.analysis.part_effects import MOST_PARTS, mixes
from armslength.errors import InputError
from armslength.generated_study import arm_inputs
from armslength.layers import in_repository
from armslength.layers.in_repository import Piece
from armslength.layers.parts import find_parts, sent_parts
from armslength.layers.token_estimate import estimate_tokens
from armslength.report.numbers import counted
from armslength.study.parsing import choices
from armslength.trees import Tree

WHOLE = "whole"


def tokens_of(layer: Tree, agent: str) -> int:
    """In each request."""
    return estimate_tokens("".join(part.text for part in sent_parts(layer, {}, agent)), agent)


def pieces_to_vary(
    layer: Tree, wanted: Sequence[str], agent: str, unseen: Collection[str]
) -> dict[str, Piece]:
    """Unless some are named, those that add to each of this agent's requests."""
    read = {part for part in sent_parts(layer, {}, agent) if part.name not in unseen}

    def matters(piece: Piece) -> bool:
        return not read <= set(find_parts(in_repository.without(layer, [piece]), {}, agent))

    pieces = dict(in_repository.find_piece(name, layer) for name in wanted) or {
        name: piece for name, piece in in_repository.split_layer(layer).items() if matters(piece)
    }
    if len(pieces) < 2:
        raise InputError(
            f"There is {counted(len(pieces), 'part')} to vary. Give the instructions headings, or "
            "use `armslength compare`."
        )
    if len(pieces) > MOST_PARTS:
        raise InputError(
            f"The layer has {len(pieces)} parts, over the limit of {MOST_PARTS}. Name those to "
            f"vary with --part. {choices('', pieces)}"
        )
    return pieces


@dataclass(frozen=True)
class Design:
    layer: Tree
    pieces: Mapping[str, Piece]
    agent: str
    accepted: Sequence[str]

    def files(self, kept: Collection[str]) -> Tree:
        return in_repository.without(
            self.layer, [p for name, p in self.pieces.items() if name not in kept]
        )

    def arm(self, name: str, kept: Collection[str]) -> Tree:
        about = f"With {', '.join(kept) or 'none of the parts'}."
        return arm_inputs(name, self.files(kept), about, self.accepted)

    def mixes(self) -> dict[str, list[str]]:
        rows = [
            [name for name, has in zip(self.pieces, row, strict=True) if has]
            for row in mixes(len(self.pieces))
        ]
        return {f"mix-{number:02}" if number else WHOLE: kept for number, kept in enumerate(rows)}

    def parts(self) -> dict[str, dict[str, Any]]:
        arms, whole = self.mixes(), tokens_of(self.layer, self.agent)
        return {
            name: {
                "tokens": max(
                    whole - tokens_of(in_repository.without(self.layer, [piece]), self.agent), 0
                ),
                "arms_with": [arm for arm, kept in arms.items() if name in kept],
                "arms_without": [arm for arm, kept in arms.items() if name not in kept],
            }
            for name, piece in self.pieces.items()
        }
