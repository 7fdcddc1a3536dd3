"""Turns evals into prompts, with the files that they name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from armslength.compare.skills import evals
from armslength.compare.skills.prompt import (
    FoundPrompt,
    leaves_its_folder,
    make_prompt,
    normal_path,
    read_input,
)
from armslength.compare.skills.skill_folder import SKILL, Warn
from armslength.errors import InputError
from armslength.study.parsing import decode
from armslength.trees import Entry, Tree

EVAL_FOLDERS = ("evals", "eval", ".evals")
ABOUT_THE_PROCESS = re.compile(r"\b(skill|transcript|tool calls?)\b", re.I)
TEXT_FILE_NAME = re.compile(r"[\w./-]{1,200}\.(md|txt)")


def read_eval_list(path: Path, text: str, warn: Warn) -> Iterator[FoundPrompt]:
    folder = path.absolute().parent
    roots = [folder, folder / "fixtures"]
    if folder.name in EVAL_FOLDERS:
        roots.insert(0, folder.parent)
    for where, entry in evals.read_entries(path, text):
        if entry.pop("copy_test_files", False):
            entry["files"] = [*entry.get("files", ()), *_files_beside(path)]
        yield from prompts_of_eval(where, entry, roots, warn)


def _files_beside(path: Path) -> list[str]:
    if (path.parent / SKILL).exists():
        raise InputError(
            f"{path}: copy_test_files would give the skill to both arms. List them as 'files'."
        )
    return [file.name for file in sorted(path.parent.glob("[!.]*")) if file != path]


def prompts_of_eval(
    where: str, entry: dict[str, Any], roots: list[Path], warn: Warn
) -> Iterator[FoundPrompt]:
    """An eval that should trigger the skill, and says what should come of it, gives two prompts."""
    case = evals.parse_eval(where, entry)
    if case.unread_keys:
        warn(f"{where}: these keys are not read: {', '.join(case.unread_keys)}.")
    if case.other_checks:
        warn(
            f"{where}: checks of these types are not used: {', '.join(case.other_checks)}. A judge "
            "grades only those in words. For exact checks, use `armslength count`."
        )
    text = _text_or_file(where, case.prompt, roots)
    files: dict[str, Entry] = {}
    for given in case.files:
        files |= _eval_input(where, given, text, roots)
    expected = case.expected_output
    expectations = tuple(_text_or_file(where, check, roots) for check in case.checks_in_words)

    if case.should_trigger is not None:
        trigger = make_prompt(case.name, text, files, expected, expectations, case.should_trigger)
        yield FoundPrompt(where, trigger)
        if not case.should_trigger or not (expectations or expected):
            return
    for check in filter(ABOUT_THE_PROCESS.search, expectations):
        warn(f"{where}: a judge sees only outputs, and may be unable to grade {check!r:.80}")
    yield FoundPrompt(where, make_prompt(case.name, text, files, expected, expectations))


def _text_or_file(where: str, text: str, roots: list[Path]) -> str:
    """A prompt or a rubric may be given as the name of a file that has it."""
    if not TEXT_FILE_NAME.fullmatch(text):
        return text
    if not any((root / text).is_file() for root in roots):
        return text
    file = read_input(where, text, roots, place="file")["file"]
    return decode(text, file.read()).strip()


def _eval_input(where: str, given: evals.InputFile | str, prompt: str, roots: list[Path]) -> Tree:
    if isinstance(given, str):
        name = normal_path(given)
        if name in prompt:
            return read_input(where, name, roots)
        return read_input(where, name, roots, place=re.sub(r"^(evals/)?(files/)?", "", name))

    place = normal_path(given.path)
    if leaves_its_folder(place) or ".git" in place.split("/") or "\0" in place:
        raise InputError(f"{where}: {given.path!r} is not a path inside the workspace. Correct it.")
    if given.content is not None:
        return {place: Entry.of(given.content.encode())}
    source = _inside_a_root(given.source or given.path, roots)
    return read_input(where, source, roots, place)


def _inside_a_root(source: str, roots: list[Path]) -> str:
    """A path may climb out of its folder, and come back in."""
    for root in roots:
        root = root.resolve()
        path = (root / source).resolve()
        if path.exists() and path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return source
