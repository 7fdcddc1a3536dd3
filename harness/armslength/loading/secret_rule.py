"""The one rule for what is a secret. Layers, skills and a study's settings all go through it.

A file that exists to hold secrets is left out. So is a git-ignored file that no agent loads. In
what stays, each secret gives way to the name of a variable, which the user may then choose to pass.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from armslength import trees
from armslength.agents import all_places, known_agents
from armslength.agents.claude_plugins.plugin import MANIFEST, MARKETPLACE
from armslength.agents.places import SKILL_FILE, any_pattern, any_text
from armslength.errors import InputError
from armslength.key_shapes import has_key
from armslength.study.config import MEGABYTE, AgentConfig
from armslength.study.secret_settings import Cleaner, is_secret
from armslength.trees import Entry, Tree

SECRET_FILE = re.compile(
    r"\.env([._-].+)?|.+\.env|\.envrc|\.dev\.vars|[._]netrc|\.pypirc|\.pgpass|\.git-credentials"
    r"|env\.(local|dev|prod)\w*"
    r"|\.credentials\.json|\.?secrets?|id_(rsa|dsa|ecdsa|ed25519)|.+\.(p12|pfx|jks|keystore)",
    re.IGNORECASE,
)
EXAMPLE_FILE = re.compile(r"example|sample|template|\.dist$|\.(md|py|[jt]s)$", re.IGNORECASE)
# Such a name is also that of an ordinary script or rule, so it counts only beside other signs.
SUSPECT_NAME = re.compile(
    r"(^|[._/-])(secrets?|credentials?|creds|passwords?|tokens?|(api_?)?keys?|auth|cookies?"
    r"|service.?account)([._/-]|$)",
    re.IGNORECASE,
)
CREDENTIALS_FILE = re.compile(
    r"\.?(secrets?|credentials?|creds|passwords?|token|api[_-]?keys?)(\.(txt|json|ya?ml|toml))?",
    re.IGNORECASE,
)
SETTINGS_NAME = r"(\.?mcp|\.lsp|settings(\.\w+)?|hooks|plugin|marketplace)\.json"
CONFIGURATION_FILE = re.compile(
    r"\.npmrc|.*(config|secret|credential|token|auth|service.?account)[^/]*"
    r"\.(json|toml|ya?ml|ini|cfg|conf|properties)",
    re.IGNORECASE,
)
LOADED_FOLDER = re.compile(r"(^|/)(skills|agents|commands|rules|hooks|output-styles|scripts)/")
PROSE_OR_CODE = re.compile(r".+\.(mdc?|sh|bash|py|[cm]?[jt]s|rb|pl|wasm|jar|rules)")
SHELL_OR_INI = re.compile(r"[^.]+|.+\.(sh|bash|ini|cfg|conf|ya?ml|properties)")
INSTALLED = re.compile(r"(^|/)(node_modules|\.?venv|site-packages)/")
BUILT = re.compile(r"(^|/)dist/")
SAVED_BROWSER_LOGIN = re.compile(r'"cookies"\s*:\s*\[\s*\{')
LARGEST_SEARCHED = 4 * MEGABYTE
HOW_TO_PASS = "name it with --secret, or in 'agent.secrets' of study.toml"


def without_secrets(
    files: Tree, ignored: Collection[str], warn: Callable[[str], None], place: str = ""
) -> dict[str, Entry]:
    """`ignored` are the paths that git ignores. `place` goes before each path in a warning."""
    kept = without_secret_files(files, ignored, warn, place)
    for path, entry in kept.items():
        kept[path], names = _cleaned(path, entry, files, is_ignored=path in ignored)
        if names:
            warn(
                f"{place}{path} holds what may be a secret. The copy that is tested has only a "
                f"variable's name in its place: {', '.join(names)}. If the layer needs one, "
                f"export it and {HOW_TO_PASS}."
            )
    return kept


def without_secret_files(
    files: Tree, ignored: Collection[str], warn: Callable[[str], None], place: str
) -> dict[str, Entry]:
    """The first half of the rule: no file that stays is changed."""
    kept = {}
    private = _private_files(files, ignored)
    for path, entry in files.items():
        if path in private:
            warn(f"{place}{path} is left out: {private[path]}, and runs get published.")
        elif entry.kind == "link" and trees.link_target(path, entry) in private:
            warn(f"{place}{path} is left out, as is the file that it links to.")
        else:
            kept[path] = entry
    return kept


def _private_files(files: Tree, ignored: Collection[str]) -> dict[str, str]:
    """Those to leave out, each with the reason."""
    private = {}
    instructions = _instructions(files) if ignored else ""
    for path, entry in trees.files(files).items():
        if (INSTALLED.search(path) or BUILT.search(path)) and not _is_secret_file(path):
            continue
        if _is_secret_file(path) or _holds_only_a_key(path, entry):
            private[path] = "it may hold secrets"
            if entry.kind == "link":
                target = trees.link_target(path, entry)
                if target in files and not EXAMPLE_FILE.search(target):
                    private[target] = "it may hold secrets"
        elif path in ignored and not _is_loaded(path, entry, files, ignored, instructions):
            private[path] = "git ignores it, so it may hold secrets"
    return private


def _is_secret_file(path: str) -> bool:
    name = posixpath.basename(path)
    if EXAMPLE_FILE.search(name):
        return False
    is_named_so = SECRET_FILE.fullmatch(name) or CREDENTIALS_FILE.fullmatch(name)
    return bool(is_named_so or _ends_in(path, any_text(all_places().login_files)))


def _holds_only_a_key(path: str, entry: Entry) -> bool:
    return path.endswith((".pem", ".key")) and has_key(_text(entry))


def _is_loaded(
    path: str, entry: Entry, files: Tree, ignored: Collection[str], instructions: str
) -> bool:
    """Whether a git-ignored file is still a part of the layer."""
    if entry.kind == "link" or _is_instructions(path) or _is_loaded_settings(path):
        return True
    name = posixpath.basename(path)
    if CREDENTIALS_FILE.fullmatch(posixpath.splitext(name)[0]) and not _is_loaded_page(path):
        return False
    if _is_named_by_a_plugin(path, files):
        return True
    skill = _skill_file(path, files)
    if PROSE_OR_CODE.fullmatch(name) or entry.executable:
        return bool(skill or LOADED_FOLDER.search(path) or name in instructions)
    # Where a whole skill is ignored, that says nothing about one of its files.
    if skill and skill in ignored:
        if SAVED_BROWSER_LOGIN.search(_text(entry)):
            return False
        return not SUSPECT_NAME.search(path.removeprefix(posixpath.dirname(skill)))
    return False


def _ends_in(path: str, pattern: str) -> bool:
    """Whether the pattern matches the path, as seen from any of its folders."""
    return bool(re.fullmatch(rf"(.*/)?{pattern}", path))


def _is_instructions(path: str) -> bool:
    return all_places().is_instruction_file(path) or posixpath.basename(path) == SKILL_FILE


def _is_loaded_page(path: str) -> bool:
    places = all_places()
    pages = any_pattern([*places.instructions, *places.subagents, *places.commands])
    return path.endswith(".md") and _ends_in(path, pages)


def _is_loaded_settings(path: str) -> bool:
    places = all_places()
    return _ends_in(path, any_pattern([*places.settings, *places.other_settings]))


def _is_settings(path: str) -> bool:
    """Whether it is named like an agent's settings, even if no agent loads it from there."""
    places = all_places()
    name = any_pattern([SETTINGS_NAME, any_text([*places.root_files, *places.home_files])])
    in_a_folder = rf"{any_text(places.folders)}/(agents/)?[^/]+\.(jsonc?|toml)"
    if path.endswith(".json") and _is_loaded_settings(path):
        return True
    return _ends_in(path, f"{name}c?") or _ends_in(path, in_a_folder)


