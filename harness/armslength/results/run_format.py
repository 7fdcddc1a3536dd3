"""Which format a run is stored in: the lowest that no release would misread."""

from typing import Literal

from armslength.results.run_setup import Setup

RunFormat = Literal[1, 2, 3]


def run_format(setup: Setup | None, is_focused: bool) -> RunFormat:
    if setup and setup.arms:
        return 3  # an earlier release would credit a layer with what its model or agent did
    if is_focused:
        return 2  # the first release would count focused trials in its rates
    return 1
