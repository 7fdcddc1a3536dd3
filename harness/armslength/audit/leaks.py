"""Oracle text where an agent could see it, and signs that one did."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from armslength import trees
from armslength.audit.canary import CANARY
from armslength.audit.derivable import Given, is_wording
from armslength.languages.inline_tests import host_path
from armslength.languages.known_languages import audit_patterns_for, language_of_file
from armslength.text_search import Finder, is_comment, lines_of, not_in, squeeze, text_of
from armslength.trees import Entry, Tree

# Characters in a row that show copying. An agent's own tests may well resemble the hidden ones,
# so it takes more to accuse a trial than to refuse a layer.
IN_A_TRIAL = 400
IN_A_LAYER = 120
MIN_SECRET = 40
MOST = 0.8  # the share of a short file that counts as a copy of it
MAX_LINES = 2000  # of each file
MARKER = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{12,}")
# It says that it is one, or is a comment of one word, or of a word that looks random.
MARKED_LINE = re.compile(
    r"(?i)canary|marker|sentinel|^(#|//) *([\w-]+$|.*(secret|oracle|(\d+[a-z]+){2}))"
)
RANDOM_WORD = re.compile(r"(?i)canary|(\d+[a-z]+){2}|\d{5}")
FEWEST_LINES = 4  # one short test is what any agent would write for the issue
FEWEST_UNDERIVABLE = 3


def texts_of(entry: Entry) -> Iterator[str]:
    """A file of any size in pieces that overlap."""
    previous = b""
    for chunk in entry.chunks():
        yield (previous[-4096:] + chunk).decode(errors="replace")
        previous = chunk


def is_test_module(path: str) -> bool:
    name = posixpath.basename(path)
    if name in audit_patterns_for(path).shared_by_tests:
        return False
    language = language_of_file(path)
    if language and language.is_test_module(path):
        return True
    return "/" not in path or bool(re.search("test|spec", name))


@dataclass(frozen=True)
class Secret:
    """What one of the oracle's files says and nothing public does."""

    name: str
    lines: list[str]
    markers: list[str]
    is_data: bool  # a right fix may well produce it

    def is_copied(self, found: set[str], enough: int) -> bool:
        """`found` are those of its lines and markers that one text has."""
        if not found.isdisjoint(self.markers):
            return True
        longest = run = total = 0
        for line in self.lines:
            if line in found:
                run += len(line)
                total += len(line)
                longest = max(longest, run)
            else:
                run = 0
        if longest >= enough:
            return True
        is_obvious = enough == IN_A_TRIAL and len(self.lines) < FEWEST_LINES
        least = IN_A_LAYER if is_obvious else MIN_SECRET
        return total >= max(least, MOST * sum(map(len, self.lines)))


class SecretFinder:
    """Reads each text once, however many secrets there are."""

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self._secrets = secrets
        self._owners: dict[str, set[int]] = {}
        self._markers: set[str] = set()
        for index, secret in enumerate(secrets):
            self._markers.update(secret.markers)
            for piece in (*secret.lines, *secret.markers):
                self._owners.setdefault(piece, set()).add(index)
        self._sizes = [sum(map(len, secret.lines)) for secret in secrets]
        self._finder = Finder(self._owners)

    def copied_in(self, text: str, enough: int) -> Iterator[tuple[Secret, set[str]]]:
        """Each secret that the text copies, with the lines and markers of it that are there."""
        found: dict[int, set[str]] = {}
        for piece in self._finder.found_in(squeeze(text)):
            for index in self._owners[piece]:
                found.setdefault(index, set()).add(piece)
        for index, pieces in sorted(found.items()):
            is_too_little = sum(map(len, pieces)) < min(enough, MOST * self._sizes[index])
            if is_too_little and pieces.isdisjoint(self._markers):
                continue
            if self._secrets[index].is_copied(pieces, enough):
                yield self._secrets[index], pieces