def _pass_variables(settings: dict[str, Any], names: Sequence[str]) -> None:
    """Each agent has its own way to take a value in its settings from a variable."""
    references = {"${" + name + "}": name for name in names}
    for agent in known_agents():
        agent.reader.pass_variables(settings, references)


def _skill_file(path: str, files: Tree) -> str | None:
    """The SKILL.md of the skill that has this file."""
    for folder in reversed(["", *trees.parents(path)]):
        if (skill := posixpath.join(folder, "SKILL.md")) in files:
            return skill
    return None


def _instructions(files: Tree) -> str:
    """All the text that may name a script to run or a page to read."""
    texts = []
    for path, entry in files.items():
        if path.endswith((".md", ".sh")) or _is_loaded_settings(path):
            texts.append(_text(entry))
    return "\n".join(texts)


def _text(entry: Entry) -> str:
    """Empty for what is not searched: a link, or a large or binary file."""
    if entry.kind != "file" or entry.size > LARGEST_SEARCHED:
        return ""
    content = entry.read()
    return "" if b"\0" in content else content.decode(errors="surrogateescape")


def _cleaned(path: str, entry: Entry, files: Tree, is_ignored: bool) -> tuple[Entry, list[str]]:
    """The file without its secrets, and the names of the variables that stand for them."""
    if INSTALLED.search(path) or not (text := _text(entry)):
        return entry, []
    cleaner = Cleaner(is_private=is_ignored)
    settings = _read_as_settings(path, files)
    if settings:
        text = cleaner.settings(settings, text, _pass_variables)
    elif BUILT.search(path):
        text = cleaner.document(text)
    elif is_ignored and SHELL_OR_INI.fullmatch(posixpath.basename(path)):
        text = cleaner.assignments(text)
    elif is_ignored and path.endswith((".md", ".txt")):
        text = cleaner.notes(text)
    elif is_ignored:
        text = cleaner.literals(text)
    else:
        text = cleaner.document(text)
    if not cleaner.names:
        return entry, []
    content = text.encode(errors="surrogateescape")
    return replace(Entry.of(content), mode=entry.mode), cleaner.names


