"""A command's options and operands."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

Words = tuple[str, ...]

SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
VERSION_SUFFIX = re.compile(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$|(?<=.)(@|==|>=).*")
UV_OPTIONS = """-p -w -P -C -i -f --python --with --with-editable --with-requirements --from
    --project --directory --package --extra --no-extra --group --no-group --only-group --env-file
    --index --index-url --default-index --extra-index-url --cache-dir --config-file --color
    --resolution --prerelease --exclude-newer --link-mode --refresh-package --reinstall-package"""
GREP_OPTIONS = "-e -f -m -A -B -C --regexp --file --max-count --context"
# The options that take the next word as their value. Any other option stands alone.
VALUED_OPTIONS = {
    program: frozenset(options.split())
    for programs, options in {
        " ".join(SHELLS): "-o -O --rcfile --init-file",
        "awk": "-F -v -f",
        "bun bunx": "-p --package --cwd --filter",
        "cargo": "-C -Z -p --config --color --package --manifest-path --features",
        "conda mamba micromamba": "-n -p --name --prefix --cwd",
        "coverage": "--source --rcfile --include --omit --data-file --context --concurrency",
        "cp mv ln": "-t -S --target-directory",
        "docker": "-H -c -f -p --host --context --config --file --project-name --profile",
        "env": "-u -C --unset --chdir",
        "exec": "-a",
        "flock": "-w -E --timeout",
        "git": "-C -c -m --git-dir --work-tree --namespace --message",
        "grep egrep fgrep": f"{GREP_OPTIONS} --include --exclude --exclude-dir",
        "hatch": "-e -p --env --project",
        "head tail": "-n -c --lines --bytes",
        "ionice": "-c -n",
        "make": "-C -f -I -o -W --directory --file",
        "nice": "-n --adjustment",
        "nl": "-b -n -s -v -w -i",
        "node": "-e -p -r --eval --print --require --import --loader",
        "npm npx": "-p -w -c --package --workspace --prefix --call --cache --registry --loglevel",
        "patch": "-p -i -d -o -F -r",
        "pdm": "-p --project --venv",
        "perl ruby": "-e -E -I -M -m -r",
        "pipx": "--spec --python --pip-args --index-url",
        "pixi": "-e --environment --manifest-path",
        "pnpm pnpx": "-C -F --dir --filter --package --reporter",
        "poetry": "-C -P --directory --project",
        "python": "-c -m -W -X",
        "rg": f"{GREP_OPTIONS} -g -t -T -r -M -j --glob --iglob --type --type-not --max-depth",
        "sed": "-e -f -l --expression --file",
        "stdbuf": "-i -o -e",
        "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
        "time": "-f -o --format --output",
        "timeout gtimeout": "-k -s --kill-after --signal",
        "touch": "-d -r -t",
        "truncate": "-s -r --size",
        "uv uvx": UV_OPTIONS,
        "watch": "-n --interval",
        "xargs": "-I -n -P -L -d -a -E -s --max-args --max-procs --delimiter --arg-file",
        "xvfb-run": "-s -n -e -f --server-args",
        "yarn": "-p --cwd --package",
    }.items()
    for program in programs.split()
}


@dataclass(frozen=True)
class Arguments:
    """The words after a program's name."""

    options: Mapping[str, str]  # with their values, or ""
    operands: Words

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)


def program_name(word: str) -> str:
    """Without its folder and version: `python` for `.venv/bin/python3.12`."""
    return VERSION_SUFFIX.sub("", word.rpartition("/")[2])


def is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def split_arguments(program: str, words: Words, options_first: bool = False) -> Arguments:
    """With `options_first`, all from the first operand on belongs to another command."""
    valued = VALUED_OPTIONS.get(program, frozenset())
    options: dict[str, str] = {}
    operands = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if not is_option(word):
            operands.append(word)
            if options_first:
                break
            continue
        for name, value in _options_in(word, valued):
            if name in valued and not value:
                value = next(rest, "")
            options[name] = value
        if program == "python" and ("-m" in options or "-c" in options):
            break
    return Arguments(options, (*operands, *rest))


def _options_in(word: str, valued: frozenset[str]) -> list[tuple[str, str]]:
    """One word may hold several, and a value: `-rn5`."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        return [(name, value)]
    options: list[tuple[str, str]] = []
    for end, letter in enumerate(word[1:], start=2):
        if f"-{letter}" in valued:
            return [*options, (f"-{letter}", word[end:])]
        options.append((f"-{letter}", ""))
    return options
