"""Installs that failed are remembered, unless the next try may well go otherwise."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.storage import write_atomically
from armslength.study.parsing import read_if_whole

REMEMBERED_S = 24 * 3600  # a registry may get what it lacked
SYSTEM_FOLDERS = ("/usr/lib", "/usr/include", "/usr/local/lib", "/usr/local/include", "/usr/share")
# How package managers speak of the network, a busy registry, and a machine that is short of room.
PASSING_FAULT = re.compile(
    r"(?i)timed out|(i/o|handshake|network|socket|request) timeout|deadline exceeded"
    r"|connection (was )?(reset|refused|closed|aborted)|network is unreachable"
    r"|name resolution|resolve host|no such host|dns error|unexpected eof|broken pipe"
    r"|socket hang up|error sending request|spurious network error|tunnel(ing)? (error|socket)"
    r"|ECONN|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|ENOSPC|no space left|out of memory|cannot allocate"
    r"|too many requests|bad gateway|service unavailable|internal server error|does not answer"
    r"|(\bE|FETCH_|(status|code|error|response|got)\W{1,3})(429|50[0234])\b"
)


class PassingInstallFault(DependenciesUnavailable):
    """An install failed by the fault of the network or the machine, and is worth another try."""


class FailedInstall(BaseModel):
    """What the cache keeps of one."""

    format: Literal[1] = 1
    summary: str
    detail: str
    time: float


def machine_state() -> list[tuple[str, int]]:
    """It changes when the user installs a program or a library, as a remedy may ask."""
    state = []
    for folder in (*os.get_exec_path(), *SYSTEM_FOLDERS):
        with suppress(OSError):
            state.append((folder, os.stat(folder).st_mtime_ns))
    return state


def remember_failure(note: Path, failure: DependenciesUnavailable) -> None:
    if not isinstance(failure, PassingInstallFault):
        failed = FailedInstall(summary=failure.summary, detail=failure.detail, time=time.time())
        write_atomically(note, failed.model_dump_json())


def raise_remembered_failure(note: Path) -> None:
    failed = read_if_whole(note, FailedInstall)
    if failed and time.time() - failed.time < REMEMBERED_S:
        again = f"This failure is remembered for a day. To try again now, delete {note}."
        raise DependenciesUnavailable(failed.summary, f"{failed.detail}\n{again}")
