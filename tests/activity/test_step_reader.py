"""Steps from recorded requests, and from what agents print."""

import json

import pytest
from armslength.activity.step import Step
from armslength.activity.step_storage import store_steps
from armslength.agents.code_mode import UNKNOWN, calls_in
from armslength.gateway.conversation import Conversation
from armslength.results.step_records import read_stored_steps
from hypothesis import given
from hypothesis import strategies as st
from support.recorded import Call, Sender, bash, steps_in, steps_of

COMPLETED = "Script completed\nWall time 0.1 seconds\nOutput:\n"
RUNNING = "Chunk ID: a\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"
EXITED = "Chunk ID: b\nWall time: 0.5 seconds\nProcess exited with code 2\nOutput:\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** End Patch"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("path"), inner),
    max_leaves=5,
)


def programs(steps):
    return [command.program for step in steps for command in step.commands]


def code(source, output=COMPLETED):
    return Call("exec", source, output)


def printed(exit_code, seconds=0.25):
    return f'{{"chunk_id":"a","wall_time_seconds":{seconds},"exit_code":{exit_code},"output":""}}\n'


def announced(command, id):
    block = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
    return {"type": "assistant", "message": {"content": [block]}}


def codex_ran(*commands):
    events = [{"type": "turn.started"}]
    for number, command in enumerate(commands):
        item = {"id": number, "type": "command_execution", "status": "completed"}
        events.append({"item": item | {"command": f"/bin/bash -lc {command}"}})
    return events


@pytest.mark.parametrize(
    ("call", "result", "ran", "read", "edited"),
    [
        (bash("mypy", "Exit code 127\nmypy: command not found", True), "failed", ["mypy"], (), ()),
        (bash("git push", "Permission to use Bash has been denied.", True), "refused", [], (), ()),
        (bash("rm a", "PreToolUse:Bash hook error: no", True), "refused", [], (), ()),
        (bash("rm a", "Claude requested permissions to use Bash", True), "refused", [], (), ()),
        (bash("rm a", "This command requires approval", True), "refused", [], (), ()),
        (bash("rm a", "The user rejected permission to use this", True), "refused", [], (), ()),
        (bash("rm a", "Tool execution denied by policy.", True), "refused", [], (), ()),
        (bash(f"cat a {'a/' * 3000}b"), "succeeded", ["cat"], ("a",), ()),
        (bash("cat a", "Permission to use it is granted"), "succeeded", ["cat"], ("a",), ()),
        (bash("make", "Command running in background with ID: b1"), "unknown", ["make"], (), ()),
        (Call("Read", {"file_path": "/app/a"}), "succeeded", [], ("a",), ()),
        (Call("Read", {"file_path": "/apple/a"}), "succeeded", [], ("/apple/a",), ()),
        (Call("Read", {"file_path": "/app/a"}, "File does not exist.", True), "failed", [], (), ()),
        (Call("NotebookEdit", {"notebook_path": "/app/n"}), "succeeded", [], (), ("n",)),
        (Call("Edit", {"file_path": "a"}, "<tool_use_error>No", True), "refused", [], (), ()),
        (Call("shell", {"command": ["bash", "-lc", "rm 'a b'"]}), "unknown", None, (), ("a b",)),
        (
            Call("exec_command", {"cmd": "cat a", "workdir": "/app/w"}),
            "unknown",
            None,
            ("w/a",),
            (),
        ),
        (Call("exec_command", {"cmd": "ls"}, EXITED), "failed", ["ls"], (), ()),
        (Call("apply_patch", PATCH, "Exit code: 0"), "succeeded", [], (), ("a.py", "b.py")),
        (Call("apply_patch", PATCH, "apply_patch verification failed"), "refused", [], (), ()),
        (Call("bash", {"command": "ls"}, "<returncode>0"), "succeeded", ["ls"], (), ()),
        (Call("run_shell_command", {"command": "ls"}, "\nExit Code: 1\n"), "failed", None, (), ()),
        (Call("edit", {"filePath": "/app/a"}, "Error: not found"), "failed", [], (), ()),
        (Call("str_replace_editor", {"command": "view", "path": "a"}), "succeeded", [], ("a",), ()),
    ],
)
def test_a_call_of_any_agent(call, result, ran, read, edited):
    [step] = steps_of([[call]], "command", root="/app")
    assert (step.result, step.read, step.edited) == (result, read, edited)
    assert ran in (None, programs([step])) and not step.is_unclear


def test_claudes_shell_stays_in_its_folder_only_after_a_success_inside_the_project():
    scripts = ["cd web", "cd ..; false", "npm test", "cd lib; exit", "ls", "cd /tmp", "make"]
    steps = steps_of([[bash(script, failed="false" in script)] for script in scripts])
    assert [steps[index].commands[0].folder for index in (2, 4, 6)] == ["web", "web", ""]


