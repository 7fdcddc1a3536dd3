"""The files that well-known programs read and write, as their arguments name them."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from armslength.shell.arguments import Arguments, Words, program_name, split_arguments
from armslength.shell.inline_python import effects_of_python
from armslength.shell.patch_paths import paths_in_patch

READERS = ("bat", "cat", "head", "less", "more", "nl", "tac", "tail")
WRITERS = ("rm", "tee", "touch", "truncate", "unlink")
SEARCHERS = ("egrep", "fgrep", "grep", "rg")
# Their first operand is a pattern or a script, unless an option gives that.
FILTERS = (*SEARCHERS, "awk", "perl", "sed")
SCRIPT_OPTIONS = ("-e", "-f", "--regexp", "--expression", "--file")
ONLY_CHECKS = ("--check", "--dry-run", "--stat", "--cached")
# Only the shell that ran it knew what these stood for.
UNKNOWN_PATH = re.compile(r"[$`\n]|\{\}|^~|^-?$")
UNKNOWN_PART = re.compile(r"\$\{[^{}]*+\}|\$\w++|\$.?|\{\}")
ELSEWHERE = ("/dev/", "/tmp/", "~", "$HOME", "$TMP", "${TMP")
# With names that are worked out, these nearly always clear away litter.
REMOVERS = ("rm", "unlink")
MAX_PATH = 1024


def files_of(words: Words, stdin: str) -> tuple[Sequence[str], Sequence[str]]:
    """Those that the command reads, and those that it writes."""
    program = program_name(words[0])
    arguments = split_arguments(program, words[1:])
    if program in READERS:
        return arguments.operands, ()
    if program in FILTERS:
        return _of_filter(program, arguments)
    if program == "python":
        effects = effects_of_python(arguments.options.get("-c", stdin))
        return effects.read, effects.written
    return (), _written_by(program, arguments, stdin)


def _of_filter(program: str, arguments: Arguments) -> tuple[Sequence[str], Sequence[str]]:
    # The sed of macOS takes an empty word after -i.
    files = [word for word in arguments.operands if word or program != "sed"]
    if not arguments.has(*SCRIPT_OPTIONS):
        files = files[1:]
    if program in ("sed", "perl") and arguments.has("-i", "--in-place"):
        return (), files
    searches_folders = program == "rg" or arguments.has("-r", "-R", "--recursive")
    if program in SEARCHERS and searches_folders:  # a name with no extension is most often one
        return [path for path in files if posixpath.splitext(path)[1]], ()
    return files, ()


def _written_by(program: str, arguments: Arguments, stdin: str) -> Sequence[str]:
    operands = arguments.operands
    if arguments.has(*ONLY_CHECKS):
        return ()
    if program in WRITERS:
        return operands
    if program in ("cp", "ln"):
        return _destinations(arguments)
    if program == "mv":
        sources = operands if arguments.has("-t") else operands[:-1]
        return [*sources, *_destinations(arguments)]
    if program in ("apply_patch", "applypatch"):
        return paths_in_patch(operands[0] if operands else stdin)
    if program == "patch":
        return operands[:1] or paths_in_patch(stdin)
    if program == "git" and operands:
        paths = _written_by_git(operands[0], operands[1:], stdin)
        return _inside(arguments.options.get("-C", ""), paths)
    return ()


def _written_by_git(subcommand: str, operands: Words, stdin: str) -> Sequence[str]:
    if subcommand == "apply":
        return paths_in_patch(stdin)
    if subcommand in ("mv", "rm"):
        return _written_by(subcommand, Arguments({}, operands), "")
    return ()


def _destinations(arguments: Arguments) -> list[str]:
    sources = list(arguments.operands)
    target = arguments.options.get("-t")
    if target is None:
        target = sources.pop() if sources else ""
        if len(sources) == 1 and not target.endswith(("/", ".")):
            return [target]
    return _inside(target, map(posixpath.basename, sources))


def _inside(folder: str, paths: Iterable[str]) -> list[str]:
    if len(folder) > MAX_PATH:
        return []
    return [posixpath.join(folder, path) for path in paths]


def path_from(folder: str | None, path: str) -> str | None:
    """From where the script started, or absolute. None if that cannot be known."""
    if UNKNOWN_PATH.search(path) or (folder is None and not path.startswith("/")):
        return None
    joined = posixpath.normpath(posixpath.join(folder or "", path))
    if len(joined) > MAX_PATH:
        return None
    return "" if joined == "." else joined


def files_from(folder: str | None, paths: Iterable[str]) -> tuple[str, ...]:
    known = dict.fromkeys(path_from(folder, path) for path in paths)
    return tuple(path for path in known if path and not path.startswith("/dev/"))


def wildcards_for(folder: str | None, paths: Iterable[str], found: str) -> tuple[str, ...]:
    """For those that cannot be known, by how they end. `found` is what `find` puts for `{}`."""
    wildcards = []
    for path in paths:
        if path in ("", "-") or path.startswith(ELSEWHERE) or path_from(folder, path) is not None:
            continue
        end = UNKNOWN_PART.split(path[-MAX_PATH:].replace("{}", found))[-1]
        wildcards.append(f"*{posixpath.basename(end)}")
    return tuple(dict.fromkeys(wildcards))
