"""Failures that reach the user as one message and an exit status, with no traceback."""

import errno
from collections.abc import Sequence


def first_few(names: Sequence[str], most: int = 5) -> str:
    """For a message: "a, b and 3 more"."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


class ArmslengthError(Exception):
    """The command prints the message, and exits with this status."""

    exit_status = 2


class InputError(ArmslengthError):
    """A flag or a file is wrong. The message names it and the remedy."""


class SetupError(ArmslengthError):
    """This machine lacks something. The message says how to get it."""


class SandboxError(ArmslengthError):
    """The engine failed. In a trial this is missing data, never a score."""

    exit_status = 3


class PutRefused(SandboxError):
    """Files could not be put in a sandbox, which is full or has something in their way."""


class ServiceFailed(SandboxError):
    """One of a task's services did not start."""


class Suspended(SandboxError):
    """The harness, the machine or a sandbox stood still, which may have spoilt a command."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"the run or its sandbox was suspended for {seconds:.0f} s")


class Abort(Exception):
    """An attempt did not end by itself. `trial.endings` says what follows from each ending."""

    def __init__(self, ending: str, reason: str, retry_at: float = 0) -> None:
        super().__init__(reason)
        self.ending = ending
        self.retry_at = retry_at

    @classmethod
    def of(cls, error: Exception) -> "Abort":
        if isinstance(error, Abort):
            return error
        if isinstance(error, Interrupted):
            return cls("interrupted", "it was interrupted")
        if isinstance(error, Suspended):
            return cls("suspended", str(error))
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return cls("disk_full", "this machine's disk is full")
        # Without the host's path, since results are published.
        return cls("engine", getattr(error, "strerror", None) or str(error))


class Interrupted(ArmslengthError):
    """The user stopped the command."""

    exit_status = 3

    def __init__(self) -> None:
        super().__init__("Interrupted.")
