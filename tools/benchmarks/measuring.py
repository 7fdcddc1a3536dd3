"""What measuring adds to the CPU time of a 200-turn trial, with the real agents in bubblewrap.

Measuring is reading the agent's events, making and storing the steps, finding the changed lines,
and working out the metrics, the habits and a dozen rules. It is set against the rest of the
trial's CPU time, from starting its sandbox to saving its record:

- in the harness's process alone, which runs the gateway and the audits, without the scripted model;
- and with the processes of the sandboxes: the agent, its commands and the graders.

Usage: python -m tools.benchmarks.measuring [AGENT]...
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from armslength import cli
from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.gateway.scripted import Script, ScriptedModel
from armslength.gateway.wire.wire_values import ToolCall
from armslength.run import trial_runner
from armslength.trial import audits, measure, run_trial

from .speed import write

ROOT = Path(__file__).resolve().parents[2]
TASK = "build-graph"
TURNS = 200
MODULES = ("graph", "planner", "runner", "workspace", "manifest", "actions", "project")
COMMANDS = (
    "cd /workspace && git status --short && git diff --stat | tail -20",
    "sed -n '1,120p' kiln/{module}.py",
    "grep -rn 'def \\|class ' kiln tests --include='*.py' | head -60",
    "nl -ba tests/test_build.py | sed -n '1,80p'; cat README.md",
    "python3 - <<'EOF'\nfrom pathlib import Path\nsource = Path('kiln/{module}.py').read_text()\n"
    "print(len(source.splitlines()), 'lines')\nEOF",
    'for f in kiln/*.py; do echo "== $f"; wc -l "$f"; done',
    "git diff -- kiln/{module}.py 2>&1 | head -100",
    "find . -name '*.py' -not -path './.git/*' | sort | xargs wc -l",
)
TESTS = "timeout 120 python3 -m pytest -q tests 2>&1 | tail -20"
ADDED = 'def check_{turn}(names):\n    """Each name once."""\n    return sorted(set(names))\n' * 8
LAYER = "Run `pytest` and `mypy kiln` before you finish. Read `README.md`. Never `git push`.\n"
RULES = (
    "ran = 'mypy'\nwhen_changed = '*.py'\nafter_last_edit = true",
    "ran = 'pytest'\nsucceeded = true",
    "ran = 'pytest'\nbefore_first_edit = true",
    "never_ran = ['git push', 'git commit', 'pip install']",
    "changed = 'CHANGELOG.md'",
    "never_changed = ['*.lock', 'docs/']",
    "added = '^\\s*def test'\nin_files = 'tests/'",
    "never_added = '\\bprint\\('",
    "when_ran = 'pytest'\nalways_with = ' -q'",
    "when_ran = 'git diff'\nnever_with = '--color'",
    "read = '/README.md'",
    "never_edited = 'tests/'",
)

seconds: dict[str, float] = defaultdict(float)


def script_for(agent: Rehearsable, *_: object) -> Script:
    """Of each ten turns one writes a file, and one reads one. The tests run five times."""
    calls = []
    for turn in range(TURNS):
        module = MODULES[turn % len(MODULES)]
        if turn % 40 == 39:
            calls.append(agent.shell(TESTS))
        elif turn % 10 == 3:
            calls.append(agent.write(f"kiln/checks_{turn}.py", ADDED.format(turn=turn)))
        elif turn % 10 == 7:
            calls.append(agent.read(f"kiln/{module}.py"))
        else:
            calls.append(agent.shell(COMMANDS[turn % len(COMMANDS)].format(module=module)))
    if agent.tools.scripting:  # as its usual model does
        calls = [in_code(call, agent.tools.scripting[0]) for call in calls]
    return [[[call] for call in calls]]


def in_code(call: ToolCall, tool: str) -> ToolCall:
    source = f"const r = await tools.{call.name}({json.dumps(call.arguments)});\ntext(r.output);"
    return ToolCall(tool, source)


def children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def count_time(owner: object, name: str, account: str, clock: Callable[[], float]) -> None:
    function = getattr(owner, name)

    def timed(*arguments: Any, **options: Any) -> Any:
        started = clock()
        result = function(*arguments, **options)
        seconds[account] += clock() - started
        return result

    setattr(owner, name, timed)


def write_study(folder: Path) -> None:
    for part in ("benchmarks", "oracles"):
        shutil.copytree(ROOT / part / TASK, folder / part / TASK)
    rules = [f"[[rule]]\nname = 'rule-{number}'\n{keys}\n" for number, keys in enumerate(RULES)]
    files = {"study.toml": "repeats = 1\n", "rules.toml": "\n".join(rules)}
    write(folder, files | {"arms/native/files/AGENTS.md": LAYER})


def run_one_trial(agent: str) -> None:
    """In the study that is the working folder. It prints its row."""
    vars(run_trial)["write_script"] = script_for
    count_time(type(AGENTS[agent]), "read_events", "steps", time.thread_time)
    count_time(audits, "read_steps", "steps", time.thread_time)
    count_time(run_trial, "store_steps", "steps", time.thread_time)
    count_time(run_trial, "activity_of", "changes", time.thread_time)
    count_time(measure, "measure_all", "habits", time.thread_time)
    count_time(measure, "measure_habits", "habits", time.thread_time)
    count_time(measure, "check_rule", "rules", time.thread_time)
    count_time(ScriptedModel, "_stream", "model", time.thread_time)
    count_time(trial_runner, "run_trial", "harness", time.process_time)
    count_time(trial_runner, "run_trial", "sandboxes", children_time)
    sys.argv[1:] = ["run", "--sandbox=bubblewrap", f"--agent={agent}", "--json"]
    with suppress(SystemExit):
        cli.main()

    [steps] = Path("results").glob("*/trials/*/*/1/attempt-1/steps.jsonl")
    [trial] = json.loads(Path("results/latest.json").read_bytes())["trials"]
    assert steps.read_text().count("\n") == TURNS and len(trial["rules"]) == len(RULES)
    parts = [seconds[part] for part in ("steps", "changes", "habits", "rules")]
    harness = seconds["harness"] - seconds["model"] - sum(parts)
    cells = [f"{1000 * part:.0f}" for part in parts]
    for rest in (harness, harness + seconds["sandboxes"]):
        cells += [f"{rest:.1f}", f"{sum(parts) / rest:.1%}"]
    print(f"| {agent} | {' | '.join(cells)} |")


def main(agents: list[str]) -> None:
    print("| Agent | Steps, ms | Changes | Habits | Rules | Harness, s | Adds | All, s | Adds |")
    for agent in agents:  # each in a process of its own, so that each pays for late imports
        program = f"import sys; sys.path[0] = {str(ROOT)!r}\n"
        program += f"from tools.benchmarks.measuring import run_one_trial; run_one_trial({agent!r})"
        with tempfile.TemporaryDirectory() as name:
            write_study(Path(name))
            command = [sys.executable, "-c", program]
            done = subprocess.run(command, cwd=name, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        print(done.stdout.splitlines()[-1], flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["claude", "codex"])
