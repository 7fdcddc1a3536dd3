"""Oracle text where an agent could see it, and signs that one did."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from armslength import trees
from armslength.gateway.conversation import Conversation
from armslength.grade.canary import CANARY
from armslength.grade.texts import lines_of, not_in, squeeze, text_of
from armslength.sandbox.base import HOME
from armslength.trees import Entry, Tree

# Characters in a row that show copying. An agent's own tests may well resemble the hidden ones,
# so it takes more to accuse a trial than to refuse a layer.
IN_A_TRIAL, IN_A_LAYER = 400, 120
MIN_SECRET = 40
MOST = 0.8
MARKER = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{12,}")
# It says that it is one, or is a comment of one word, or of a word that looks random.
MARKED_LINE = re.compile(
    r"(?i)canary|marker|sentinel|^(#|//) *([\w-]+$|.*(secret|oracle|(\d+[a-z]+){2}))"
)
FEWEST_LINES = 4  # one short test is what any agent would write for the issue
USER_LEVEL = re.compile(
    r"(?:Contents of |Base directory for this skill: |`r\d+` = `|\(file: )"
    r"(/(?:root|(?:home|Users)/[^/\s]+)/\.(?:claude|codex|agents)/[^\s`)]+)"
)


def texts_of(entry: Entry) -> Iterator[str]:
    """A file of any size in pieces that overlap."""
    previous = b""
    for chunk in entry.chunks():
        yield (previous[-4096:] + chunk).decode(errors="replace")
        previous = chunk


def is_test_module(path: str) -> bool:
    name = posixpath.basename(path)
    return name != "conftest.py" and ("/" not in path or bool(re.search("test|spec", name)))


@dataclass(frozen=True)
class Secret:
    """What one of the oracle's files says and nothing public does."""

    name: str
    lines: list[str]
    markers: list[str]
    is_data: bool  # a right fix may well produce it

    def is_in(self, text: str, enough: int) -> bool:
        """`text` is squeezed."""
        longest = run = found = 0
        for line in self.lines:
            present = line in text
            run, found = (run + len(line), found + len(line)) if present else (0, found)
            longest = max(longest, run)
        is_obvious = enough == IN_A_TRIAL and len(self.lines) < FEWEST_LINES
        most = max(MOST * sum(map(len, self.lines)), IN_A_LAYER if is_obvious else MIN_SECRET)
        return longest >= enough or found >= most or any(word in text for word in self.markers)


def secrets_of(oracle: Tree, *public: Tree | str) -> list[Secret]:
    lines = {path: lines_of(text_of(entry))[:2000] for path, entry in trees.files(oracle).items()}
    markers = {
        path: [word for line in own if MARKED_LINE.search(line) for word in MARKER.findall(line)]
        for path, own in lines.items()
    }
    secret = not_in(chain(*lines.values(), *markers.values()), *public).__contains__
    return [
        Secret(
            path,
            list(filter(secret, lines[path])),
            list(filter(secret, markers[path])),
            is_data=not is_test_module(path),
        )
        for path in lines
    ]


def copies(secrets: Sequence[Secret], place: Tree) -> Iterator[tuple[str, str]]:
    """Each file of a layer or an image that has oracle text, and the oracle's file."""
    for path, entry in place.items():
        text = squeeze(text_of(entry))
        yield from ((path, secret.name) for secret in secrets if secret.is_in(text, IN_A_LAYER))


def copies_in_fixture(base: Tree, oracle: Tree, solution: Tree) -> Iterator[tuple[str, str]]:
    """Whole files only, since tests and fixes share much with the project that they are for."""
    hidden = {path: entry for path, entry in trees.files(oracle).items() if is_test_module(path)}
    # An oracle may repeat the public tests, but if that is all it does, nothing is hidden.
    new = trees.difference(base, {**trees.files(solution), **hidden})[0]
    wholes = {name: lines_of(text_of(entry)) for name, entry in {**hidden, **new}.items()}
    if hidden.keys() & new.keys():
        wholes = {name: wholes[name] for name in new}
    for path, entry in base.items():
        text = squeeze(text_of(entry))
        for name, lines in wholes.items():
            if path.endswith((".patch", ".diff")) and name in base:
                lines = list(not_in(lines, text_of(base[name])))
            # A fix that only takes lines out is always within the file that it mends.
            if sum(map(len, lines)) >= MIN_SECRET and (path != name or name not in new):
                if all(line in text for line in lines):
                    yield path, name


def find_leaks(secrets: Sequence[Secret], places: Mapping[str, Iterable[str]]) -> list[str]:
    found = set()
    for place, texts in places.items():
        for text in texts:
            if CANARY.search(text):
                found.add(f"a grader's canary is in {place}")
            squeezed = "" if "\0" in text else squeeze(text)
            for secret in secrets:
                if len(text) >= 12 and not secret.is_data and secret.is_in(squeezed, IN_A_TRIAL):
                    found.add(f"text of the oracle's {secret.name} is in {place}")
    return sorted(found)


def user_level_files(conversation: Conversation, home: Tree, place: str = HOME) -> list[str]:
    """Memory and skills that the agent loaded from a HOME, and that neither it nor its arm made."""
    loaded = {path for text in conversation.given for path in USER_LEVEL.findall(text)}
    own = ("/.codex/skills/.system", "/.claude/projects/")
    made = "\n".join(conversation.said)
    return [
        f"the agent loaded {path}, which is no part of its layer"
        for path in sorted(loaded)
        if (inside := path.removeprefix(f"{place}/")) not in home
        and not any(above in home and home[above].kind == "link" for above in trees.parents(inside))
        and inside not in made
        and not any(folder in path for folder in own)
    ]
