"""The words that say what a command does: `git push`, of `git -C docs push origin main`."""

import posixpath
import re

from armslength.shell.shell_command import Words

# What these do depends on their first argument.
HAS_SUBCOMMANDS = frozenset(
    """apt apt-get bazel biome brew bun bundle cargo composer conda dart deno docker dotnet flutter
    gem gh git go golangci-lint gradle gradlew hatch jj just kubectl mage make manage.py mise mix
    mvn mvnw npm nx pdm pip pipenv pixi playwright pnpm poe poetry pre-commit prek rails rake ruff
    rustup sbt spin swift task terraform turbo uv yarn zig""".split()
)
# And these subcommands, on the next.
GROUPS = frozenset({"compose", "insta", "issue", "mod", "pip", "pr", "run", "tool", "xtask"})
RUN_SCRIPTS = frozenset({"bun", "npm", "pnpm", "yarn"})  # `npm run test` is `npm test`
INTERPRETERS = frozenset({"bash", "node", "perl", "python", "ruby", "sh", "zsh"})
OPTIONS_WITH_VALUES = frozenset(
    {"-C", "-c", "-f", "-F", "--cwd", "--dir", "--directory", "--filter", "--prefix", "--project"}
)
VERSIONED = re.compile(r"(python|pip)[\d.]+")
SUBCOMMAND = re.compile(r"[a-z][\w:-]*", re.ASCII)
SCRIPT = re.compile(r"[\w./-]+\.(sh|bash|py|[cm]?[jt]s|rb|pl)", re.ASCII)


def program_name(word: str) -> str:
    """Without its folder or its version."""
    name = posixpath.basename(word)
    versioned = VERSIONED.fullmatch(name)
    return versioned[1] if versioned else name


def first_words(words: Words) -> Words:
    """The program, or the script that it interprets, and any subcommand."""
    program = program_name(words[0])
    operands = _operands(words[1:])
    if program in INTERPRETERS and operands and SCRIPT.fullmatch(operands[0]):
        program = program_name(operands.pop(0))
    if program not in HAS_SUBCOMMANDS:
        return (program,)

    subcommands = []
    for word in operands[:2]:
        if not SUBCOMMAND.fullmatch(word):
            break
        subcommands.append(word)
        if word not in GROUPS:
            break
    return (program, *subcommands)


def without_run(words: Words) -> Words:
    """One spelling for the two ways to run a package's script."""
    if len(words) == 3 and words[0] in RUN_SCRIPTS and words[1] == "run":
        return (words[0], words[2])
    return words


def _operands(arguments: Words) -> list[str]:
    operands = []
    is_value = False
    for word in arguments:
        if not (is_value or word.startswith(("-", "+")) or "=" in word):
            operands.append(word)
        is_value = word in OPTIONS_WITH_VALUES
    return operands
