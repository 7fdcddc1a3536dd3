"""Which of a table's columns has which role."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

from armslength.errors import InputError
from armslength.external.cells import read_name
from armslength.study.parsing import choices

REQUIRED_ROLES = ("task", "arm", "score")
SINGLE_ROLES = (*REQUIRED_ROLES, "repeat", "suite", "cost_usd", "seconds")
ROLES = (*SINGLE_ROLES, "setup", "metric")
ALIASES = {"cost": "cost_usd", "set_up": "setup"}


class Column(NamedTuple):
    """A column that a reader wants."""

    role: str
    heading: str | None  # None if the column of the role's own name has another role
    is_named: bool = False  # by the user, so the table must have it


@lru_cache(maxsize=4096)
def plain_heading(heading: str) -> str:
    """The same for `Cost (USD)` and `cost_usd`."""
    return "_".join(re.findall(r"[^\s()_-]+", heading.lower()))


@dataclass(frozen=True)
class ColumnRoles:
    """What `--column` says. A role that it does not name goes to the column of that name."""

    single: Mapping[str, str] = field(default_factory=dict)  # headings, by role
    setups: Sequence[str] = ()
    metrics: Sequence[str] = ()

    @classmethod
    def parse(cls, options: Iterable[str]) -> Self:
        headings: dict[str, list[str]] = {role: [] for role in ROLES}
        roles: dict[str, str] = {}  # by plain heading
        for option in options:
            role, heading = _role_and_heading(option)
            if role in SINGLE_ROLES and headings[role]:
                raise InputError(
                    f"--column names both '{headings[role][0]}' and '{heading}' as the {role}. "
                    "Keep one: only setup and metric can be repeated."
                )
            if plain_heading(heading) in roles:
                raise InputError(
                    f"--column names '{heading}' twice: as {roles[plain_heading(heading)]}, and as "
                    f"{role}. Give each column one role."
                )
            roles[plain_heading(heading)] = role
            headings[role].append(heading)
        for role in REQUIRED_ROLES:
            if role in roles and not headings[role]:
                raise InputError(
                    f"--column gives '{role}' the role {roles[role]}, so no column is the {role}. "
                    f"Name one with --column {role}=NAME."
                )
        single = {role: headings[role][0] for role in SINGLE_ROLES if headings[role]}
        return cls(single, headings["setup"], headings["metric"])

    def __bool__(self) -> bool:
        return bool(self.single or self.setups or self.metrics)

    @property
    def wanted(self) -> list[Column]:
        """The single roles in their order, then the set-ups, then the metrics."""
        taken = set(map(plain_heading, (*self.single.values(), *self.setups, *self.metrics)))
        columns = []
        for role in SINGLE_ROLES:
            if role in self.single:
                columns.append(Column(role, self.single[role], is_named=True))
            elif role in taken:
                columns.append(Column(role, None))
            else:
                columns.append(Column(role, role))
        columns += [Column("setup", heading, is_named=True) for heading in self.setups]
        columns += [Column("metric", heading, is_named=True) for heading in self.metrics]
        return columns


USUAL_COLUMNS = ColumnRoles()


def _role_and_heading(option: str) -> tuple[str, str]:
    written_role, _, heading = option.partition("=")
    if not plain_heading(heading):
        raise InputError(f"--column is {option!r}. Write ROLE=NAME, such as task=eval_id.")
    role = plain_heading(written_role)
    role = ALIASES.get(role, role)
    if role not in ROLES:
        raise InputError(
            f"--column {option}: there is no role '{written_role}'. {choices(role, ROLES)} "
            "The role comes first, as in task=eval_id."
        )
    try:
        return role, read_name(role, heading.strip())
    except ValueError as error:
        raise InputError(f"--column: {error}.") from None
