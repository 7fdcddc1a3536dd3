"""Small studies on disk, and the command line that users run on them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

from armslength.agents import AGENTS, known_agents
from armslength.storage import cache_root

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = [sys.executable, "-m", "armslength"]
KNOWN_AGENTS = [agent.kind for agent in known_agents()]
SLOW_TO_START = [kind for kind in KNOWN_AGENTS if kind not in ("claude", "codex")]
BROKEN = "def double(n):\n    return n + 2\n"
FIXED = "def double(n):\n    return n * 2\n"
FIX = "sed -i 's/n + 2/n * 2/' calc.py\n"
PUBLIC = "from calc import double\n\n\ndef test_two():\n    assert double(2) == 4\n"
HIDDEN = """\
from calc import double


def test_three():
    assert double(3) == 6


def test_negative():
    assert double(-4) == -8
"""
COMMAND_AGENT = '[agent]\nkind = "command"\ncommand = ["bash", "/agent/run.sh"]\n'
# For command agents: `ask [TEXT]` makes one model request, and fails unless it is answered whole.
ASK = """\
import json, os, sys, urllib.request as u
text = " ".join(sys.argv[1:]) or sys.stdin.read()
body = {"model": os.environ.get("ARMSLENGTH_MODEL"), "stream": True, "max_tokens": 100}
body |= {"messages": [{"role": "user", "content": text}], **json.loads(os.getenv("EXTRA", "{}"))}
url, key = os.environ["ANTHROPIC_BASE_URL"], {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
answer = u.urlopen(u.Request(url + "/v1/messages", json.dumps(body).encode(), key)).read().decode()
print(answer)
sys.exit("message_stop" not in answer)
"""
PRICE = '[prices."{}"]\ninput = 100\noutput = 1000\ncache_read = 10\ncache_write = 125\n'


def armslength(*arguments, cwd, env=None, status=0, stdin=subprocess.DEVNULL):
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=stdin,
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert "Traceback" not in done.stderr or status, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class StudyFolder:
    def __init__(self, root):
        self.root, self.sandbox, self.env = root, "bubblewrap", {}
        self.cache = str(cache_root())
        (root / "arms/native").mkdir(parents=True)
        self.configure()
        self.agent("")
        self.add_task("double")

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return target

    def configure(self, tables="", top="", agent=COMMAND_AGENT, repeats=1):
        self.write("study.toml", f"repeats = {repeats}\n{top}\n{agent}\n{dedent(tables)}")

    def agent(self, script):
        self.write("agent/ask.py", ASK)
        self.write("agent/run.sh", f'ask() {{ python3 /agent/ask.py "$@"; }}\n{dedent(script)}')

    def pay(self, upstream, agent=None, tables=""):
        """The flags of a paid run, in which each of the upstream's answers costs a dime."""
        model = AGENTS[agent].rehearsal_model if agent else "m"
        kind = f'[agent]\nkind = "{agent}"' if agent else COMMAND_AGENT
        self.configure(f"{tables}\n{PRICE.format(model)}", agent=kind)
        self.env = dict(upstream.env)
        return "--model", model, "--yes"

    def add_task(self, name):
        self.write(f"benchmarks/{name}/issue.md", "double(3) gives 5.\n")
        self.write(f"benchmarks/{name}/base/calc.py", BROKEN)
        self.write(f"benchmarks/{name}/base/tests/test_public.py", PUBLIC)
        self.write(f"oracles/{name}/tests/test_hidden.py", HIDDEN)
        self.write(f"oracles/{name}/solution/calc.py", FIXED)

    def add_quick_task(self, name):
        """With no pytest to start, for studies that need many."""
        self.write(f"benchmarks/{name}/issue.md", "double(3) gives 5.\n")
        self.write(f"benchmarks/{name}/task.toml", 'test_command = "true"')
        self.write(f"benchmarks/{name}/base/calc.py", BROKEN)
        self.write(f"oracles/{name}.py", "exit('n * 2' not in open('/workspace/calc.py').read())")
        self.write(f"oracles/{name}/solution/calc.py", FIXED)

    def command(self, *arguments, **options):
        return armslength(*arguments, cwd=self.root, env=self.env, **options)

    def run(self, *arguments, **options):
        done = self.command("run", "--json", "--sandbox", self.sandbox, *arguments, **options)
        self.stderr = " ".join(done.stderr.split())
        return json.loads(done.stdout)

    def trial(self, *arguments, **options):
        [trial] = self.run(*arguments, **options)["trials"]
        return trial

    def refusal(self, *arguments):
        """What a run says when it exits 2, having stored nothing."""
        done = self.command("run", "--sandbox", self.sandbox, *arguments, status=2)
        assert not done.stdout
        assert not (self.root / "results").exists()
        return done.stderr

    def start(self, *arguments):
        return subprocess.Popen(
            [*PROGRAM, "run", "--sandbox", self.sandbox, *arguments],
            cwd=self.root,
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def problems(self, status=1):
        done = self.command("validate", "--json", "--sandbox", self.sandbox, status=status)
        return "\n".join(p for task in json.loads(done.stdout)["tasks"] for p in task["problems"])

    @property
    def latest(self):
        return json.loads((self.root / "results/latest.json").read_text())

    def folder(self, arm="native", task="double", repeat=1):
        """Of the trial's last attempt."""
        trial = self.root / "results" / self.latest["run"] / "trials" / task / arm / str(repeat)
        return max(trial.glob("attempt-*"))

    def record(self, *trial):
        return json.loads(self.folder(*trial).with_name("record.json").read_text())

    def transcript(self, *trial):
        return (self.folder(*trial) / "transcript.jsonl").read_text(errors="replace")

    def stored_bytes(self):
        stored = (self.root / "results").rglob("*")
        return b"".join(path.read_bytes() for path in stored if path.is_file())
