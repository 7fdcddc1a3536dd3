"""A layer as arms that each have some of its parts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from armslength.analysis.part_effects import MOST_PARTS, mixes
from armslength.errors import InputError
from armslength.generated_study import arm_inputs
from armslength.layers.always_sent import sent_parts
from armslength.layers.parts import find_parts
from armslength.layers.pieces import Piece, find_piece, piece_texts, split_layer, without_pieces
from armslength.layers.token_estimate import estimate_tokens
from armslength.report.numbers import counted
from armslength.study.parsing import choices
from armslength.text_search import find_quote
from armslength.trees import Tree

WHOLE = "whole"


def tokens_of(layer: Tree, agent: str) -> int:
    """In each request."""
    return estimate_tokens("".join(part.text for part in sent_parts(layer, {}, agent)), agent)


def pieces_to_vary(
    layer: Tree, wanted: Sequence[str], agent: str, unseen: Collection[str]
) -> dict[str, Piece]:
    if wanted:
        pieces = dict(find_piece(name, layer) for name in wanted)
    else:
        pieces = _pieces_in_each_request(layer, agent, unseen)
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


def _pieces_in_each_request(layer: Tree, agent: str, unseen: Collection[str]) -> dict[str, Piece]:
    """Those without which this agent would send the model something else."""
    sent = {part for part in sent_parts(layer, {}, agent) if part.name not in unseen}
    pieces = {}
    for name, piece in split_layer(layer).items():
        remaining = find_parts(without_pieces(layer, [piece]), {}, agent)
        if not sent.issubset(remaining):
            pieces[name] = piece
    return pieces


@dataclass(frozen=True)
class AblationDesign:
    """A layer, the parts of it that are varied, and the arms that this makes."""

    layer: Tree
    pieces: Mapping[str, Piece]
    agent: str
    accepted: Sequence[str]
    plugins_of: Callable[[Tree], Tree] = lambda files: {}  # the folders for those that files enable

    def files(self, kept: Collection[str]) -> Tree:
        dropped = [piece for name, piece in self.pieces.items() if name not in kept]
        return without_pieces(self.layer, dropped)

    def arm(self, name: str, kept: Collection[str]) -> Tree:
        about = f"With {', '.join(kept) or 'none of the parts'}."
        files = self.files(kept)
        return arm_inputs(name, files, about, self.accepted, self.plugins_of(files))

    def mixes(self) -> dict[str, list[str]]:
        """The parts that each arm keeps. The first has them all."""
        arms = {}
        for number, row in enumerate(mixes(len(self.pieces))):
            name = f"mix-{number:02}" if number else WHOLE
            arms[name] = list(compress(self.pieces, row))
        return arms

    def texts(self, part: str) -> dict[str, str]:
        return piece_texts(self.layer, self.pieces[part])

    def has_quote(self, part: str, quote: str) -> bool:
        return any(find_quote(quote, text) for text in self.texts(part).values())

    def parts(self) -> dict[str, dict[str, Any]]:
        """The [parts] table of study.toml."""
        arms = self.mixes()
        tokens_of_whole = tokens_of(self.layer, self.agent)
        parts = {}
        for name, piece in self.pieces.items():
            tokens_without = tokens_of(without_pieces(self.layer, [piece]), self.agent)
            parts[name] = {
                "tokens": max(tokens_of_whole - tokens_without, 0),
                "arms_with": [arm for arm in arms if name in arms[arm]],
                "arms_without": [arm for arm in arms if name not in arms[arm]],
            }
        return parts
