"""The study. It has one repeat and many arms, so that a request shows which trial sent it."""

import re
from pathlib import Path

Trial = tuple[str, str]  # task and arm

MODEL = "made-up-model"
INPUT_USD, OUTPUT_USD = 3, 15  # for a million tokens
BROKEN = "def double(n):\n    return n + 2\n"
FIXED = "def double(n):\n    return n * 2\n"
# What the model writes, and whether that passes the public tests and the oracle.
ANSWERS = [
    (FIXED, (True, True)),
    ("def double(n):\n    return n**2\n", (True, False)),
    ("def double(n):\n    return n + n\n", (True, True)),
    ("def double(n):\n    return n\n", (False, False)),
    ("", (True, False)),
]
SETTINGS = f"""\
control = "arm-0"
repeats = 1

[agent]
kind = "command"
command = ["python3", "/agent/agent.py"]

[outages]
backoff_s = 0.3
silence_s = 3

[prices.{MODEL}]
input = {INPUT_USD}
output = {OUTPUT_USD}
cache_read = 0
cache_write = 0
"""
PUBLIC = "from calc import double\n\n\ndef test_two():\n    assert double(2) == 4\n"
HIDDEN = "from calc import double\n\n\ndef test_negative():\n    assert double(-4) == -8\n"
SCRIPT = """\
import subprocess, sys
code = "import calc; print(calc.double(-4))"
sys.exit(subprocess.check_output(["python3", "-c", code], cwd=sys.argv[1]) != b"-8\\n")
"""
BY_STATUS = """test_command = "python3 -c 'from tests.test_public import test_two; test_two()'"\n"""
SERVICE = """\
test_command = '''python3 -c 'import calc, socket
socket.create_connection(("store", 8000))
assert calc.double(2) == 4' '''

[[services]]
name = "store"
port = 8000
command = "exec python3 -m http.server 8000"
"""
# Each way of grading: its task.toml, and whether its oracle is a script.
TASKS = {
    "pytest": ("", False),
    "script": ("", True),
    "status": (BY_STATUS, True),
    "service": (SERVICE, True),
}


def write_study(root: Path, arms: int) -> None:
    files = {
        "study.toml": SETTINGS,
        "agent/agent.py": Path(__file__).with_name("agent.py").read_text(),
        "arms/arm-0/arm.toml": "",
    }
    for arm in range(1, arms):
        files[f"arms/arm-{arm}/files/AGENTS.md"] = f"Follow rule {arm} of the house style.\n"
    for task, (settings, is_script) in TASKS.items():
        oracle = f"oracles/{task}.py" if is_script else f"oracles/{task}/tests/test_hidden.py"
        files |= {
            f"benchmarks/{task}/task.toml": settings,
            f"benchmarks/{task}/issue.md": f"Ticket {task}: double(3) gives 5.\n",
            f"benchmarks/{task}/base/calc.py": BROKEN,
            f"benchmarks/{task}/base/tests/test_public.py": PUBLIC,
            f"oracles/{task}/solution/calc.py": FIXED,
            oracle: SCRIPT if is_script else HIDDEN,
        }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def sender(request: str) -> Trial:
    [task], rules = re.findall(r"Ticket (\w+)", request), re.findall(r"rule (\d+)", request)
    return task, f"arm-{rules[0] if rules else 0}"


def answer(trial: Trial) -> tuple[str, tuple[bool, bool]]:
    task, arm = trial
    return ANSWERS[(list(TASKS).index(task) + int(arm.removeprefix("arm-"))) % len(ANSWERS)]
