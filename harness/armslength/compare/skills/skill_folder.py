"""A skill's folder, checked, and without its evals."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents import known_agents, read_front_matter
from armslength.agents.front_matter import InvalidYaml, read_yaml
from armslength.errors import InputError, first_few
from armslength.loading.secret_rule import without_secrets
from armslength.study.config import MEGABYTE
from armslength.study.ignored import ignored_files
from armslength.study.parsing import decode
from armslength.study.rules_file import REPOSITORY_RULES_FILE
from armslength.trees import Entry, Tree

Warn = Callable[[str], None]
SKILL = "SKILL.md"
MAX_MEGABYTES = 100
MAX_FILES = 10_000
FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class Skill:
    """A skill's files, and the name under which it is installed."""

    name: str
    folder: Path
    files: Tree


def read_skill(folder: Path, prompts: Sequence[Path], warn: Warn) -> Skill:
    """`prompts` are the files of prompts and rules, which are left out if they are in it."""
    path = _find(folder)
    root = path.parent.resolve()
    left_out = {prompt.resolve() for prompt in prompts}

    def wanted(inner: str) -> bool:
        file = root / inner
        if file.name.lower() in ("evals.json", REPOSITORY_RULES_FILE):
            return False
        if inner.lower() == "evals" or file in left_out:
            return False
        # Another version of the skill has its own copy of the prompts.
        return not any(_is_copy(file, prompt) for prompt in prompts)

    found = trees.read_directory(root, wanted)
    files = without_secrets(found, ignored_files(root, found), warn, f"{path.parent}/")
    check_size(str(path.parent), files)
    for inner, entry in files.items():
        if entry.kind != "link":
            continue
        target = Path(os.path.realpath(root / inner))
        if not (target.exists() and os.path.relpath(target, root) in files):
            raise InputError(
                f"{path.parent / inner} links to {target}, which is not among the skill's files, "
                "so the agent would find nothing there. Put a copy in its place, or remove it."
            )
        files[inner] = Entry.link(os.path.relpath(target, (root / inner).parent))
    if SKILL not in files:
        raise InputError(f"{path} is also given as prompts. Give --prompts a file of requests.")
    content = _followed(files, SKILL).read()
    text = decode(str(path), content)
    _check_front_matter(path, text, warn)
    name = _installed_name(path, text, warn)
    _warn_of_siblings(path, text, name, warn)
    if content.startswith(b"\xef\xbb\xbf"):
        warn(
            f"{path} starts with a byte order mark, for which some agents drop a skill. It is "
            "removed in the copy that is tested. Save yours as UTF-8 without BOM."
        )
    return Skill(name, root, files | {SKILL: Entry.of(text.encode())})


def _is_copy(file: Path, original: Path) -> bool:
    if file.name != original.name or not (file.is_file() and original.is_file()):
        return False
    return file.read_bytes() == original.read_bytes()


def _followed(files: Tree, path: str) -> Entry:
    entry = files[path]
    return files[trees.link_target(path, entry)] if entry.kind == "link" else entry


def check_size(name: str, files: Tree) -> None:
    size = sum(entry.size for entry in files.values()) / MEGABYTE
    if size > MAX_MEGABYTES or len(files) > MAX_FILES:
        raise InputError(
            f"{name} has {size:,.0f} MB in {len(files):,} files and folders, and the limit is "
            f"{MAX_MEGABYTES} MB in {MAX_FILES:,}. Provide what is large by --setup or --image."
        )