def test_retries_compaction_and_repeated_ids_give_each_call_once():
    main = Sender(Conversation())
    main.turn(bash("pytest", "Exit code 1", True, id="call_0"), answered=False)
    main.send()
    main.turn(bash("pytest", id="call_0"))
    main.history.clear()
    main.send()
    main.turn(bash("mypy"))
    steps = steps_in(main.conversation)
    assert programs(steps) == ["pytest", "pytest", "mypy"]
    assert [(step.turn, step.result) for step in steps] == [
        (1, "failed"),
        (2, "succeeded"),
        (4, "succeeded"),
    ]
    assert [step.seconds for step in steps] == [1, 1, 1]


def test_a_subagents_steps_stand_in_place_and_what_it_inherits_is_not_its_own():
    main = Sender(Conversation())
    main.turn(bash("ls"))
    delegating = [bash("touch a", id="a"), Call("Agent", {}, id="b"), bash("pytest", id="c")]
    parent = Sender(Conversation(), history=main.history)
    parent.turn(*delegating)
    Sender(main.conversation, "fork", parent.history).turn(bash("ls", id="None-1-0"))
    main.turn(*delegating)
    assert [
        (step.text, step.subagent) for step in steps_in(main.conversation) if step.commands
    ] == [
        ("ls", None),
        ("touch a", None),
        ("ls", "fork"),
        ("pytest", None),
    ]


def test_only_the_first_unfinished_call_of_a_stopped_trial_surely_ran():
    events = [announced("ls", "a"), announced("mypy", "b"), announced("git push", "c")]
    steps = steps_of([[bash("ls", id="a")]], events=events, stopped=True)
    assert programs(steps) == ["ls", "mypy"]
    assert [(step.turn, step.is_unclear) for step in steps] == [(1, False), (2, False), (2, True)]


def test_what_a_command_agent_does_not_show_is_unknown():
    silent = Conversation()
    silent.add({}, {"messages": [{"role": "user", "content": "Fix it."}]})
    assert steps_in(silent, "command") is None
    assert steps_of([], "command") == [] and steps_of([], "command", stopped=True) is None
    assert steps_of([[bash("ls")]], "command", stopped=True)[0].is_unclear
    calls = [Call("do_it", {"what": "mypy"}), bash("$LINTER src"), Call("glob", {"pattern": "*"})]
    assert [step.is_unclear for step in steps_of([calls], "command")] == [True, True, False]


def test_a_script_that_was_not_read_whole_is_unclear_unless_the_shell_rejected_it():
    calls = [
        bash("mypy 'src", "bash: unexpected EOF while looking for matching `''", True),
        bash("for file do mypy; done"),  # valid, but not in tree-sitter's grammar
        bash("ls\n" * 7000 + "mypy"),
        bash("( " * 51 + "mypy" + " )" * 51),
    ]
    steps = steps_of([calls])
    assert "mypy" not in programs(steps)
    assert [step.is_unclear for step in steps] == [False, True, True, True]


def test_a_long_command_gets_the_end_and_the_time_of_its_waits():
    waiting = [Call("write_stdin", {"session_id": 7}, output) for output in (RUNNING, EXITED)]
    starting = Call("exec_command", {"cmd": "mypy"}, RUNNING)
    steps = steps_of([[call] for call in (starting, *waiting)], "codex")
    assert [step.seconds for step in steps] == [3, None, None] and steps[0].result == "failed"


def test_what_is_typed_is_run_only_by_a_shell():
    typing = Call("write_stdin", {"session_id": 7, "chars": "git push\n"}, RUNNING)
    for program, expected in (("bash", ["bash", "git"]), ("python", ["python"])):
        starting = Call("exec_command", {"cmd": program}, RUNNING)
        assert programs(steps_of([[starting], [typing]], "codex")) == expected


@pytest.mark.parametrize(
    ("source", "command", "runs_once"),
    [
        ("text(await tools.exec_command({cmd: 'a \\'b\\'\\x21\\u{21}'}))", "a 'b'!!", True),
        ('const d = "x"; await tools.exec_command({"cmd": `ls ${d}\\n` + "y"})', "ls x\ny", True),
        ("const cmd = String.raw`a\\nb`; Promise.all([tools.exec_command({cmd})])", "a\\nb", True),
        ('let cmd = "a"; cmd = "b"; await tools.exec_command({cmd})', UNKNOWN, True),
        ('await tools.exec_command({cmd: "a", ...rest})', None, True),
        ('if (x) await tools.exec_command({cmd: "a"})', "a", False),
        ('x && await tools.exec_command({cmd: "a"})', "a", False),
        ('const f = () => tools.exec_command({cmd: "a"})', "a", False),
        ('if (x) exit(); await tools.exec_command({cmd: "a"})', "a", False),
        ('const t = tools; await t.exec_command({cmd: "a"})', None, False),
    ],
)  # fmt: skip
def test_a_call_in_code(source, command, runs_once):
    [call] = calls_in(f'// tools.exec_command({{cmd: "no"}})\ntext("tools.x()");\n{source}')
    assert (call.arguments.get("cmd"), call.runs_once) == (command, runs_once)


