"""Prompts, from the files in which people and other tools keep them."""

import hashlib
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from armslength import trees
from armslength.compare.skills import eval_folders, evals, skill_folder
from armslength.compare.skills.skill_folder import Warn
from armslength.errors import InputError
from armslength.study.parsing import decode
from armslength.trees import Entry, Tree

MARKER = re.compile(r"^([-*+•]|\d+[.)])\s+")
NUMBERING = re.compile(r"^\W*(prompt|task|test|case|eval|example)?\W*\d+\b", re.I)
NOT_A_FILE = re.compile(r"[a-z][a-z+.-]+:|#|//|www\.|$", re.I)
ABOUT_THE_PROCESS = re.compile(r"\b(skill|transcript|tool calls?)\b", re.I)
EVAL_FOLDERS = ("evals", "eval", ".evals")
EVAL_FILES = tuple(f"{stem}{suffix}" for stem in ("evals", "eval") for suffix in evals.SUFFIXES)
LOOKS_LIKE_EVALS = re.compile(
    r"(^|[/._-])(evals?|evaluations?|promptfoo\w*|graders?|test[_-]?(cases|prompts))[/._-]", re.I
)
MOST_NAMED = 5


@dataclass(frozen=True)
class Prompt:
    name: str  # a folder's name, which stays the same when other prompts are added
    text: str
    files: Tree = field(default_factory=dict)
    expected: str = ""
    expectations: tuple[str, ...] = ()
    should_trigger: bool | None = None


Found = Iterator[tuple[str, Prompt]]  # each with its place, for messages


def find_evals(skill: Path) -> list[Path]:
    """The skill's own evals, each a path for `read_prompts`."""
    folder = skill.parent if skill.is_file() else skill
    places = [folder / name for name in (*EVAL_FOLDERS, *EVAL_FILES)]
    return [place for place in places if _sources(place)][:1]


def why_no_evals(skill: Path) -> str:
    """For a skill in which `find_evals` finds none. It names what looks like some."""
    folder = (skill.parent if skill.is_file() else skill).resolve()
    write = (
        "Write a few requests that it should help with, one on each line of a text file, and add "
        "--prompts FILE."
    )
    files = trees.files(trees.read_directory(folder, lambda path: "node_modules" not in path))
    if found := [path for path in files if LOOKS_LIKE_EVALS.search(path)]:
        return f"{skill} has {_some(found)}, in no layout of evals that is read. {write}"
    # A package of several skills keeps its evals beside their folder.
    for above in folder.parents[:2]:
        for place in (above / "evals" / folder.name, above / "evals"):
            if place.is_dir() and _sources(place):
                return f"{skill} has no evals of its own. To use {place}, add --prompts {place}."
    return f"{skill} has no evals. {write}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _sources(path: Path) -> list[Path]:
    """The files, and the folders of single cases, that hold the prompts at this path."""
    if not path.exists():
        return []
    if not path.is_dir():
        return [path.parent if eval_folders.is_part_of_a_case(path) else path]
    if (folders := eval_folders.find_cases(path)) == [path]:
        return folders
    files = [file for file in sorted(path.glob("[!.]*")) if file.is_file()]
    lists = [file for file in files if file.suffix in evals.SUFFIXES]
    usual = [file for file in files if file.name in (*EVAL_FILES, "prompts.md", "prompts.txt")]
    if not (usual or folders):
        return [file for file in lists if _has_prompts(file)]
    triggers = [f for f in lists if f.suffix == ".json" and b'"should_trigger"' in f.read_bytes()]
    return sorted({*usual, *triggers}) + folders


def _has_prompts(file: Path) -> bool:
    try:
        entries = evals.read_entries(file, decode(str(file), file.read_bytes()))
        return any(not entry.keys().isdisjoint(evals.PROMPT_KEYS) for _, entry in entries)
    except InputError:
        return False  # the message for a folder with no prompts names the file


def read_prompts(path: Path, warn: Warn) -> list[Prompt]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a file with a prompt on each line.")
    kept: dict[str, tuple[str, Prompt]] = {}
    for where, prompt in (found for source in _sources(path) for found in _read(source, warn)):
        key = _digest(prompt.text, prompt.files, prompt.should_trigger)
        first, same = kept.setdefault(key, (where, prompt))
        if same.should_trigger != prompt.should_trigger:
            raise InputError(f"{where} repeats {first} with the other should_trigger. Keep one.")
        if same is not prompt:
            warn(f"{where} repeats {first}, and is left out. To try it again, use --repeat.")
            more = tuple(dict.fromkeys(same.expectations + prompt.expectations))
            kept[key] = first, replace(same, expectations=more)
    if not kept:
        found = _some(list(trees.files(trees.read_directory(path)))) if path.is_dir() else ""
        raise InputError(
            f"{path} has no prompt to run{f', in {found}' if found else ''}. "
            "Name a .txt, .md or .json file that has some."
        )
    return [prompt for _, prompt in kept.values()]


