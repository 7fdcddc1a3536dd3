"""The flags that decide which tasks are mined, and how they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import InputError

USUAL_LIMIT = 30


@dataclass(frozen=True)
class MiningOptions:
    """What the user asked for."""

    limit: int | None = None
    pins: Path | None = None
    image: str | None = None
    test_command: str | None = None
    packages: Sequence[str] = ()
    whole_suite: bool = False
    install_hosts: Sequence[str] = ()
    no_oracle: bool = False
    usual_limit: int = USUAL_LIMIT  # with neither a limit nor pins

    def __post_init__(self) -> None:
        if self.no_oracle and (self.test_command or self.whole_suite):
            raise InputError(
                "--no-oracle runs no tests, so it goes with neither --test-command nor "
                "--whole-suite. Leave one out."
            )
