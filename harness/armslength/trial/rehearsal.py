"""What the scripted model does in one trial: read, edit, run the tests, write the receipts."""

import hashlib
import posixpath
import shlex
from collections.abc import Mapping, Sequence

from armslength import trees
from armslength.agents.agent import Rehearsable
from armslength.gateway.scripted import FINAL_WORDS, Script, Turn, role_marker
from armslength.languages.known_languages import language_of
from armslength.layers.parts import skills_of
from armslength.sandbox.layout import HOME
from armslength.study.config import Receipt
from armslength.study.model import Arm, Task, TreeHash, TreeStore
from armslength.study.task_files import SOLUTION_FOLDER, SOLUTION_SCRIPT
from armslength.trees import Tree
from armslength.trial.rehearsed_edits import copy_commands, turns_to_write
from armslength.trial.rehearsed_receipts import (
    STATUS_FILE,
    command_to_write,
    receipt_facts,
    schema_of,
)

SOLUTION_COPY = "/tmp/solution"


def choose_fix(task: Task, repeat: int) -> TreeHash:
    """The reference two times in three. The arm has no say, so no rehearsal can favour one."""
    draw = int.from_bytes(hashlib.sha256(f"{task.name}\0{repeat}".encode()).digest()[:8])
    wrong = list(task.wrong.values())
    if wrong and draw % 3 == 0:
        return wrong[draw // 3 % len(wrong)]
    return task.solution


def write_script(agent: Rehearsable, task: Task, arm: Arm, repeat: int, store: TreeStore) -> Script:
    """The main agent's turns, and then those of each subagent that the arm's receipts name."""
    main, *subagents = _usual_turns(agent, task, arm, repeat, store)
    own_turns = [[agent.shell(command)] for command in arm.rehearsed_commands]
    return [[*main, *own_turns], *subagents]


def _usual_turns(agent: Rehearsable, task: Task, arm: Arm, repeat: int, store: TreeStore) -> Script:
    if not task.has_oracle:
        return [_turns_without_oracle(agent, task, arm, store)]
    chosen = choose_fix(task, repeat)
    if task.config.container:
        solution_env = task.config.container.solution_env
        return [_turns_in_own_image(agent, store[chosen], solution_env)]

    start = trees.overlay(store[task.base], store[arm.files])
    changed, _ = trees.difference(start, store[chosen])
    fix = trees.files(changed)
    edit_turns = turns_to_write(agent, start, fix)
    if task.config.removes and chosen == task.solution:
        edit_turns.append([agent.shell(_remove_command(task.config.removes))])
    test_command = task.config.test_command or language_of(task.config).typed_test_command
    test_turns = [[agent.shell(_run_tests_command(task, test_command, start))]]
    if task.config.install and not arm.receipts:
        test_turns = []  # a real project's tests can take minutes, and grading runs them anyway
    facts = receipt_facts(sorted(fix), test_command)

    # Work is done by whoever first has to report it, and else by the main agent at the end.
    main: list[Turn] = []
    script = [main]
    for receipt in arm.receipts:
        if receipt.by == "preflight":
            continue
        schema = schema_of(receipt, store[arm.files])
        reported = set(schema.get("properties", {}))
        reports_tests = "command" in reported or "exit_code" in reported
        turns: list[Turn] = []
        if reports_tests or "files_changed" in reported:
            turns += edit_turns
            edit_turns = []
        if reports_tests:
            turns += test_turns
            test_turns = []
        turns.append([agent.shell(command_to_write(receipt.path, schema, facts))])
        if receipt.by == "agent":
            main += turns
        else:
            main += _delegate(agent, receipt, len(script), arm, store)
            script.append(turns)
    main += [*edit_turns, *test_turns]
    return script


def _remove_command(paths: Sequence[str]) -> str:
    """It also removes the folders that become empty."""
    folders = sorted({posixpath.dirname(f"./{path}") for path in paths})
    return f"rm -f -- {shlex.join(paths)}; rmdir -p {shlex.join(folders)} 2>/dev/null; true"


def _run_tests_command(task: Task, test_command: str, start: Tree) -> str:
    """It leaves the tests' exit status where the receipts can read it."""
    config = task.config
    if not (task.rules.has_public_tests or config.test_command):
        return f"echo 0 >{STATUS_FILE}"
    setup = ""
    if config.test_command:
        setup += "export JUNIT_XML=/tmp/junit.xml; "
    paths = [f"./{path}" for path in config.test_paths if path in start]
    if paths:
        setup += f"set -- {shlex.join(paths)}; "
        if not config.test_command:
            test_command += ' "$@"'
    return f"({setup}{test_command}\n); s=$?; echo $s >{STATUS_FILE}; (exit $s)"


def _delegate(
    agent: Rehearsable, receipt: Receipt, role: int, arm: Arm, store: TreeStore
) -> list[Turn]:
    definition = agent.subagent_file.format(name=receipt.by)
    is_defined = definition in store[arm.files] or definition in store[arm.home]
    prompt = f"{role_marker(role)} Write {receipt.path}."
    return agent.delegate(receipt.by, is_defined, prompt, role)


def _turns_without_oracle(agent: Rehearsable, task: Task, arm: Arm, store: TreeStore) -> list[Turn]:
    """It opens the arm's skill, to show that it can, and writes the same in every arm."""
    turns: list[Turn] = []
    if task.config.should_trigger is not False and not arm.invoke:
        for skill in skills_of(arm, store, agent.kind)[:1]:
            path = skill.path.replace("~/", f"{HOME}/")
            turns.append([agent.open_skill(path, skill.labels[0])])
    turns.append([agent.write("rehearsal.md", f"# Rehearsal\n\n{FINAL_WORDS}\n")])
    return turns


def _turns_in_own_image(agent: Rehearsable, solution: Tree, env: Mapping[str, str]) -> list[Turn]:
    """It copies the solution's files in, and runs their script."""
    commands = []
    for path, entry in trees.files(solution).items():
        commands += copy_commands(f"{SOLUTION_COPY}/{path}", entry)
    if not commands:
        return []
    variables = [f"{name}={value}" for name, value in env.items()]
    run = shlex.join(["env", *variables, "bash", f"{SOLUTION_COPY}/{SOLUTION_SCRIPT}"])
    # The script may expect to be in its usual folder, which only root can make.
    commands.append(f"ln -s {SOLUTION_COPY} {SOLUTION_FOLDER}; {run}")
    return [[agent.shell(command)] for command in commands]
