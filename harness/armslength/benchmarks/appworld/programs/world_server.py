"""The service. The agent's code runs as nobody, in a copy of the data that has no ground truth."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from subprocess import PIPE
from typing import Any

PRISTINE = Path("/appworld")
COPY = Path("/tmp/world")
OFFICIAL = [sys.executable, str(Path(__file__).with_name("official.py"))]
NOBODY: dict[str, Any] = {"user": 65534, "group": 65534, "extra_groups": []}
TASK = os.environ.get("TASK", "")
STATE = f"experiments/outputs/trial/tasks/{TASK}/dbs"


class World:
    def __init__(self) -> None:
        shutil.copytree(PRISTINE, COPY)
        subprocess.run(["chown", "-R", "65534:65534", COPY], check=True)
        env = {**os.environ, "HOME": str(COPY), "PYTHONHASHSEED": "0"}  # for a true replay
        self._process = subprocess.Popen(
            [*OFFICIAL, "act", TASK], stdin=PIPE, stdout=PIPE, cwd=COPY, env=env, **NOBODY
        )
        if not self._read():
            sys.exit("AppWorld did not start.")

    def _read(self) -> bytes:
        assert self._process.stdout
        return bytes(self._process.stdout.readline())

    def run(self, line: bytes) -> tuple[int, bytes]:
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(json.dumps(str(json.loads(line))).encode() + b"\n")
            self._process.stdin.flush()
            return 200, str(json.loads(self._read())).encode(errors="replace")
        return 200, b"That was no code, or earlier code has ended the world."

    def judge(self, truth: bytes) -> tuple[int, bytes]:
        # It is code that runs as root, so only the task's own will do.
        if hashlib.sha256(truth).hexdigest() != os.environ["TRUTH_SHA256"]:
            return 403, b"That is not this task's ground truth."
        subprocess.run(["sh", "-c", "kill -9 -1"], **NOBODY)
        (PRISTINE / STATE).mkdir(parents=True)
        for path in (COPY / STATE).glob("*.json*"):
            if path.is_file() and not path.is_symlink():
                shutil.copyfile(path, PRISTINE / STATE / path.name)
        (folder := PRISTINE / "data/tasks" / TASK / "ground_truth").mkdir()
        for name, text in json.loads(truth).items():
            (folder / name).write_text(text, "utf-8")
        done = subprocess.run([*OFFICIAL, "judge", TASK], cwd=PRISTINE, capture_output=True)
        return (500, done.stderr) if done.returncode else (200, done.stdout)


def main() -> None:
    world = World()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, said = (world.judge if self.path == "/judge" else world.run)(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(said)

    HTTPServer(("127.0.0.1", 8123), Handler).serve_forever()


if __name__ == "__main__":
    main()
