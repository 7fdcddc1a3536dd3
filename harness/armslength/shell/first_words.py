"""The words that say what a command does: `git push`, of `git -C docs push origin main`."""

import re

from armslength.key_shapes import has_key
from armslength.shell.arguments import Words, program_name, split_arguments


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What these do depends on their first argument.
HAS_SUBCOMMANDS = _names(
    """apt apt-get bazel biome brew bun bundle cargo composer conda dart deno docker dotnet flutter
    gem gh git go golangci-lint gradle gradlew hatch jj just kubectl mage make manage.py mise mix
    mvn mvnw npm nx pdm pip pipenv pixi playwright pnpm poe poetry pre-commit prek rails rake ruff
    rustup sbt spin swift task terraform turbo uv yarn zig"""
)
# And these subcommands, on the next.
GROUPS = _names("compose insta issue mod pip pr run tool xtask")
# With the programs that only start another.
BUILTINS = _names(
    """alias bash break builtin cd command continue declare echo env eval exec exit export false
    local nice nohup popd printf pushd pwd read return set sh shift shopt source test time timeout
    trap true type ulimit umask unset wait which xargs zsh"""
)
FILE_TOOLS = _names(
    """apply_patch awk cat chmod cp cut diff find grep head ls mkdir mv nl rg rm sed sort tail tee
    touch tr uniq wc"""
)
SUBCOMMAND = re.compile(r"[a-z][\w:-]*", re.ASCII)
PLAUSIBLE = re.compile(r"(\./)?[A-Za-z][\w./+-]{0,39}( [\w:-]{1,30}){0,2}", re.ASCII)
RANDOM = re.compile(r"[A-Za-z0-9]{20}|(\d\D*){5}")  # as a password or a temporary file's name is


def first_words(words: Words) -> Words:
    """The program and any subcommand."""
    program = program_name(words[0])
    if program in BUILTINS and "/" in words[0] and not words[0].startswith(("/bin/", "/usr/")):
        return ("/".join(words[0].split("/")[-2:]),)  # the project's own `scripts/test`
    if program not in HAS_SUBCOMMANDS:
        return (program,)

    operands = split_arguments(program, words[1:]).operands
    subcommands = []
    for word in [word for word in operands if not word.startswith("+") and "=" not in word][:2]:
        if not SUBCOMMAND.fullmatch(word):
            break
        subcommands.append(word)
        if word not in GROUPS:
            break
    return (program, *subcommands)


def command_name(words: Words) -> str | None:
    """Its first words, if they say something and are fit to publish. They may be an agent's."""
    name = " ".join(first_words(words))
    if name in BUILTINS or not PLAUSIBLE.fullmatch(name):
        return None
    return None if RANDOM.search(name) or has_key(name) else name


def work_name(words: Words) -> str | None:
    """The same, unless it only looks at files or moves them."""
    name = command_name(words)
    return None if name in FILE_TOOLS else name
