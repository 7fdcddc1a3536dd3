"""The files that an agent changed, line by line."""

from dataclasses import dataclass
from typing import NamedTuple


class AddedLine(NamedTuple):
    """A line of a changed file."""

    number: int  # in the file as the agent left it, from 1
    text: str


@dataclass(frozen=True)
class FileChange:
    """What the agent did to one file. A binary file, or one that is set aside, has no lines."""

    path: str
    is_deleted: bool = False
    is_test: bool = False
    added: tuple[AddedLine, ...] = ()
    removed: int = 0  # lines
    is_set_aside: bool = False  # a file of a layer, or a new one that the project ignores
    is_unread: bool = False  # it is too large, so its lines are unknown
