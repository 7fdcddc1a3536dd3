"""Reading a text file of someone else's data, such as a table of results or a dataset's rows."""

from pathlib import Path

from armslength.errors import InputError
from armslength.study.parsing import decode, read_limited

NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip file. Save its sheet as CSV, in UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save its sheet as CSV, in UTF-8",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1": "a Parquet file. Export it as CSV",
}


def read_text(path: Path) -> str:
    content = read_limited(path, "Drop the columns not needed.")
    for signature, problem in NOT_TEXT.items():
        if content.startswith(signature):
            raise InputError(f"{path}: it is {problem}.")
    return decode(str(path), content)
