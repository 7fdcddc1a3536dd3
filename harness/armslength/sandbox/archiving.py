"""A command that writes a file or folder of a sandbox as a tar stream. It needs GNU tar."""

import posixpath
import re
from collections.abc import Sequence

# It runs as the sandbox's user, who may have closed files to itself. Each time that is kept
# would give every file a second header.
SCRIPT = r"""folder=$1 name=$2; shift 2
chmod u+rX "$folder"; cd "$folder" && { [ -e "$name" ] || [ -h "$name" ]; } || exit 0
find "$name" \( -path / "$@" \) -prune -o \
    \( -type d ! -perm -500 -o -type f ! -perm -400 \) -exec chmod u+rX {} \; -print0 -o -print0 |
  tar --create --format=pax --pax-option=delete=atime,delete=ctime --blocking-factor=128 \
    --null --no-recursion --files-from=- --file=-
"""


def archive_command(path: str, left_out: Sequence[str] = ()) -> list[str]:
    """`left_out` has paths inside it. The stream is empty if the path is not there."""
    folder, name = posixpath.split(path)
    tests = []
    for inner in left_out:
        tests += ["-o", "-path", re.sub(r"[\\*?\[]", r"\\\g<0>", f"{name}/{inner}")]
    return ["sh", "-c", SCRIPT, "sh", folder, name, *tests]
