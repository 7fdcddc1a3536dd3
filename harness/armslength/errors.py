"""Failures that reach the user as one message and an exit status, with no traceback."""


class ArmslengthError(Exception):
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


class Interrupted(ArmslengthError):
    exit_status = 3

    def __init__(self) -> None:
        super().__init__("Interrupted.")