def _read_as_settings(path: str, files: Tree) -> str | None:
    """The path under which the file is read as settings: its own, or that of a link to it."""
    name = posixpath.basename(path)
    if _is_settings(path):
        return path
    if CONFIGURATION_FILE.fullmatch(name) and not EXAMPLE_FILE.search(name):
        return path
    if name.endswith(".json") and _is_named_by_a_plugin(path, files):
        return path
    if name.endswith((".json", ".toml")):
        for link, entry in files.items():
            is_link_to_it = entry.kind == "link" and trees.link_target(link, entry) == path
            if is_link_to_it and _is_settings(link):
                return link
    return None


def _is_named_by_a_plugin(path: str, files: Tree) -> bool:
    """A plugin may keep its hooks and servers in files of any name."""
    return any(f'./{path}"' in _text(files[own]) for own in (MANIFEST, MARKETPLACE) if own in files)


def refuse_secret_settings(agent: AgentConfig) -> None:
    """A study's own settings are stored as they are, so a new run must have no secret in them."""
    for name, value in agent.env.items():
        if is_secret(name, value):
            raise InputError(
                f"study.toml: {name} in 'agent.env' looks like a secret, and would be stored with "
                f'the run. Take it out, export it, and write secrets = ["{name}"] under [agent].'
            )
    cleaner = Cleaner(is_private=False)
    cleaner.arguments([*agent.command, *agent.args])
    if cleaner.names:
        raise InputError(
            f"The agent's command or arguments hold what looks like a secret ({cleaner.names[0]}), "
            f"and would be stored with the run. Put it in a variable, and {HOW_TO_PASS}."
        )
    for name in agent.secrets:
        if has_key(name):
            raise InputError("A secret's value is given in place of its name. Give the name.")


def refuse_secret_checks(checks: Mapping[str, str]) -> None:
    for name, command in checks.items():
        if has_key(command):
            raise InputError(
                f"The check '{name}' holds what looks like a key, and would be stored with the "
                "results. Take it out: checks run offline."
            )


def with_secrets(settings: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The settings of a study.toml, with these variables passed to its agent too."""
    for name in names:
        if not (name.isascii() and name.isidentifier()) or has_key(name):
            raise InputError(
                "--secret takes a variable's name alone, as in --secret GITHUB_TOKEN. "
                "Export the value first."
            )
    if not names:
        return dict(settings)
    agent = dict(settings.get("agent", {}))
    agent["secrets"] = sorted({*agent.get("secrets", ()), *names})
    return {**settings, "agent": agent}
