"""Runs the Python code on standard input in the apps' world, and prints what it prints."""

import fcntl
import json
import sys
from http.client import HTTPConnection
from pathlib import Path

LOG = Path("/workspace/calls.jsonl")


def post(path: str, body: bytes) -> bytes:
    connection = HTTPConnection("appworld", 8123)
    connection.request("POST", path, body)
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(response.read().decode())
    return response.read()


def main() -> None:
    code = sys.stdin.read()
    with LOG.open("a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)  # so that the log has the order in which they ran
        print(json.dumps(code), file=log, flush=True)
        print(post("/run", json.dumps(code).encode()).decode())


if __name__ == "__main__":
    main()
