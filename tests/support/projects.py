"""Small git repositories with a history to mine."""

import json
import os
import subprocess
from textwrap import dedent

from support.studies import armslength

LAYER = "# Rules\n\nAlways multiply with care, and never by adding again and again.\n"
# It makes any of the project's fixes.
FIX = "sed -i 's/n + \\([0-9]*\\)/n * \\1/' src/calc/__init__.py\n"


class Project:
    year = 2024

    def __init__(self, home):
        self.home, self.root, self.day = home, home / "project", 0
        self.env, self.sandbox = {"ARMSLENGTH_STUDIES": str(home / "studies")}, "bubblewrap"
        self.root.mkdir()
        self.git("init", "--initial-branch=main")
        self.functions = {n: f"def times_{n}(n):\n    return n + {n}\n" for n in range(3, 23)}
        self.write("pyproject.toml", '[project]\nname = "calc"\nversion = "1.2"\n')
        self.write(
            "tests/test_calc.py", "import calc\n\n\ndef test_it_imports():\n    assert calc\n"
        )
        self.write("CHANGELOG.md", "# Changes\n")
        self.write("CLAUDE.md", LAYER)
        self.commit("Start the project")

    def git(self, *arguments):
        date = f"{self.year}-03-01T00:{self.day:02}:00Z"
        who = ("-c", "user.name=Developer", "-c", "user.email=developer@example.invalid")
        env = {**os.environ, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", *who, *arguments]
        done = subprocess.run(command, cwd=self.root, env=env, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def write(self, path, text, mode="w"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.root / path).open(mode) as file:
            file.write(dedent(text))

    def commit(self, message):
        self.day += 1
        self.write("src/calc/__init__.py", "\n\n".join(self.functions.values()))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def test(self, name, assertion):
        self.write("tests/test_calc.py", f"\n\ndef test_{name}():\n    assert {assertion}\n", "a")

    def fix(self, n, message=None):
        self.functions[n] = self.functions[n].replace("+", "*")
        self.test(f"times_{n}", f"calc.times_{n}(5) == {5 * n}")
        return self.commit(message or f"Make times_{n} multiply its argument by {n}")

    def command(self, *arguments, **options):
        done = armslength(
            *arguments, "--sandbox", self.sandbox, cwd=self.root, env=self.env, **options
        )
        self.said = " ".join((done.stderr + done.stdout * ("--json" not in arguments)).split())
        return json.loads(done.stdout) if "--json" in arguments and done.stdout else None

    def mine(self, *flags, **options):
        self.study = self.home / "study"
        return self.command("mine", ".", "--study", self.study, "--json", *flags, **options)

    def agent(self, script):
        (self.home / "agent.sh").write_text(dedent(script))
        return "--command", f"bash {self.home / 'agent.sh'}"

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