def _find(given: Path) -> Path:
    if not given.exists():
        raise InputError(f"{given} does not exist. Name the folder that has the skill's {SKILL}.")
    if given.is_dir():
        folder = given
        # By listing, since some file systems ignore case and the sandbox's does not.
        names = sorted(path.name for path in folder.iterdir())
    else:
        folder = given.parent
        names = [given.name]
    if SKILL in names:
        return folder / SKILL

    for name in names:
        if name.lower() in ("skill.md", "skills.md", "skill.md.txt"):
            raise InputError(f"{folder / name} would be ignored by agents. Rename it to {SKILL}.")
    if not given.is_dir():
        raise InputError(
            f"{given} is not a {SKILL}. Name a folder that has one; unpack an archive."
        )
    skills_inside = []
    for depth in ("*", "*/*", "*/*/*"):
        skills_inside += [str(path.parent) for path in folder.glob(f"{depth}/{SKILL}")]
    if skills_inside:
        raise InputError(
            f"{folder} is no skill, but holds {len(skills_inside)}. "
            f"Name one of: {first_few(sorted(skills_inside))}"
        )
    raise InputError(f"{folder} has no {SKILL}. Name the folder that has the skill's {SKILL}.")


def _check_front_matter(path: Path, text: str, warn: Warn) -> None:
    """It refuses only what no agent can read. A rehearsal shows what each makes of it."""
    flaws = {}
    for agent in known_agents():
        flaw = agent.reader.flaw("skill", read_front_matter(text, agent.kind), text.encode())
        if flaw:
            flaws[agent] = flaw
    if len(flaws) == len(known_agents()):
        first, *_ = flaws.values()
        raise InputError(
            f"{path}: {first}. As it is, each agent drops the skill, or loses the description by "
            "which the model would choose it."
        )
    document = read_front_matter(text)
    description = document.text("description")
    for agent in known_agents():
        reader = agent.reader
        if agent in flaws:
            warn(f"{path}: {agent.kind} will {reader.effect_of_flaw} this skill: {flaws[agent]}.")
        if reader.cuts_description(description):
            warn(
                f"{path}: the description has {len(description):,} characters, and {agent.kind} "
                f"shows the model only the first {reader.max_description:,}."
            )
        for warning in reader.skill_warnings(document):
            warn(f"{path} {warning}.")
    comment = re.search(r"^description: +[^\s\"'|>].*?( #.*)", document.header, re.M)
    if comment and comment[1].strip() not in description:
        warn(f"{path}: YAML takes {comment[1]!r:.40} for a comment. Put the description in quotes.")


def _installed_name(path: Path, text: str, warn: Warn) -> str:
    """The name in its front matter, if that can be a command. Otherwise its folder's name."""
    given = read_front_matter(text).text("name")
    if FOLDER_NAME.fullmatch(given):
        return given
    name = path.parent.resolve().name
    if not FOLDER_NAME.fullmatch(name):
        name = slug(name, 64) or slug(given, 64) or "skill"
    if given:
        warn(
            f"{path}: the name {given!r:.80} cannot be a command, so the skill is installed as "
            f"{name}."
        )
    else:
        warn(f"{path} has no 'name', which some agents need. It is installed as {name}.")
    return name


def _warn_of_siblings(path: Path, text: str, name: str, warn: Warn) -> None:
    """Skills that are published together often call one another."""
    folder = path.parent.resolve()
    called = []
    for other in sorted(folder.parent.glob(f"*/{SKILL}")):
        word = re.escape(other.parent.name)
        mention = rf"(\w:|[\s`][/$]){word}(?![\w/-])|(?<![\w-]){word}[`*\"']* skill\b"
        if other.parent.name not in (name, folder.name) and re.search(mention, text):
            called.append(other.parent.name)
    if called:
        warn(
            f"{path} refers to other skills, which are not installed with it: {first_few(called)}. "
            "To test them together, put them in one arm of a study."
        )


def slug(text: str, length: int) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))  # without accents
    words = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
    return words if len(words) <= length else words[: length + 1].rsplit("-", 1)[0][:length]


def front_matter(path: Path, text: str) -> tuple[dict[str, Any], str]:
    """The fields, and the text after them. It refuses what no agent can read."""
    document = read_front_matter(text)
    if document.error:
        raise InputError(f"{path}: {document.error}.")
    return dict(document.fields), document.body


def yaml_table(path: Path, text: str) -> dict[str, Any]:
    try:
        return read_yaml(text)
    except InvalidYaml as error:
        raise InputError(f"{path}: {error}.") from None
