"""What the scripted model does in one trial: read, edit, run the tests, write the receipts."""

import base64
import hashlib
import json
import posixpath
import shlex
from collections.abc import Sequence
from typing import Any

from armslength import trees
from armslength.agents.agent import Rehearsable
from armslength.gateway.scripted import FINAL_WORDS, Script, Turn, role_marker
from armslength.languages.known_languages import language_of
from armslength.layers.parts import skills_of
from armslength.sandbox.layout import HOME
from armslength.study.config import Receipt
from armslength.study.model import Arm, Task, TreeHash, TreeStore
from armslength.study.task_files import SOLUTION_FOLDER, SOLUTION_SCRIPT
from armslength.trees import Entry, Tree

MAX_COMMAND_TEXT = 48_000  # Linux limits one argument, and claude one Read
STATUS_FILE = "/tmp/test-status"
EXIT_CODE = "@exit code@"


def choose_fix(task: Task, repeat: int) -> TreeHash:
    """The reference two times in three. The arm has no say, so no rehearsal can favour one."""
    draw = int.from_bytes(hashlib.sha256(f"{task.name}\0{repeat}".encode()).digest()[:8])
    wrong = list(task.wrong.values())
    return wrong[draw // 3 % len(wrong)] if wrong and draw % 3 == 0 else task.solution


def write_script(agent: Rehearsable, task: Task, arm: Arm, repeat: int, store: TreeStore) -> Script:
    layer = store[arm.files]
    if not task.has_oracle:
        return [_judged_turns(agent, task, arm, store)]
    if task.config.container:
        return [_solve_turns(agent, task, store[choose_fix(task, repeat)])]
    start = trees.overlay(store[task.base], layer)
    fix = trees.files(trees.difference(start, store[choose_fix(task, repeat)])[0])
    test_command = task.config.test_command or language_of(task.config).typed_test_command
    facts = {
        "files_changed": sorted(fix),
        "scope": sorted(fix),
        "command": test_command,
        "proof_command": test_command,
        "exit_code": EXIT_CODE,
    }
    report = "export JUNIT_XML=/tmp/junit.xml; " if task.config.test_command else ""
    if paths := [f"./{path}" for path in task.config.test_paths if path in start]:
        report += f"set -- {shlex.join(paths)}; "
        if not task.config.test_command:
            test_command += ' "$@"'
    test = f"({report}{test_command}\n); s=$?; echo $s >{STATUS_FILE}; (exit $s)"
    edit_turns = _edits(agent, start, fix)
    test_turns = [[agent.shell(test)]]
    if not (task.rules.has_public_tests or task.config.test_command):
        test_turns = [[agent.shell(f"echo 0 >{STATUS_FILE}")]]
    if task.config.removes and choose_fix(task, repeat) == task.solution:
        folders = {posixpath.dirname(f"./{path}") for path in task.config.removes}
        remove = (
            f"rm -f -- {shlex.join(task.config.removes)}; rmdir -p {shlex.join(sorted(folders))}"
        )
        edit_turns.append([agent.shell(f"{remove} 2>/dev/null; true")])

    # Work is done by whoever first has to report it, and else by the main agent at the end.
    receipts = [(r, _schema(r, layer)) for r in arm.receipts if r.by != "preflight"]
    main: list[Turn] = []
    script = [main]
    for receipt, schema in receipts:
        reported, turns = schema.get("properties", {}), []
        if {"files_changed", "command", "exit_code"} & set(reported):
            turns, edit_turns = edit_turns, []
        if {"command", "exit_code"} & set(reported):
            turns, test_turns = [*turns, *test_turns], []
        turns.append([agent.shell(_write_receipt(receipt.path, _example(schema, "", facts)))])
        if receipt.by == "agent":
            main += turns
        else:
            defined = agent.subagent_file.format(name=receipt.by) in {**layer, **store[arm.home]}
            prompt = f"{role_marker(len(script))} Write {receipt.path}."
            main += agent.delegate(receipt.by, defined, prompt, len(script))
            script.append(turns)
    main += [*edit_turns, *test_turns]
    return script


def _judged_turns(agent: Rehearsable, task: Task, arm: Arm, store: TreeStore) -> list[Turn]:
    """It opens the arm's skill, to show that it can, and writes the same in every arm."""
    wanted = task.config.should_trigger is not False and not arm.invoke
    skills = skills_of(arm, store, agent.kind)[:1] if wanted else []
    opened = [[agent.open_skill(skill.name.replace("~/", f"{HOME}/"))] for skill in skills]
    return [*opened, [agent.write("rehearsal.md", f"# Rehearsal\n\n{FINAL_WORDS}\n")]]


def _solve_turns(agent: Rehearsable, task: Task, solution: Tree) -> list[Turn]:
    """A script may expect to be at /solution, where only root can put it."""
    files, place = trees.files(solution), "/tmp/solution"
    copies = [step for path in files for step in _copy_commands(f"{place}/{path}", files[path])]
    assert task.config.container
    env = [f"{name}={value}" for name, value in task.config.container.solution_env.items()]
    run = shlex.join(["env", *env, "bash", f"{place}/{SOLUTION_SCRIPT}"])
    solve = f"ln -s {place} {SOLUTION_FOLDER}; {run}"
    return [[agent.shell(command)] for command in (*copies, solve)] if files else []


def _edits(agent: Rehearsable, start: Tree, fix: Tree) -> list[Turn]:
    plain = {
        path: entry
        for path, entry in fix.items()
        if _is_plain(path, entry) and (path not in start or _is_plain(path, start[path]))
    }
    turns = [
        [agent.read(path) for path in plain if path in start],
        [agent.write(path, entry.read().decode()) for path, entry in plain.items()],
    ]
    for path in sorted(fix.keys() - plain.keys()):
        turns += [[agent.shell(command)] for command in _copy_commands(path, fix[path])]
    return [turn for turn in turns if turn]


def _is_plain(path: str, entry: Entry) -> bool:
    """Whether an editing tool would write it byte for byte."""
    if entry.kind != "file" or entry.executable or entry.size > MAX_COMMAND_TEXT:
        return False
    text = entry.read().decode(errors="replace")
    printable = (path + text).replace("\n", "").replace("\t", "").isprintable()
    return printable and "\ufffd" not in text and text.endswith("\n") and " \n" not in text


def _copy_commands(path: str, entry: Entry) -> list[str]:
    path = posixpath.join(".", path)
    target = shlex.quote(path)
    encoded = base64.b64encode(entry.read()).decode()
    commands = [f"mkdir -p {shlex.quote(posixpath.dirname(path))}; : >/tmp/part"]
    for start in range(0, len(encoded), MAX_COMMAND_TEXT):
        commands.append(f"echo {encoded[start : start + MAX_COMMAND_TEXT]} | base64 -d >>/tmp/part")
    if entry.kind == "link":
        return [*commands, f'ln -sfn -- "$(cat /tmp/part)" {target}']
    return [*commands, f"install -m {entry.mode:o} /tmp/part {target}"]


def _schema(receipt: Receipt, layer: Tree) -> dict[str, Any]:
    return dict(json.loads(layer[receipt.schema_path].read())) if receipt.schema_path else {}


def _example(schema: object, name: str, facts: dict[str, Any]) -> object:
    """A value that fits a plain schema, true to the facts where its name is known."""
    if not isinstance(schema, dict):
        return None
    if name in facts:
        return facts[name]
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    kind = schema.get("type", "string" if name else "object")
    kind = kind[0] if isinstance(kind, Sequence) and not isinstance(kind, str) else kind
    if kind == "object":
        return {key: _example(v, key, facts) for key, v in schema.get("properties", {}).items()}
    if kind == "array":
        return [_example(schema.get("items", {}), "item", facts)] * schema.get("minItems", 0)
    number = schema.get("minimum", 0)
    return {"string": "rehearsal", "boolean": True, "integer": number, "number": number}.get(kind)


def _write_receipt(path: str, content: object) -> str:
    status = f'"$(cat {STATUS_FILE} || echo null)"'
    text = status.join(map(shlex.quote, json.dumps(content).split(json.dumps(EXIT_CODE))))
    folder = shlex.quote(posixpath.dirname(f"./{path}"))
    return f"mkdir -p {folder} && printf '%s\\n' {text} >{shlex.quote(path)}"
