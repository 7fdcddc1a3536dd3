"""The commands and paths that a study's layers name, whether they ask for them or forbid them."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from armslength.agents.at_imports import MARKDOWN
from armslength.key_shapes import has_key
from armslength.layers.part import Part
from armslength.layers.parts import find_parts, layer_files
from armslength.results.habit_records import NamedInLayers
from armslength.shell.first_words import HAS_SUBCOMMANDS, work_name
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.study.model import Study

PassageKind = Literal["shell", "code", "link", "prose"]  # code may be of any language
MAX_NAMED = 60  # of commands, and of paths
MAX_TEXT = 100_000  # characters of one part
SHELL_FENCES = ("sh", "bash", "shell", "zsh", "console", "shell-session")
# Enough to tell a lone word for a command. Any other program is still counted if it is run.
USUAL_TOOLS = frozenset(
    """basedpyright black clang-format clang-tidy cmake ctest eslint flake8 gofmt
    goimports isort jest mocha mypy nox oxlint prettier pylint pyright pytest rspec rubocop ruff
    rustfmt shellcheck tox tsc ty vitest""".split()
)
# In plain prose, only these tell `make test` from "make sure".
USUAL_SUBCOMMANDS = (
    r"(?<=npm )run [\w:-]+|add|build|check|clippy|commit|fmt|format|generate|install|lint|push"
    r"|rebase|reset|stash|sync|test|typecheck|vet"
)
COMMAND_IN_PROSE = re.compile(
    rf"(?<![\w./-])([a-z][a-z0-9-]*)(?![\w/-])(?= ({USUAL_SUBCOMMANDS})(?![\w/-])|)"
)
ASKS_TO_RUN = re.compile(r"\b(run|running|execute):? $", re.IGNORECASE)
PROMPT_SIGN = re.compile(r"(?m)^[ \t]*\$ ")
LIST_MARKS = ("→", "←", "—", "–", ":", "=")  # between a path and what is said of it
PLACEHOLDER = re.compile(r"<[\w ./|-]+>")

PATH_IN_PROSE = re.compile(r"(?<![\w./*:@~<>{}-])[\w.*/-]+")
PATH = re.compile(r"(?:[\w.*-]+/)*[\w.*-]+/?", re.ASCII)
FILE_NAME = re.compile(
    r"(.+\.(bazel|[ch](pp)?|cc|cfg|cs|css|go|gradle|html|ini|java|[cm]?[jt]sx?|jsonc?|kts?|lock"
    r"|mdx?|mod|php|proto|pyi?|rbi?|rs|rst|scala|sh|snap|sql|sum|swift|toml|txt|xml|ya?ml)"
    r"|\.env|\.gitignore|CHANGELOG|Dockerfile|Gemfile|Makefile|README)"
)
OF_ANY_TYPE = ("CHANGELOG", "README")
NOT_A_FILE = re.compile(r"[A-Z][a-z]+\.js")  # Node.js
LONGEST_PATH = 120
MOST_STARS = 5  # more could make matching slow


def named_in_layers(study: Study, agent: str) -> NamedInLayers:
    """From every arm, chosen or not. What is sent with each request comes first."""
    parts: list[Part] = []
    own_files: set[str] = set()
    for arm in study.arms.values():
        parts.append(Part("prompt", "the preamble", arm.preamble))
        for files, home in dict.fromkeys([(arm.files, arm.home), *arm.by_task.values()]):
            parts += find_parts(study.trees[files], study.trees[home], arm.agent or agent)
            own_files.update(layer_files(study.trees[files], study.trees[home]))
    parts.sort(key=lambda part: (part.on_demand, part.kind == "file"))
    texts = [part.text for part in parts if not part.on_demand]
    texts += [part.body or part.text for part in parts]
    return named_in(dict.fromkeys(texts), own_files)


def named_in(texts: Iterable[str], own_files: set[str]) -> NamedInLayers:
    """A layer's own files are left out: only one arm has them to read or to run."""
    commands: dict[str, None] = {}
    paths: dict[str, str] = {}  # a folder may be named with its slash, and without
    own_names = _endings(own_files)
    for text in texts:
        for kind, passage in dict.fromkeys(passages(text[:MAX_TEXT])):
            for name in _commands(kind, passage):
                if name.partition(" ")[0] not in own_names:
                    commands[name] = None
            for path in _paths(kind, passage):
                if path not in own_names:
                    paths.setdefault(path.rstrip("/"), path)
    return NamedInLayers(commands=[*commands][:MAX_NAMED], paths=[*paths.values()][:MAX_NAMED])


