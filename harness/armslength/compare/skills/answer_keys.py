"""Keeps a skill's evals, rubrics and graders out of its arm, where only that arm could read them.

A skill may also have a rubric or a grader for its own work. What tells the two apart is whether
its instructions lead the agent there.
"""

import json
import posixpath
import re
from collections.abc import Collection, Sequence
from functools import cache

from armslength import trees
from armslength.compare.skills.skill_folder import SKILL, Warn
from armslength.errors import first_few
from armslength.trees import Entry, Tree

LARGEST_READ = 1 << 20
SHORTEST_TELLING_PROMPT = 30
MOST_NAMED = 8
# Other tools' own files, which no skill needs for its work.
EVALS = re.compile(
    r"\.?evals?\.(jsonl?|ya?ml|toml|csv)|promptfooconfig\..+|(.+/)?evals\.json",
    re.IGNORECASE,
)
# A file or a folder with such a name is left out, unless the skill refers to it.
SUSPECT = re.compile(
    r"(.*[._-])?(evals?|evaluations?|graders?|grading|rubrics?|criteria|benchmarks?|promptfoo\w*"
    r"|goldens?|expected|answers?|solutions?|ground[_-]truth|test[_-]?(cases|prompts))([._-].*)?",
    re.IGNORECASE,
)
# A plugin is often a whole repository, and its many skills name `tests/` and `docs/` in passing.
FOR_DEVELOPERS = re.compile(r"(tests?|docs?|\.[^/]+)/")
SIDE_OF_A_CASE = re.compile(r"(?i)[._-]?(input|output|prompt|response|request|result|in|out)$")
DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml")
CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")
ASKS = re.compile(r"\b(prompts?|query|question|instruction|input|task)[\"']?\s*[:=]")
GRADES = re.compile(
    r"\b(expected\w*|expectations|assert|assertions|rubrics?|graders?|ground_truth|criteria"
    r"|should_trigger)[\"']?\s*[:=]"
)


def without_answer_keys(
    files: Tree, prompts: Sequence[str], place: str, warn: Warn, loaded: Collection[str] = (SKILL,)
) -> Tree:
    """`place` is the folder, for messages. `loaded` are the files that the agent loads itself."""
    texts = {path: _text(entry) for path, entry in trees.files(files).items()}
    evals = set(filter(EVALS.fullmatch, texts))
    used = _reached_from(loaded, texts, files, excluded=evals)
    with_a_prompt = {path for path in texts if _has_a_prompt(texts[path], prompts)}

    keys = _answer_keys(texts, evals, with_a_prompt, unused=texts.keys() - used - evals)
    for path, entry in files.items():
        if entry.kind == "link" and trees.link_target(path, entry) in keys:
            keys.add(path)

    kept = files
    if keys:
        kept = trees.overlay({path: files[path] for path in texts if path not in keys})
        warn(
            f"{place}: these are left out, since they may tell the agent how it is graded: "
            f"{_named(keys, kept)}. If one is needed and is no eval, name it in {SKILL}."
        )
    for path in sorted(with_a_prompt & used):
        warn(
            f"{place}: {path} has one of the prompts word for word, which favours the skill. "
            "Test it on prompts that it does not quote."
        )
    return kept


def _answer_keys(
    texts: dict[str, str], evals: set[str], with_a_prompt: set[str], unused: set[str]
) -> set[str]:
    """The evals, and the files that the skill does not use and that may belong to an eval."""
    keys = set(evals)
    for path in unused:
        if path in with_a_prompt or _is_key(path, texts[path]):
            keys.add(path)

    # What an eval runs or compares with is a part of it, whatever it is called.
    said_by_evals = "\n".join(texts[path] for path in keys if path.endswith(DATA))
    for path in unused:
        if "/" in path and path in said_by_evals:
            keys.add(path)

    cases = {_case_of(path) for path in keys & with_a_prompt}
    for path in unused:
        if _case_of(path) in cases:
            keys.add(path)
    return keys


def _case_of(path: str) -> str:
    """What case1.input.md shares with case1.output.md, and 1/input.md with 1/output.md."""
    return SIDE_OF_A_CASE.sub("", posixpath.splitext(path)[0])


def _text(entry: Entry) -> str:
    if entry.kind != "file" or entry.size > LARGEST_READ:
        return ""
    return entry.read().decode(errors="replace")


def _is_key(path: str, text: str) -> bool:
    if any(SUSPECT.fullmatch(part) for part in path.split("/")):
        return True
    return path.endswith(DATA) and bool(ASKS.search(text) and GRADES.search(text))


def _has_a_prompt(text: str, prompts: Sequence[str]) -> bool:
    plain = " ".join(text.split())
    for prompt in prompts:
        asked = prompt.partition("\n\nInput files: ")[0].strip()
        if len(asked) < SHORTEST_TELLING_PROMPT:
            continue
        as_in_json = json.dumps(asked)[1:-1]
        if " ".join(asked.split()) in plain or as_in_json in text:
            return True
    return False


def _reached_from(
    loaded: Collection[str], texts: dict[str, str], files: Tree, excluded: set[str]
) -> set[str]:
    """These files, those that they name, and those that they name in turn."""
    reached = texts.keys() & loaded
    pending = list(reached)
    names_of = cache(_names_of)
    is_plugin = SKILL not in loaded
    while pending:
        source = pending.pop()
        is_code = source.endswith(CODE)
        mentioned = _mentioned_names(texts.get(source, ""), is_code)
        if files[source].kind == "link":
            mentioned.add(trees.link_target(source, files[source]))
        for path in texts.keys() - reached - excluded:
            if source.upper() == "README.MD" and _is_key(path, texts[path]):
                continue  # a README lists all that its author keeps there
            is_far = is_plugin and FOR_DEVELOPERS.match(path)
            if not mentioned.isdisjoint([path] if is_far else names_of(path, by_code=is_code)):
                reached.add(path)
                pending.append(path)
    return reached


def _mentioned_names(text: str, is_code: bool) -> set[str]:
    names = set()
    for word in set(re.findall(r"[\w.@/-]*[\w/]", text)):
        # "$SKILL_DIR/references/a.md" and "../references/a.md" both name references/a.md.
        folders = word.split("/")
        for first in range(len(folders)):
            names.add("/".join(folders[first:]))
        if is_code:
            names.update(re.split(r"[./]", word))
    return names


def _names_of(path: str, by_code: bool) -> list[str]:
    """How another file may refer to this one, or to a folder that has it."""
    name = posixpath.basename(path)
    names = [path, name, *(f"{folder}/" for folder in trees.parents(path))]
    if path.endswith(CODE):
        names.append(posixpath.splitext(path)[0].replace("/", "."))  # as in python -m
    if by_code:  # a program imports a module, and joins a path from its parts
        names += [posixpath.splitext(name)[0], posixpath.basename(posixpath.dirname(path)) or name]
    return names


def _named(keys: set[str], kept: Tree) -> str:
    """A folder that goes whole is named once."""
    names = set()
    for path in keys:
        gone = [f"{folder}/" for folder in trees.parents(path) if folder not in kept]
        names.add(gone[0] if gone else path)
    return first_few(sorted(names), MOST_NAMED)
