"""One trial of someone else's results, as every reader gives it."""

from pathlib import Path
from typing import NamedTuple

from armslength.errors import InputError
from armslength.study.parsing import decode

MAX_MEGABYTES = 64
MAX_ROWS = 250_000
TOO_MANY_ROWS = f"over {MAX_ROWS:,} trials, which is the limit. Average each task's repeats first."
NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip file. Save its sheet as CSV, in UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save its sheet as CSV, in UTF-8",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1": "a Parquet file. Export it as CSV",
}


class Row(NamedTuple):
    """One trial of someone else's results."""

    place: str  # the file and the row, for messages
    task: str
    arm: str
    score: float | None  # None is a missing trial
    repeat: int | None = None
    suite: str | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    flags: tuple[str, ...] = ()
    reason: str | None = None


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read((MAX_MEGABYTES << 20) + 1)
    if len(content) > MAX_MEGABYTES << 20:
        raise InputError(
            f"{path}: over {MAX_MEGABYTES} MB, which is the limit. Drop the columns not needed."
        )
    for signature, problem in NOT_TEXT.items():
        if content.startswith(signature):
            raise InputError(f"{path}: it is {problem}.")
    return decode(str(path), content)