def _read(path: Path, warn: Warn) -> Found:
    if path.is_dir():
        case = eval_folders.read_case(path, warn)
        return _eval(str(path), case, [path], warn) if case else iter(())
    readers = {".md": _markdown, ".markdown": _markdown, ".txt": _lines, "": _lines}
    readers |= dict.fromkeys(evals.SUFFIXES, _list_of_evals)
    if not (reader := readers.get(path.suffix.lower())):
        known = ", ".join(filter(None, readers))
        raise InputError(f"{path}: prompts are read from {known}. Save it as one.")
    return reader(path, decode(str(path), path.read_bytes()), warn)


def _prompt(label: str, text: str, files: Tree, **more: Any) -> Prompt:
    if unnamed := [p for p in files if p not in text and posixpath.dirname(p) not in files]:
        text += f"\n\nInput files: {', '.join(unnamed)}"
    digest = _digest(text, files, more.get("should_trigger"))[:6]
    words = (
        skill_folder.slug(NUMBERING.sub("", label), 32) or skill_folder.slug(text, 32) or "prompt"
    )
    return Prompt(f"{words}-{digest}", text, trees.overlay(files), **more)


def _digest(text: str, files: Tree, should_trigger: bool | None) -> str:
    """The same however an editor saves accents and spaces."""
    plain = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    identity = (plain, trees.digest(trees.files(files)), should_trigger is None)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()


def _input(where: str, name: str, roots: Sequence[Path], place: str | None = None) -> Tree:
    """A file or a folder, at `place` in the workspace."""
    name = posixpath.normpath(name.replace("\\", "/"))
    root = next((root for root in roots if (root / name).exists()), roots[0]).resolve()
    path = (root / name).resolve()
    if name.split("/")[0] in ("", ".", "..") or not path.is_relative_to(root):
        raise InputError(f"{where}: the input {name} is not inside {root}. Put a copy there.")
    if not path.exists():
        raise InputError(f"{where}: the input {name} is not in {root}. Add it, or mend the path.")
    if path == root / skill_folder.SKILL:
        raise InputError(f"{where}: as an input, {name} would reach both arms. Take it out.")
    found = trees.read_directory(path.parent, lambda inner: inner.split("/")[0] == path.name)
    for inner in (inner for inner, entry in found.items() if entry.kind == "link"):
        raise InputError(f"{where}: the input {inner} is a link. Put a copy in its place.")
    skill_folder.check_size(f"{where}: {name}", found)
    return {(place or name) + inner.removeprefix(path.name): e for inner, e in found.items()}


def _lines(path: Path, text: str, warn: Warn) -> Found:
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if notes := [n for n, line in lines.items() if re.match(r"#+(\s|$)", line)]:
        warn(f"{path}: lines that start with '# ' are left out, the first being line {notes[0]}.")
    lines = {number: line for number, line in lines.items() if number not in notes}
    if re.search(r"\S\s*\n\s*\n\s*\S", text) and any(number + 1 in lines for number in lines):
        warn(f"{path}: each line is a prompt. For longer ones, use a .md file with headings.")
    is_list = all(map(MARKER.match, lines.values()))
    for number, line in lines.items():
        yield f"{path}: line {number}", _prompt("", MARKER.sub("", line) if is_list else line, {})


def _markdown(path: Path, text: str, warn: Warn) -> Found:
    if front := re.match(r"---\n[\w-]+:.*?\n---\n", text, re.S):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    text = re.sub(r"(?m)^(#+)\xa0", r"\1 ", text)  # as Option-space types it
    tokens = MarkdownIt().parse(text)
    lines = list[str | None](text.split("\n"))
    blocks = [(token, token.map[0], token.map[1]) for token in tokens if token.map]
    for token, start, end in blocks:
        if token.type == "html_block" and re.fullmatch(r"<!--.*-->\s*", token.content, re.S):
            lines[start:end] = [None] * (end - start)
        elif token.type == "inline" and (typo := re.search(r"(?m)^##+\w.*", token.content)):
            warn(f"{path}: {typo[0]!r:.40} is no heading. To make it one, put a space after the #.")

    def between(start: int, end: int) -> str:
        kept = "\n".join(line.rstrip() for line in lines[start:end] if line is not None)
        return re.sub(r"(^|\n)[-*_]{3,}$", "", kept.strip()).strip()

    heads = [block for block in blocks if block[0].type == "heading_open" and not block[0].level]
    if any(head.markup[0] == "#" for head, _, _ in heads):  # then --- is a rule, and no underline
        heads = [head for head in heads if head[0].markup != "-"]
    begin, tags = 0, [head.tag for head, _, _ in heads]
    items = [
        (s, e) for token, s, e in blocks if token.type == "list_item_open" and token.level == 1
    ]
    is_list = bool(len(heads) < 2 and items) and not between(items[-1][1], len(lines))
    is_list = is_list and not between(heads[0][2] if heads else 0, items[0][0])
    if len(heads) > 1 and (tags[0] < min(tags[1:]) or not between(heads[0][2], heads[1][1])):
        if tags[0] not in tags[1:] or tags[:2] == ["h1", "h1"]:
            begin = heads.pop(0)[2]  # a title
    tops = [head for head in heads if head[0].tag == min(head.tag for head, _, _ in heads)]
    ends = [start for _, start, _ in tops[1:]] + [len(lines)]
    parts = [(s, body, end) for (_, s, body), end in zip(tops, ends, strict=False)]
    if not (parts := [(start, start, end) for start, end in items] if is_list else parts):
        raise InputError(f"{path} has no prompts under headings. Add some, or name it .txt.")
    if not is_list and between(begin, parts[0][0]):
        warn(f"{path}: the text above line {parts[0][0] + 1} is in no prompt, and is left out.")
    for start, body, end in parts:
        where, words = f"{path}: line {start + 1}", between(body, end)
        if not between(body, min([end, *(s for _, s, _ in heads if s >= body)])):
            raise InputError(
                f"{where}: the heading has no prompt right under it. Write one, or take the "
                "heading out: each prompt has one heading, and all are at the same level."
            )
        if re.search(r"^\W*(expected( \w+)?|expectations|assertions)\W*(:|$)", words, re.I | re.M):
            warn(f"{where}: the agent sees what is expected too. To hide it, use an evals.json.")
        links = (link for t, s, _ in blocks if body <= s < end for link in _links(t))
        files = {p: e for link in links for p, e in _input(where, link, [path.parent]).items()}
        yield (
            where,
            _prompt(between(start, body), MARKER.sub("", words) if is_list else words, files),
        )


