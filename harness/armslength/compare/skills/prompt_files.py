"""Finds the files in which people and other tools keep prompts, and reads them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from armslength import trees
from armslength.compare.skills import eval_folders, evals
from armslength.compare.skills.case_limits import CaseLimits
from armslength.compare.skills.eval_prompts import EVAL_FOLDERS, prompts_of_eval, read_eval_list
from armslength.compare.skills.prompt import FoundPrompt, Prompt
from armslength.compare.skills.skill_folder import Warn
from armslength.compare.skills.text_prompts import read_line_prompts, read_markdown_prompts
from armslength.errors import InputError, first_few
from armslength.study.parsing import read_limited, read_user_text

EVAL_FILES = (
    *(f"evals{suffix}" for suffix in evals.SUFFIXES),
    *(f"eval{suffix}" for suffix in evals.SUFFIXES),
)
USUAL_FILES = (*EVAL_FILES, "prompts.md", "prompts.txt")
LOOKS_LIKE_EVALS = re.compile(
    r"(^|[/._-])(evals?|evaluations?|promptfoo\w*|graders?|test[_-]?(cases|prompts))[/._-]", re.I
)
READERS = {
    ".md": read_markdown_prompts,
    ".markdown": read_markdown_prompts,
    ".txt": read_line_prompts,
    "": read_line_prompts,
    **dict.fromkeys(evals.SUFFIXES, read_eval_list),
}
WRITE_PROMPTS = (
    "Write a few requests that it should help with, one on each line of a text file, and add "
    "--prompts FILE."
)


def find_evals(skill: Path) -> list[Path]:
    """The skill's own evals, each a path for `read_prompts`."""
    for name in (*EVAL_FOLDERS, *EVAL_FILES):
        place = _folder_of(skill) / name
        if has_prompts(place):
            return [place]
    return []


def has_prompts(place: Path) -> bool:
    return bool(_sources(place))


def why_no_evals(skill: Path) -> str:
    """For a skill in which `find_evals` finds none. It names what looks like some."""
    folder = _folder_of(skill).resolve()
    files = trees.files(trees.read_directory(folder, lambda path: "node_modules" not in path))
    unread = [path for path in files if LOOKS_LIKE_EVALS.search(path)]
    if unread:
        return (
            f"{skill} has {first_few(unread)}, in no layout of evals that is read. {WRITE_PROMPTS}"
        )
    # A package of several skills keeps its evals beside their folder.
    for above in folder.parents[:2]:
        for place in (above / "evals" / folder.name, above / "evals"):
            if place.is_dir() and _sources(place):
                return f"{skill} has no evals of its own. To use {place}, add --prompts {place}."
    return f"{skill} has no evals. {WRITE_PROMPTS}"


def _folder_of(skill: Path) -> Path:
    return skill.parent if skill.is_file() else skill


def _sources(path: Path) -> list[Path]:
    """The files, and the folders of single cases, that hold the prompts at this path."""
    if not path.exists():
        return []
    if not path.is_dir():
        return [path.parent if eval_folders.is_part_of_a_case(path) else path]
    cases = eval_folders.find_cases(path)
    if cases == [path]:
        return cases

    files = [file for file in sorted(path.glob("[!.]*")) if file.is_file()]
    if not cases and not any(file.name in USUAL_FILES for file in files):
        return [file for file in files if _is_list_of_evals(file)]
    return [file for file in files if file.name in USUAL_FILES or _has_triggers(file)] + cases


def _has_triggers(file: Path) -> bool:
    return file.suffix == ".json" and b'"should_trigger"' in read_limited(file)


def _is_list_of_evals(file: Path) -> bool:
    if file.suffix not in evals.SUFFIXES:
        return False
    try:
        entries = evals.read_entries(file, read_user_text(file))
        return any(evals.has_prompt(entry) for _, entry in entries)
    except InputError:
        return False  # the message for a folder with no prompts names the file


def read_prompts(path: Path, warn: Warn) -> list[Prompt]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a file with a prompt on each line.")
    kept: dict[str, FoundPrompt] = {}
    for source in _sources(path):
        for found in _read(source, warn):
            identity = found.prompt.identity
            if identity in kept:
                found = _merge_repeat(kept[identity], found, warn)
            kept[identity] = found
    if not kept:
        raise _no_prompts(path)
    _warn_of_settings(path, list(kept.values()), warn)
    return [found.prompt for found in kept.values()]


def _warn_of_settings(path: Path, prompts: list[FoundPrompt], warn: Warn) -> None:
    cases: dict[str, list[str]] = {}
    for found in prompts:
        for sentence in found.prompt.limits.not_kept:
            cases.setdefault(sentence, []).append(Path(found.where).name)
    for sentence, names in cases.items():
        warn(f"{path}: in {first_few(names)}, {sentence}.")


def _merge_repeat(first: FoundPrompt, repeat: FoundPrompt, warn: Warn) -> FoundPrompt:
    """The first, with the expectations of both."""
    if first.prompt.should_trigger != repeat.prompt.should_trigger:
        raise InputError(
            f"{repeat.where} repeats {first.where} with the other should_trigger. Keep one."
        )
    warn(f"{repeat.where} repeats {first.where}, and is left out. To try it again, use --repeat.")
    expectations = tuple(dict.fromkeys(first.prompt.expectations + repeat.prompt.expectations))
    return FoundPrompt(first.where, replace(first.prompt, expectations=expectations))


def _no_prompts(path: Path) -> InputError:
    problem = f"{path} has no prompt to run"
    if path.is_dir():
        files = list(trees.files(trees.read_directory(path)))
        if files:
            problem += f", in {first_few(files)}"
    return InputError(f"{problem}. Name a .txt, .md or .json file that has some.")


def _read(path: Path, warn: Warn) -> Iterator[FoundPrompt]:
    if path.is_dir():
        case = eval_folders.read_case(path, warn)
        if case:
            limits = case.pop(eval_folders.LIMITS, CaseLimits())
            for found in prompts_of_eval(str(path), case, [path], warn):
                yield FoundPrompt(found.where, replace(found.prompt, limits=limits))
        return
    reader = READERS.get(path.suffix.lower())
    if not reader:
        known = ", ".join(filter(None, READERS))
        raise InputError(f"{path}: prompts are read from {known}. Save it as one.")
    yield from reader(path, read_user_text(path), warn)