def _endings(paths: Iterable[str]) -> set[str]:
    """A skill names its files from its own folder."""
    endings: set[str] = set()
    for path in paths:
        names = path.split("/")
        endings.update("/".join(names[start:]) for start in range(len(names)))
    return endings


def passages(markdown: str) -> Iterator[tuple[PassageKind, str]]:
    for block in MARKDOWN.parse(markdown):
        if block.type in ("fence", "code_block"):
            yield from _block_passages(block.info.strip(), block.content)
        elif block.type == "html_block":
            yield from _html_passages(block.content)
        before = ""
        for token in block.children or ():
            if token.type == "code_inline":
                yield "shell" if ASKS_TO_RUN.search(before[-20:]) else "code", token.content
            elif token.type == "link_open":
                yield "link", str(token.attrGet("href")).partition("#")[0]
            elif token.type == "text":
                yield "prose", token.content
            before = token.content


def _block_passages(language: str, content: str) -> Iterator[tuple[PassageKind, str]]:
    if PROMPT_SIGN.search(content):  # the other lines are what the commands print
        typed = [line for line in content.splitlines() if PROMPT_SIGN.match(line)]
        yield "shell", PROMPT_SIGN.sub("", "\n".join(typed))
    elif language in SHELL_FENCES:
        yield "shell", content
    elif not language:
        for line in content.splitlines():
            yield "code", line.strip()


def _html_passages(content: str) -> Iterator[tuple[PassageKind, str]]:
    """Markdown does not look inside tags such as <rules>, but a model does."""
    for index, piece in enumerate(content.split("`")):
        yield "code" if index % 2 else "prose", piece


def commands_in_prose(passage: str) -> Iterator[str]:
    for program, subcommand in COMMAND_IN_PROSE.findall(passage):
        if subcommand and program in HAS_SUBCOMMANDS:
            yield f"{program} {subcommand}"
        elif program in USUAL_TOOLS:
            yield program


def _commands(kind: PassageKind, passage: str) -> Iterator[str]:
    if kind == "prose":
        yield from commands_in_prose(passage)
    elif kind != "link":
        for command in commands_in(PLACEHOLDER.sub("_", passage)):
            name = work_name(command.forms[-1])
            if name and (kind == "shell" or looks_run(command, name)):
                yield name


def looks_run(command: ShellCommand, name: str) -> bool:
    """Whether code that may be of any language is a command."""
    first, *arguments = command.words
    if command.wrapped or name in USUAL_TOOLS or name.partition(" ")[0] in HAS_SUBCOMMANDS:
        return True
    is_script = name.endswith(".sh") or "." not in name
    if arguments and arguments[0] in LIST_MARKS:
        return False
    if "/" in first and (arguments or (first.startswith("./") and is_script)):
        return True
    return any(re.match(r"--?[a-z]", word) for word in arguments[:2])


def _paths(kind: PassageKind, passage: str) -> Iterator[str]:
    if kind == "prose":
        found = PATH_IN_PROSE.findall(passage)
        words = [word.rstrip(".") for word in found if not word.endswith("/...")]  # get/put/...
    else:
        words = [passage]
    for word in words:
        path = word.removeprefix("./").removeprefix("/")
        if _is_path(path, is_marked=kind != "prose"):
            yield f"{path}*" if path in OF_ANY_TYPE else path


def _is_path(text: str, is_marked: bool) -> bool:
    """In prose, a slash alone shows nothing: "and/or"."""
    if len(text) > LONGEST_PATH or text.count("*") > MOST_STARS or not PATH.fullmatch(text):
        return False
    if ".." in text or "***" in text or not re.search(r"[A-Za-z]", text) or has_key(text):
        return False
    if FILE_NAME.fullmatch(text.rpartition("/")[2]):
        return not NOT_A_FILE.fullmatch(text)
    return text.endswith("/") or (is_marked and ("/" in text or text.startswith("*.")))