def _links(block: Token) -> Iterator[str]:
    for token in block.children or ():
        # With a space in its path it is no link to Markdown, but it was meant as one.
        loose = re.findall(r"\]\(([^()]+\.\w+)\)", token.content) if token.type == "text" else []
        for target in (str(token.attrs.get("href") or token.attrs.get("src") or ""), *loose):
            if not NOT_A_FILE.match(target):
                yield unquote(target.partition("#")[0])


def _list_of_evals(path: Path, text: str, warn: Warn) -> Found:
    folder = path.absolute().parent
    roots = [folder.parent, folder] if folder.name in EVAL_FOLDERS else [folder]
    for where, entry in evals.read_entries(path, text):
        if entry.pop("copy_test_files", False):
            entry["files"] = [*entry.get("files", ()), *_files_beside(path)]
        yield from _eval(where, entry, [*roots, folder / "fixtures"], warn)


def _files_beside(path: Path) -> list[str]:
    if (path.parent / skill_folder.SKILL).exists():
        raise InputError(
            f"{path}: copy_test_files would give the skill to both arms. List them as 'files'."
        )
    return [file.name for file in sorted(path.parent.glob("[!.]*")) if file != path]


def _eval(where: str, entry: dict[str, Any], roots: list[Path], warn: Warn) -> Found:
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
    expectations = tuple(_text_or_file(where, check, roots) for check in case.checks_in_words)
    is_judged = case.should_trigger is None
    prompt = partial(
        _prompt, case.name, text, files, expected=case.expected_output, expectations=expectations
    )
    if not is_judged:
        yield where, prompt(should_trigger=case.should_trigger)
    # One that should fire the skill, and says what should come of it, asks two questions.
    if is_judged or (case.should_trigger and (expectations or case.expected_output)):
        for check in filter(ABOUT_THE_PROCESS.search, expectations):
            warn(f"{where}: a judge sees only outputs, and may be unable to grade {check!r:.80}")
        yield where, prompt()


def _text_or_file(where: str, text: str, roots: list[Path]) -> str:
    """A prompt or a rubric may be given as the name of a file that has it."""
    is_a_name = re.fullmatch(r"[\w./-]{1,200}\.(md|txt)", text)
    if not (is_a_name and any((root / text).is_file() for root in roots)):
        return text
    return decode(text, _input(where, text, roots, "file")["file"].read()).strip()


def _eval_input(where: str, given: evals.InputFile | str, prompt: str, roots: list[Path]) -> Tree:
    if isinstance(given, str):
        name = posixpath.normpath(given.replace("\\", "/"))
        short = re.sub(r"^(evals/)?(files/)?", "", name)  # unless the prompt has the whole path
        return _input(where, name, roots, name if name in prompt else short)
    place = posixpath.normpath(given.path.replace("\\", "/"))
    if place.split("/")[0] in ("", ".", "..") or ".git" in place.split("/") or "\0" in place:
        raise InputError(f"{where}: {given.path!r} is no path inside the workspace. Correct it.")
    if given.content is not None:
        return {place: Entry.of(given.content.encode())}
    source = given.source or given.path
    for root in (root.resolve() for root in roots):
        if (path := (root / source).resolve()).exists() and path.is_relative_to(root):
            source = path.relative_to(root).as_posix()  # it may climb out, and come back in
            break
    return _input(where, source, roots, place)
