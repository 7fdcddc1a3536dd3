"""The files that a patch changes."""

import re

ENVELOPE_PATH = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
DIFF_PATHS = re.compile(r"^--- (?:a/)?([^\t\n]++).*\n\+\+\+ (?:b/)?([^\t\n]+)", re.MULTILINE)
RENAMED_PATH = re.compile(r"^rename (?:from|to) (.+)", re.MULTILINE)


def paths_in_patch(patch: str) -> tuple[str, ...]:
    """Of a unified diff, or of one that starts with `*** Begin Patch`. A move has two."""
    paths = ENVELOPE_PATH.findall(patch)
    if not paths:
        for pair in DIFF_PATHS.findall(patch):
            paths += pair
        paths += RENAMED_PATH.findall(patch)
    return tuple(path for path in dict.fromkeys(map(str.strip, paths)) if path != "/dev/null")