def test_code_that_is_huge_or_deep_is_not_followed():
    doubling = "".join(f"const a{n + 1} = a{n} + a{n};" for n in range(60))
    [call] = calls_in(f'const a0 = "x"; {doubling} tools.exec_command({{cmd: a60}})')
    assert call.arguments.get("cmd", UNKNOWN) is UNKNOWN
    assert len(calls_in(f"tools.exec_command({'[' * 5000}{']' * 5000})")) == 1


def test_code_with_no_report_of_its_commands_tells_only_what_is_sure():
    both = "".join(f'text(await tools.exec_command({{cmd: "{c}"}}));' for c in ("ruff", "mypy"))
    steps = steps_of([[code(both, COMPLETED + printed(0, 0.5) + printed(1, 1.5))]], "codex")
    assert [(step.result, step.seconds) for step in steps] == [
        ("succeeded", 0.25),
        ("failed", 0.75),
    ]
    assert [step.result for step in steps_of([[code(both)]], "codex")] == ["unknown"] * 2
    for call in (code(both, "Script failed\nWall time"), code(f"while (x) {{ {both} }}")):
        [step] = steps_of([[call]], "codex")
        assert step.is_unclear and not step.commands

    waiting = Call("wait", {"cell_id": "3"}, COMPLETED)
    steps = steps_of([[code(both, "Script running with cell ID 3\n")], [waiting]], "codex")
    assert programs(steps) == ["ruff", "mypy"]


def test_reported_commands_are_placed_in_the_turns_that_ran_them():
    loop = code('for (const cmd of all) await tools.exec_command({cmd, workdir: "web"})')
    plain = [code(f'await tools.exec_command({{cmd: "{name}"}})') for name in ("ls $a", "pytest")]
    events = codex_ran("pytest", "mypy", "\"ls \"'$a'", "pytest", "'git push'")
    steps = steps_of([[loop], *([call] for call in plain)], "codex", events=events, stopped=True)
    assert [(s.text, s.turn, s.commands[0].folder) for s in steps if s.commands] == [
        ("pytest", 1, "web"),
        ("mypy", 1, "web"),
        ("ls $a", 2, ""),
        ("pytest", 3, ""),
        ("git push", 4, None),
    ]
    assert not any(step.is_unclear for step in steps)


@given(
    st.sampled_from(["Bash", "Edit", "exec", "exec_command", "apply_patch", "write_stdin"]),
    st.dictionaries(
        st.sampled_from(["command", "input", "workdir", "file_path", "chars", "session_id"]),
        ANY_JSON,
    ),
    ANY_JSON,
)
def test_calls_of_any_shape_are_read_and_stored(tmp_path_factory, tool, arguments, value):
    block = {"type": "tool_use", "id": value, "name": tool, "input": arguments}
    item = {"type": "file_change", "changes": [{"path": value}], "status": value, "id": value}
    events = [{"type": "turn.started", "item": item, "message": {"content": [block]}}]
    folder = tmp_path_factory.getbasetemp()
    for agent in ("claude", "codex", "command"):
        steps = steps_of([[Call(tool, arguments, value, value)]], agent, events=events)
        store_steps(steps, folder)
        assert len(read_stored_steps(folder)) == len(steps) >= 1


def test_stored_text_is_cut_between_words_and_damaged_lines_are_skipped(tmp_path):
    assert read_stored_steps(tmp_path) is None
    key = "sk-ant-" + "a1" * 400
    store_steps([Step(1, 1, "Bash", "\ud800", "failed", f"start {key} end")], tmp_path)
    path = tmp_path / "steps.jsonl"
    whole = path.read_text()
    path.write_text(f"{'[' * 9999}\n{whole}{json.dumps({'number': 'x'})}\n{whole[:20]}")
    [step] = read_stored_steps(tmp_path)
    assert (step.text, step.output) == ("\\ud800", "start [807 characters cut] end")
    path.rename(tmp_path / "elsewhere")
    path.symlink_to("elsewhere")
    assert read_stored_steps(tmp_path) is None
