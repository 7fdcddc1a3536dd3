"""Where a patch shows a file, or one of its lines."""

import re
from collections.abc import Sequence

from armslength.report.sharing import shareable

FILE_START = "diff --git "
HUNK_START = re.compile(r"@@ -[\d,]+ \+(\d{1,12})")
GIT_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


def place_in_patch(patch: Sequence[str], path: str, number: int | None) -> int | None:
    """The index of the file's line with this number, as the agent left it, or of its header."""
    header = shareable(f"{FILE_START}{_as_git_writes(f'a/{path}')} {_as_git_writes(f'b/{path}')}")
    if header not in patch:
        return None
    start = patch.index(header)
    if number is None:
        return start
    current = None
    for index in range(start + 1, len(patch)):
        line = patch[index]
        hunk = HUNK_START.match(line)
        if line.startswith(FILE_START):
            break
        if hunk:
            current = int(hunk[1])
        elif current is not None and line.startswith(("+", " ")):
            if current == number:
                return index
            current += 1
    return None


def _as_git_writes(path: str) -> str:
    written = ""
    for byte in path.encode(errors="replace"):
        if byte in GIT_ESCAPES:
            written += f"\\{GIT_ESCAPES[byte]}"
        elif 32 <= byte < 127:
            written += chr(byte)
        else:
            written += f"\\{byte:03o}"
    return path if written == path else f'"{written}"'
