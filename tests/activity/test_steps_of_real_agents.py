"""Steps from what the real programs send and print. Only the model is scripted."""

import json

import pytest
from armslength.gateway.scripted import role_marker
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.step_records import read_stored_steps

BLOCKING = {"type": "command", "command": "grep -q forbidden && { echo no >&2; exit 2; }; true"}
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [BLOCKING]}]}
SECRET = "pa$$-word!4f1c9e"


def code(source):
    return [ToolCall("exec", source)]


def run(command, **options):
    return f"await tools.exec_command({json.dumps({'cmd': command, **options})})"


def patch(body):
    whole = f"*** Begin Patch\n{body}\n*** End Patch"
    return f"await tools.apply_patch({json.dumps(whole)})"


def bash(command):
    return ToolCall("Bash", {"command": command})


def deeds(steps):
    """Of those that ran, read or edited anything, and of those that were refused."""
    return [
        (" ".join([*step.programs, *step.read, *step.edited]), step.result)
        for step in steps
        if step.programs or step.read or step.edited or step.result == "refused"
    ]


@pytest.mark.slow
def test_codex_in_code_mode_until_it_is_stopped(study, upstream):
    spawn = {"task_name": "helper", "message": role_marker(1), "fork_turns": "none"}
    main = [
        code(f"{run('cat test_public.py', workdir='tests')}; {run('nosuch')}"),
        code('for (const cmd of ["ls", "false"]) await tools.exec_command({cmd})'),
        code(f"if (false) {run('rm calc.py')}; {patch('*** Delete File: tests/test_public.py')}"),
        code(patch("*** Update File: calc.py\n@@\n-not there\n+x")),
        code(f"{run('touch forbidden')}; {run('touch never')}"),
        code(f'store("id", ({run("sleep 0.6; exit 4", yield_time_ms=250)}).session_id)'),
        code('await tools.write_stdin({session_id: load("id"), yield_time_ms: 30000})'),
        code(run(f"echo '{SECRET}' \"it's\"")),
        [ToolCall("spawn_agent", spawn, "collaboration")],
        [ToolCall("wait_agent", {"timeout_ms": 600_000}, "collaboration")],
        code(run("git push")),
    ]
    upstream.script = [main, [code(f"text({run('head calc.py')})")]]
    flags = study.pay(upstream, "codex", 'secrets = ["TOKEN"]\n[limits]\nturns = 13')
    study.env["TOKEN"] = SECRET
    study.write("arms/native/files/.codex/hooks.json", json.dumps({"hooks": HOOKS}))

    assert "turn_limit" in study.trial(*flags)["flags"]

    steps = read_stored_steps(study.folder())
    assert deeds(steps) == [
        ("cat tests/test_public.py", "succeeded"),
        ("nosuch", "failed"),
        ("ls", "succeeded"),
        ("false", "failed"),
        ("tests/test_public.py", "succeeded"),
        ("", "refused"),
        ("sleep exit", "failed"),
        ("echo", "succeeded"),
        ("head calc.py", "succeeded"),
        ("git", "failed"),
    ]
    assert [step.turn for step in steps if step.programs][:4] == [1, 1, 2, 2]
    assert [step.programs for step in steps if step.by_subagent] == [["head"]]
    assert [step.number for step in steps if step.is_unclear] == [len(steps)], "its subagent's last"
    assert SECRET[-6:].encode() not in study.stored_bytes()  # codex's quoting splits it


@pytest.mark.slow
def test_claude_with_refusals_and_its_folder_until_it_is_stopped(study, upstream):
    edit = {"file_path": "/workspace/calc.py", "old_string": "not there", "new_string": "x"}
    delegating = ToolCall("Agent", {"description": "helper", "prompt": role_marker(1)})
    main = [
        [bash("nosuch"), bash("touch forbidden"), bash("git commit"), ToolCall("Nope", {})],
        [bash("cd tests")],
        [bash("cd ..; false")],
        [ToolCall("Read", {"file_path": "test_public.py"}), ToolCall("Edit", edit)],
        [delegating, bash("touch later")],
        [bash("cd /tmp")],
        [bash("sleep 0.3; git push >pushed")],
    ]
    upstream.script = [main, [[bash("touch earlier")]]]
    flags = study.pay(upstream, "claude", "[limits]\nturns = 9")
    settings = {"hooks": HOOKS, "permissions": {"deny": ["Bash(git commit:*)"]}}
    study.write("arms/native/files/.claude/settings.json", json.dumps(settings))

    assert "turn_limit" in study.trial(*flags)["flags"]

    steps = read_stored_steps(study.folder())
    assert deeds(steps) == [
        ("nosuch", "failed"),
        *[("", "refused")] * 3,
        ("cd", "succeeded"),
        ("cd false", "failed"),
        ("tests/test_public.py", "succeeded"),
        ("", "refused"),
        ("touch tests/earlier", "succeeded"),
        ("touch tests/later", "succeeded"),
        ("cd", "succeeded"),
        ("sleep git pushed", "failed"),
    ]
    assert steps[-1].seconds >= 0.3 and not any(step.is_unclear for step in steps)

    study.command("regrade")
    assert read_stored_steps(study.folder().with_name("regrade-1")) == steps