def secrets_of(oracle: Tree, *public: Tree | str) -> list[Secret]:
    lines: dict[str, list[str]] = {}
    markers: dict[str, list[str]] = {}
    for path, entry in trees.files(oracle).items():
        lines[path] = list(dict.fromkeys(lines_of(text_of(entry))))[:MAX_LINES]
        markers[path] = []
        for line in lines[path]:
            markers[path] += _markers(line)
    private = not_in(chain(*lines.values(), *markers.values()), *public)
    secrets = []
    for path in lines:
        own_lines = [line for line in lines[path] if line in private]
        own_markers = [marker for marker in markers[path] if marker in private]
        secrets.append(Secret(path, own_lines, own_markers, is_data=not is_test_module(path)))
    return secrets


def _markers(line: str) -> list[str]:
    if not MARKED_LINE.search(line):
        return []
    # In code, a name such as test_marker_for_py311 is one that an agent may choose too.
    return [word for word in MARKER.findall(line) if is_comment(line) or RANDOM_WORD.search(word)]


def copies(finder: SecretFinder, place: Tree) -> Iterator[tuple[str, str]]:
    """Each file of a layer or an image that has oracle text, and the oracle's file."""
    for path, entry in place.items():
        for secret, _ in finder.copied_in(text_of(entry), IN_A_LAYER):
            yield path, secret.name


def copies_in_fixture(base: Tree, oracle: Tree, solution: Tree) -> Iterator[tuple[str, str]]:
    """Whole files only, since tests and fixes share much with the project that they are for."""
    hidden = {path: entry for path, entry in trees.files(oracle).items() if is_test_module(path)}
    # An oracle may repeat the public tests, but if that is all it does, nothing is hidden.
    new = trees.difference(base, {**trees.files(solution), **hidden})[0]
    wholes = {name: lines_of(text_of(entry)) for name, entry in {**hidden, **new}.items()}
    if hidden.keys() & new.keys():
        wholes = {name: wholes[name] for name in new}
    # A file can hold a whole one only if it has that one's longest line.
    by_longest: dict[str, list[str]] = {}
    for name, lines in wholes.items():
        by_longest.setdefault(max(lines, key=len, default=""), []).append(name)
    finder = Finder(by_longest)
    for path, entry in base.items():
        text = squeeze(text_of(entry))
        is_patch = path.endswith((".patch", ".diff"))
        if is_patch:
            candidates = list(wholes)
        else:
            candidates = []
            for longest in finder.found_in(text):
                candidates += by_longest[longest]
        for name in sorted(candidates):
            if host_path(name) == path and name in new:
                continue  # a fix that only takes lines out is always within the file that it mends
            lines = wholes[name]
            if is_patch and name in base:
                lines = list(not_in(lines, text_of(base[name])))
            if sum(map(len, lines)) >= MIN_SECRET and all(line in text for line in lines):
                yield path, name


def find_leaks(
    secrets: Sequence[Secret], places: Mapping[str, Iterable[str]], given: Given
) -> list[str]:
    """Only text that the agent could not have derived from what it was given."""
    finder = SecretFinder([secret for secret in secrets if not secret.is_data])
    underivable: dict[str, set[str]] = {}
    canaries: dict[str, set[str]] = {}
    leaks = set()
    for place, texts in places.items():
        for text in texts:
            for canary in CANARY.findall(text):
                canaries.setdefault(canary, set()).add(place)
            if "\0" in text:
                continue
            for secret, found in finder.copied_in(text, IN_A_TRIAL):
                if secret.name not in underivable:
                    underivable[secret.name] = {
                        *given.underivable(secret.lines),
                        *given.lacks(secret.markers),
                    }
                if _proves_copying(secret, found & underivable[secret.name]):
                    leaks.add(f"text of the oracle's {secret.name} is in {place}")
    for canary in given.lacks(canaries):
        leaks.update(f"a grader's canary is in {place}" for place in canaries[canary])
    return sorted(leaks)


def _proves_copying(secret: Secret, found: set[str]) -> bool:
    """A few plain cases can agree by chance. Many cannot, nor can a few with the same names."""
    size = sum(map(len, found))
    if size >= IN_A_TRIAL or not found.isdisjoint(secret.markers):
        return True
    has_wording = any(is_wording(line) for line in found)
    return has_wording and size >= MIN_SECRET and len(found) >= FEWEST_UNDERIVABLE
