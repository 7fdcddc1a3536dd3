"""A task's prompt, made from what its commit says about itself."""

import re
from difflib import get_close_matches
from textwrap import dedent

from armslength.languages.common_files import CHANGELOG
from armslength.mining.history import Change, message_of

MAX_MERGED_COMMITS = 30
MAX_CHANGELOG_LINES = 200
EDITED_LINE_SIMILARITY = 0.75
MERGE = re.compile(r"Merge(d in)? ?(pull request|(remote-tracking )?branch|tag|commit|[\w.-]+/)")
LONG_LIVED_BRANCH_MERGE = re.compile(
    r"(?i)^Merge ((remote-tracking )?branch|tag) '(\w+/)?"
    r"(main|master|trunk|stable|dev|develop|next|release.*|v?\d+\.[\w.-]+)'"
)
PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")
CHORE = re.compile(
    r"(?i)^((chore|ci|docs?|style|refactor|tests?|build|release|deps)(\(.*\))?!?:|\[pre-commit"
    r"|release:? (v?\d|version|notes)"
    r"|(bump|prepare|lint|reformat|refactor|clean ?up|pre-commit)\b|v?\d+\.\d+\S*$"
    r"|(start|version) (version )?v?\d|(fix )?typos?\b|(apply|run) (black|ruff|prettier|pyupgrade)"
    r"|(update|upgrade) (\w+ )?(dependencies|requirements|pre-commit)|drop .*python ?\d)"
)
REVERT = re.compile(r"(?i)^revert\b")
REVERTED = re.compile(r'(?m)This reverts commit ([0-9a-f]{7})|^Revert "(.+)"')
SAYS_NOTHING = re.compile(
    r"(?i)(address\w* )?(the |code |pr )?(review )?(comments|feedback)( from \S+)?|https?://\S+"
    r"|see (the )?(issue|ticket)( for (more )?details)?|(fix|close|resolve)\w* #\d+|changelog entry"
)
DIFF = re.compile(
    r"(?ms)^ *```(diff|patch).*?^ *```|^ *```\w*\n(?:[-+ @][^\n]*\n|\n)*?\+[^`]*^ *```"
    r"|^ *(diff --git |--- a/|@@ -\d).*?(?=^(?![-+ @\\]|index |$)|\Z)"
)
# Trailers, lists of conflicts, thanks and comments.
BOILERPLATE = re.compile(
    r"(?im)^([\w-]+-by|change-id|\(cherry picked from|#? ?conflicts):?\s.*|^#\t.*|^-{5,}$"
    r"|^.*Generated with \[.*|Thanks,? (to )?(:user:|@).*|\s+-- by\s+:user:.*|(?s:<!--.*?-->)"
)
# From here on, a bot has written the message.
BOTS_PART = re.compile(
    r"(?is)(<!--\s*(CURSOR_SUMMARY|This is an auto-generated|greptile|ELLIPSIS_HIDDEN)"
    r"|#+ Summary by ).*"
)
CHANGESET_HEADER = re.compile(r"""['"][@\w/.-]+['"]: (patch|minor|major)$""")
HEADING = re.compile(
    r"(?i)#|[-=*~+^]{3,}$|(\(?unreleased|released|version|v?\d+\.\d+)\b|[\w* -]{,30}:$"
)


def description(change: Change) -> str:
    """Its message. For a merge, the pull request's title and the merged commits' messages."""
    subject, _, body = change.message.partition("\n")
    messages = [body if MERGE.match(subject) else change.message]
    merged = [commit for commit in change.merged if len(commit.parents) == 1]
    for message in map(message_of, merged[:MAX_MERGED_COMMITS]):
        if not CHORE.match(message):
            messages.append(message)

    paragraphs = {}  # each only once, whatever its case or its pull request's number
    for message in messages:
        for paragraph in map(str.strip, _cleaned(message).split("\n\n")):
            if paragraph:
                key = re.sub(r" \(#\d+\)$", "", paragraph).casefold()
                paragraphs[key] = paragraph
    return "\n\n".join(paragraphs.values())


def changelog_entry(change: Change) -> str:
    changelogs = [path for path in change.after if CHANGELOG.search(path)]
    changelogs = [path for path in changelogs if not path.endswith(".json")]
    removed = change.removed_lines(changelogs)[:MAX_CHANGELOG_LINES]
    lines = []
    for line in change.added_lines(changelogs)[:MAX_CHANGELOG_LINES]:
        is_edited = get_close_matches(line, removed, n=1, cutoff=EDITED_LINE_SIMILARITY)
        if not (is_edited or HEADING.match(line) or CHANGESET_HEADER.match(line)):
            lines.append(line)
    return _cleaned(dedent("\n".join(lines)))


def prompt(change: Change) -> str:
    """All that it says, as a task with no oracle gets it. That has no answer to give away."""
    text = f"Make this change to the project:\n\n{description(change)}\n"
    entry = changelog_entry(change)
    if entry:
        text += f"\nIts changelog entry:\n\n{entry}\n"
    return text


def is_branch_merge(change: Change) -> bool:
    """Whether it merges a branch of many changes, and not one piece of work."""
    if LONG_LIVED_BRANCH_MERGE.match(change.message):
        return True
    if len(change.merged) > MAX_MERGED_COMMITS:
        return True
    numbers: set[str] = set()
    for commit in change.merged:
        subject = message_of(commit).partition("\n")[0]
        numbers.update("".join(groups) for groups in PULL_REQUEST.findall(subject))
    return len(numbers) > 1


def _cleaned(text: str) -> str:
    text = DIFF.sub("", BOTS_PART.sub("", text))
    text = BOILERPLATE.sub("", text)
    return re.sub(r"\n\s*\n", "\n\n", text).strip()
