"""Programs that run another command: `timeout 60 mypy`, `uv run mypy`, `bash -c mypy`."""

import re
from dataclasses import dataclass

from armslength.shell.arguments import SHELLS, Words, program_name, split_arguments
from armslength.shell.inline_python import effects_of_python

MAX_WRAPPERS = 12
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
USUAL_SCRIPTS = (
    "build|check|clean|dev|docs|fix|fmt|format|generate|lint|preview|start|test|type-?check|.*:.*"
)
# `yarn jest` runs a program, but `yarn add` is yarn's own and `yarn test` is the project's script.
NOT_A_PROGRAM = re.compile(
    rf"""add|audit|bin|cache|config|create|dedupe|deploy|env|exec|fetch|global|help|i|import|info
    |init|install|link|list|ls|outdated|pack|patch|prune|publish|rebuild|remove|rm|root|set|store|t
    |uninstall|unlink|up|update|upgrade|version|view|why|workspaces?|approve-builds
    |{USUAL_SCRIPTS}""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Wrapper:
    """Where the other command starts, after the wrapper's options."""

    own_operands: int = 0
    unless: Words = ()  # options with which the operands are no command
    own_commands: Words = ()  # first operands that are no other command
    also_runs_scripts: bool = False  # those that the project defines by name


PLAIN_WRAPPERS = """builtin, cross-env, env, exec, ionice, nice, nohup, setsid, stdbuf, time,
    unbuffer, watch, xargs, xvfb-run, bun x, bundle exec, bunx, conda run, coverage run,
    mamba run, micromamba run, npm exec, npm x, npx, pipx run, pnpm dlx, pnpm exec, pnpx,
    poetry run, pyenv exec, rbenv exec, uv run, uv tool run, uvx, yarn dlx, yarn exec"""
SCRIPT_RUNNERS = "hatch run, pdm run, pipenv run, pixi run, pnpm, pnpm run, rye run, yarn, yarn run"
# Their first operand is a file, which might as well have been run by its name.
INTERPRETERS = {
    **dict.fromkeys(SHELLS, Wrapper(unless=("-c", "-n", "-s"))),
    ".": Wrapper(),
    "node": Wrapper(unless=("-e", "-p", "-c", "--eval", "--print", "--check", "--test")),
    "perl": Wrapper(unless=("-e", "-E", "-c")),
    "python": Wrapper(unless=("-c",)),
    "ruby": Wrapper(unless=("-e", "-c")),
    "source": Wrapper(),
}
WRAPPERS = {
    **dict.fromkeys(re.split(r",\s+", PLAIN_WRAPPERS), Wrapper()),
    **dict.fromkeys(SCRIPT_RUNNERS.split(", "), Wrapper(also_runs_scripts=True)),
    **INTERPRETERS,
    "command": Wrapper(unless=("-v", "-V")),
    "corepack": Wrapper(own_commands=tuple("disable enable install pack prepare up use".split())),
    "flock": Wrapper(own_operands=1),
    "gtimeout": Wrapper(own_operands=1),
    "rustup run": Wrapper(own_operands=1),
    "sudo": Wrapper(unless=("-l", "-e")),
    "timeout": Wrapper(own_operands=1),
    "yarn workspace": Wrapper(own_operands=1, also_runs_scripts=True),
}
NAMES = {*WRAPPERS, "uv tool", *(name.split()[0] for name in WRAPPERS)}


def wrapped_by(words: Words) -> tuple[Words, ...]:
    """The command that this one runs, then the one that that runs, and so on."""
    chain = []
    for _ in range(MAX_WRAPPERS):
        words = _inner_command(words)
        if not words:
            break
        chain.append(words)
    return tuple(chain)


def _inner_command(words: Words) -> Words:
    program = name = program_name(words[0])
    if name not in NAMES:
        return ()
    arguments = split_arguments(program, words[1:], options_first=True)
    while arguments.operands and f"{name} {arguments.operands[0]}" in NAMES:
        name = f"{name} {arguments.operands[0]}"
        arguments = split_arguments(program, arguments.operands[1:], options_first=True)
    wrapper = WRAPPERS.get(name)
    if not wrapper or arguments.has(*wrapper.unless, "--help", "--version"):
        return ()
    if program == "python" and arguments.options.get("-m"):
        return (arguments.options["-m"], *arguments.operands)
    for start in range(wrapper.own_operands, len(arguments.operands)):
        word = arguments.operands[start]
        if word in ("", "-", *wrapper.own_commands):
            return ()
        if wrapper.also_runs_scripts and NOT_A_PROGRAM.fullmatch(word):
            return ()
        if word != "--" and not ASSIGNMENT.match(word):
            return arguments.operands[start:]
    return ()


def script_run_by(words: Words, stdin: str) -> str:
    """The shell code that a command is given to run, if any."""
    program = program_name(words[0])
    if program == "eval":
        return " ".join(words[1:])
    if program == "trap" and words[2:]:
        return words[1]
    if program not in SHELLS:
        return ""
    arguments = split_arguments(program, words[1:], options_first=True)
    if arguments.has("-n"):
        return ""
    if arguments.has("-c"):
        return "".join(arguments.operands[:1])
    if arguments.has("-s") or arguments.operands in ((), ("-",)):
        return stdin
    return ""


def scripts_run_by_python(words: Words, stdin: str) -> list[str]:
    if program_name(words[0]) != "python":
        return []
    return effects_of_python(split_arguments("python", words[1:]).options.get("-c", stdin)).scripts


def with_input_of_xargs(forms: tuple[Words, ...]) -> Words:
    """The innermost command, with `{}` for the words that an `xargs` around it adds."""
    for words in forms[:-1]:
        if program_name(words[0]) == "xargs":
            mark = split_arguments("xargs", words[1:], options_first=True).options.get("-I")
            if not mark:
                return (*forms[-1], "{}")
            return tuple(word.replace(mark, "{}") for word in forms[-1])
    return forms[-1]


def name_sought_by_find(words: Words) -> str:
    """A wildcard that all which it finds match."""
    if words.count("-name") != 1 or not {"-o", "-or", "-not", "!"}.isdisjoint(words):
        return "*"
    return "".join(words[words.index("-name") + 1 :][:1])


def commands_run_by_find(words: Words) -> list[Words]:
    if program_name(words[0]) != "find":
        return []
    commands = []
    start = None
    for position, word in enumerate(words):
        if start is None and word in ("-exec", "-execdir"):
            start = position + 1
        elif start is not None and start < position and word in (";", "+"):
            commands.append(words[start:position])
            start = None
    return commands
