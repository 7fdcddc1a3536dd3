"""What a commit says about itself, as a request to make it."""

import re
from difflib import get_close_matches
from textwrap import dedent

from armslength.mining.history import Change, message_of

MOST_MERGED = 30
MOST_LINES = 200
CHANGELOG = re.compile(
    r"(?i)(^|/)(change_?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt))?$"
    r"|(^|/)(changelog(\.d)?|changes|news(fragments)?|\.changeset)/[^/]+$"
)
MERGE = re.compile(r"Merge(d in)? ?(pull request|(remote-tracking )?branch|tag|commit|[\w.-]+/)")
LINE_OF_WORK = re.compile(
    r"(?i)^Merge ((remote-tracking )?branch|tag) '(\w+/)?"
    r"(main|master|trunk|stable|dev|develop|release.*|v?\d+\.[\w.-]+)'"
)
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
ASIDE = re.compile(
    r"(?im)^([\w-]+-by|change-id|\(cherry picked from|#? ?conflicts):?\s.*|^#\t.*|^-{5,}$"
    r"|^.*Generated with \[.*|Thanks,? (to )?(:user:|@).*|(?s:<!--.*?-->)"
)
HEADING = re.compile(
    r"(?i)#|[-=*~+^]{3,}$|(\(?unreleased|released|version|v?\d+\.\d+)\b|[\w* -]{,30}:$"
)


def _cleaned(text: str) -> str:
    return re.sub(r"\n\s*\n", "\n\n", ASIDE.sub("", DIFF.sub("", text))).strip()


def description(change: Change) -> str:
    """Its message; for a merge, the pull request's title and the messages that it brings in."""
    subject, _, body = change.message.partition("\n")
    own = [message_of(commit) for commit in change.merged if len(commit.parents) == 1]
    told = [body if MERGE.match(subject) else change.message]
    told += [message for message in own[:MOST_MERGED] if not CHORE.match(message)]
    paragraphs = (p.strip() for message in told for p in _cleaned(message).split("\n\n"))
    distinct = {re.sub(r" \(#\d+\)$", "", p).casefold(): p for p in paragraphs if p}
    return "\n\n".join(distinct.values())


def changelog_entry(change: Change) -> str:
    logs = [path for path in change.after if CHANGELOG.search(path)]
    old = change.lines("-", *logs)[:MOST_LINES]
    added = change.lines("+", *logs)[:MOST_LINES]
    new = [line for line in added if not get_close_matches(line, old, 1, 0.75)]  # not only edited
    return _cleaned(dedent("\n".join(line for line in new if not HEADING.match(line))))


def request(change: Change) -> str:
    entry = changelog_entry(change)
    told = f"Make this change to the project:\n\n{description(change)}"
    return f"{told}\n\nIts changelog entry:\n\n{entry}\n" if entry else f"{told}\n"


def joins_lines_of_work(change: Change) -> bool:
    return bool(LINE_OF_WORK.match(change.message)) or len(change.merged) > MOST_MERGED
