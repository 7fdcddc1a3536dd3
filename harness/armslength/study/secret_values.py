"""The secrets that a study passes to its agents by name, and keeping their values off the disk.

A value is blanked with as many stars as it has bytes. So JSON stays valid, and a binary file
keeps its layout.
"""

import base64
import json
import mmap
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, quote_plus

from armslength.errors import InputError

# Blanking anything shorter would also hit ordinary text, and could change a grade.
SHORTEST_SECRET = 6
SHORTEST_NUMBER = 12
SHORTEST_PART = 12
PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
# A shell's quoting changes at these characters: codex prints pa$s as "pa"'$s'.
QUOTED_APART = re.compile(rb"[$!^`'\"\\]")
QUOTING = b"'\"\\"
MOST_QUOTING = 12  # between two characters, with the escapes of JSON


class SecretValues:
    """Variables for an agent's sandbox. Nothing that holds one of these is pickled or stored."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)
        spellings: set[bytes] = set()
        requoted: set[bytes] = set()
        for value in variables.values():
            spellings.update(_spellings(value))
            requoted.update(_may_be_requoted(value))
        lengths = [*map(len, spellings), *(len(each) * (MOST_QUOTING + 1) for each in requoted)]
        self.longest = max(lengths, default=0)
        choices = [re.escape(each) for each in sorted(spellings, key=len, reverse=True)]
        choices += map(_with_any_quoting, sorted(requoted, key=len, reverse=True))
        self.pattern = re.compile(b"|".join(choices) or rb"\A(?!)")

    @classmethod
    def from_environment(cls, names: Iterable[str]) -> "SecretValues":
        """Those of the variables that this process has."""
        return cls({name: os.environ[name] for name in names if os.environ.get(name)})

    def blank(self, data: bytes) -> bytes:
        return self.pattern.sub(_stars, data) if self.variables else data

    def blank_text(self, text: str) -> str:
        if not self.variables:
            return text
        return self.blank(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def blank_file(self, path: Path) -> None:
        if not (self.variables and path.stat().st_size):
            return
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            places = [(found.span(), _stars(found)) for found in self.pattern.finditer(content)]
            for (start, end), stars in places:
                content[start:end] = stars

    def blank_folder(self, folder: Path) -> None:
        for path in folder.iterdir():
            if path.is_file():
                self.blank_file(path)

    def blank_archive(self, archive: Path) -> None:
        """Names need a new archive, since each header has a checksum."""
        if not (self.variables and archive.stat().st_size):
            return
        renamed = archive.with_name(f".{archive.name}.renamed")
        try:
            with tarfile.open(archive, "r:") as old, tarfile.open(renamed, "w") as new:
                for member in old:
                    if not member.issparse():  # no tree has these, and a copy could be huge
                        content = old.extractfile(member) if member.isreg() else None
                        new.addfile(self._blank_names(member), content)
            self.blank_file(renamed)
            renamed.replace(archive)
        except tarfile.TarError as error:
            raise OSError(f"an archive from the sandbox is damaged ({error})") from None
        finally:
            renamed.unlink(missing_ok=True)

    def _blank_names(self, member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.name = self.blank_text(member.name)
        member.linkname = self.blank_text(member.linkname)
        member.uname = self.blank_text(member.uname)
        member.gname = self.blank_text(member.gname)
        return member


class BlankedStream:
    """Blanks output that comes in pieces, and may have a secret split between two of them."""

    def __init__(self, secrets: SecretValues) -> None:
        self._secrets = secrets
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """What is safe to write now."""
        if not self._secrets.variables:
            return data
        text = self._held + data
        safe_end = max(len(text) - self._secrets.longest + 1, 0)
        for found in self._secrets.pattern.finditer(text):
            if found.start() < safe_end:
                safe_end = max(safe_end, found.end())
        self._held = text[safe_end:]
        return self._secrets.blank(text[:safe_end])

    def finish(self) -> bytes:
        rest = self._held
        self._held = b""
        return self._secrets.blank(rest)


def require_secrets(names: Sequence[str]) -> None:
    for name in names:
        if not os.environ.get(name):
            raise InputError(
                f"The secret {name} is to be passed to the agent, and no variable of that name is "
                "set. Export it, or take it out of 'agent.secrets' or --secret."
            )
        if is_too_short(os.environ[name]):
            raise InputError(
                f"The secret {name} is too short to be told from ordinary text, so it cannot be "
                "kept out of the results. Use a longer one. A plain setting goes in 'agent.env'."
            )


def is_too_short(value: str) -> bool:
    value = value.strip()
    return len(value) < (SHORTEST_NUMBER if value.isdigit() else SHORTEST_SECRET)


def _stars(found: re.Match[bytes]) -> bytes:
    if found.lastindex:  # the quotes stay, so that the command can still be read
        return re.sub(b"[^%b]" % re.escape(QUOTING), b"*", found[0])
    return b"*" * len(found[0])


def _may_be_requoted(value: str) -> Iterator[bytes]:
    """The parts of it that a shell's quoting could split, without their own quotes."""
    for part in _parts(value.strip()):
        raw = os.fsencode(part)
        bare = raw.translate(None, QUOTING)
        if QUOTED_APART.search(raw) and not is_too_short(os.fsdecode(bare)):
            yield bare


def _with_any_quoting(bare: bytes) -> bytes:
    """An expression with one group."""
    between = b"[%b]{0,%d}" % (re.escape(QUOTING), MOST_QUOTING)
    characters = [re.escape(bytes([each])) for each in bare]
    return b"(%b)" % between.join(characters)


def _spellings(value: str) -> Iterator[bytes]:
    """As it is, and as JSON, a URL, base64 and hexadecimal have it."""
    if is_too_short(value):
        return
    for part in _parts(value.strip()):
        raw = os.fsencode(part)
        yield raw
        for in_json in (json.dumps(part)[1:-1], json.dumps(part, ensure_ascii=False)[1:-1]):
            yield os.fsencode(in_json)
            yield os.fsencode(in_json.replace("/", "\\/"))
            yield os.fsencode(json.dumps(in_json, ensure_ascii=False)[1:-1])  # JSON inside JSON
        for in_url in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
            yield in_url.encode()
        yield raw.hex().encode()
        yield from _in_base64(raw)


def _parts(value: str) -> set[str]:
    """The value, and what a program may print of it alone: a password, or a line of a key."""
    candidates = PASSWORD_IN_URL.findall(value)
    words = value.split()
    if len(words) > 1:
        candidates += filter(WORD_WITH_A_DIGIT.fullmatch, words)
    return {value} | {part for part in candidates if len(part) >= SHORTEST_PART}


def _in_base64(raw: bytes) -> Iterator[bytes]:
    """The characters that depend on it alone, for each of the three places where it may start."""
    for skipped in range(3):
        whole_groups = raw[skipped:][: (len(raw) - skipped) // 3 * 3]
        encoded = base64.b64encode(whole_groups)
        if len(encoded) >= SHORTEST_PART:
            yield encoded


WORD_WITH_A_DIGIT = re.compile(r"[\w.+/=-]*\d[\w.+/=-]*")
NO_SECRETS = SecretValues({})
