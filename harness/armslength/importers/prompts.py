"""Prompts, from the files in which people and other tools keep them."""

import hashlib
import json
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from armslength import trees
from armslength.errors import InputError
from armslength.importers import cases, skills
from armslength.importers.skills import Warn
from armslength.study.parsing import decode
from armslength.trees import Tree

MARKER = re.compile(r"^([-*+•]|\d+[.)])\s+")
NUMBERING = re.compile(r"^\W*(prompt|task|test|case|eval|example)?\W*\d+\b", re.I)
NOT_A_FILE = re.compile(r"[a-z][a-z+.-]+:|#|//|www\.|$", re.I)


@dataclass(frozen=True)
class Prompt:
    name: str  # a folder's name, which stays the same when other prompts are added
    text: str
    files: Tree = field(default_factory=dict)
    expected: str = ""
    expectations: tuple[str, ...] = ()
    should_trigger: bool | None = None


class Assertion(BaseModel):
    text: str = Field(validation_alias=AliasChoices("text", "description", "check"))


class Eval(BaseModel, extra="allow", str_strip_whitespace=True, coerce_numbers_to_str=True):
    name: str = Field("", validation_alias=AliasChoices("name", "eval_name"))
    prompt: str = Field(min_length=1, validation_alias=AliasChoices("prompt", "query"))
    expected_output: str = ""
    files: list[str] = []
    expectations: list[Assertion | str] = []
    assertions: list[Assertion | str] = []
    should_trigger: bool | None = None


Found = Iterator[tuple[str, Prompt]]  # each with its place, for messages


def find_evals(skill: Path) -> list[Path]:
    """The skill's own evals, each a path for `read_prompts`."""
    folder = skill.parent if skill.is_file() else skill
    return [place for place in (folder / "evals", folder / "evals.json") if _sources(place)][:1]


def _sources(path: Path) -> list[Path]:
    if not path.is_dir():
        case = path.with_name("graders").is_dir() or path.with_name("case.yaml").is_file()
        return [path.parent if case and path.name in cases.CASE_FILES else path] * path.exists()
    if (folders := cases.find_cases(path)) == [path]:
        return folders
    names = ("evals.json", "prompts.md", "prompts.txt")
    files = (file for file in sorted(path.glob("[!.]*")) if file.is_file())
    triggers = [file for file in path.glob("*.json") if b'"should_trigger"' in file.read_bytes()]
    return [file for file in files if file.name in names or file in triggers] + folders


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
        raise InputError(f"{path} has no prompt to run. Name a file with one on each line.")
    return [prompt for _, prompt in kept.values()]


def _read(path: Path, warn: Warn) -> Found:
    if path.is_dir():
        case = cases.read_case(path, warn)
        return iter([_eval(str(path), case, [path], warn)] if case else [])
    readers = {".json": _json, ".md": _markdown, ".markdown": _markdown, ".txt": _lines, "": _lines}
    if not (reader := readers.get(path.suffix.lower())):
        raise InputError(f"{path}: prompts are read from .txt, .md or .json. Save it as one.")
    return reader(path, decode(str(path), path.read_bytes()), warn)


def _prompt(label: str, text: str, files: Tree, **more: Any) -> Prompt:
    if unnamed := [p for p in files if p not in text and posixpath.dirname(p) not in files]:
        text += f"\n\nInput files: {', '.join(unnamed)}"
    digest = _digest(text, files, more.get("should_trigger"))[:6]
    words = skills.slug(NUMBERING.sub("", label), 32) or skills.slug(text, 32) or "prompt"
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
    if path == root / skills.SKILL:
        raise InputError(f"{where}: as an input, {name} would reach both arms. Take it out.")
    found = trees.read_directory(path.parent, lambda inner: inner.split("/")[0] == path.name)
    for inner in (inner for inner, entry in found.items() if entry.kind == "link"):
        raise InputError(f"{where}: the input {inner} is a link. Put a copy in its place.")
    skills.check_size(f"{where}: {name}", found)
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


def _json(path: Path, text: str, warn: Warn) -> Found:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        remedy = "Check the quotes and commas there."
        raise InputError(f"{path}: line {error.lineno}: not JSON: {error.msg}. {remedy}") from None
    if not isinstance(data := data.get("evals") if isinstance(data, dict) else data, list):
        raise InputError(f'{path} has no list of evals. Write {{"evals": [{{"prompt": "..."}}]}}.')
    folder = path.absolute().parent
    roots = [folder.parent, folder] if folder.name == "evals" else [folder]
    for number, entry in enumerate(data, start=1):
        given = entry if isinstance(entry, dict) else {"prompt": entry}
        yield _eval(f"{path}: entry {number}", given, roots, warn)


def _eval(where: str, entry: dict[str, Any], roots: list[Path], warn: Warn) -> tuple[str, Prompt]:
    try:
        case = Eval.model_validate({key: v for key, v in entry.items() if v is not None})
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(f"{where}: '{error['loc'][0]}': {error['msg']}. Correct it.") from None
    if "\0" in case.prompt:
        raise InputError(f"{where}: the prompt has a NUL character (\\u0000). Take it out.")
    if unread := sorted((case.model_extra or {}).keys() - {"id", "eval_id"}):
        warn(f"{where}: these keys are not read: {', '.join(unread)}.")
    if "query" in entry and "should_trigger" in entry and case.should_trigger is None:
        raise InputError(f"{where}: 'should_trigger' is null. Write true or false.")
    files: dict[str, trees.Entry] = {}
    for name in (posixpath.normpath(name.replace("\\", "/")) for name in case.files):
        short = re.sub(r"^(evals/)?(files/)?", "", name)  # unless the prompt has the whole path
        files |= _input(where, name, roots, name if name in case.prompt else short)
    checks = (c if isinstance(c, str) else c.text for c in (*case.expectations, *case.assertions))
    expectations = tuple(dict.fromkeys(filter(None, checks)))
    for check in filter(
        re.compile(r"\b(skill|transcript|tool calls?)\b", re.I).search, expectations
    ):
        warn(f"{where}: a judge sees only outputs, and may be unable to grade {check!r:.80}")
    more = {"expected": case.expected_output, "should_trigger": case.should_trigger}
    return where, _prompt(case.name, case.prompt, files, expectations=expectations, **more)
