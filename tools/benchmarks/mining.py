"""Mining one repository with the first release and with this tree, and the waits of `compare`.

Each measurement starts with an empty cache. Both versions run on this interpreter's libraries.

Usage: python -m tools.benchmarks.mining REPOSITORY [--limit N] [--sandbox KIND] [--before COMMIT]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIRST_RELEASE = "7095683"
LAYER_FILES = ("AGENTS.md", "CLAUDE.md")
FIRST_TABLE = "tokens in each request"


@dataclass(frozen=True)
class TimedCommand:
    """One command that succeeded. Its CPU time leaves out what a Docker engine does."""

    seconds: float
    cpu_seconds: float
    first_table_s: float | None
    output: str


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(source: Path, home: Path, folder: Path, *arguments: str) -> TimedCommand:
    """`home` gets armslength's cache and studies, and the caches of uv and pip."""
    env = {
        **os.environ,
        "PYTHONPATH": str(source / "harness"),
        "ARMSLENGTH_CACHE": str(home / "cache"),
        "ARMSLENGTH_STUDIES": str(home / "studies"),
        "UV_CACHE_DIR": str(home / "uv"),
        "PIP_CACHE_DIR": str(home / "pip"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "armslength", *arguments, "--json"]
    cpu_before = children_cpu()
    started = time.monotonic()
    first_table_s = None
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            assert process.stderr
            for line in process.stderr:
                elapsed = time.monotonic() - started
                print(f"{elapsed:6.1f} {line}", end="", file=sys.stderr)
                if first_table_s is None and FIRST_TABLE in line:
                    first_table_s = elapsed
        if process.returncode:
            sys.exit(f"`armslength {arguments[0]}` ended with status {process.returncode}.")
        output.seek(0)
        seconds = time.monotonic() - started
        return TimedCommand(seconds, children_cpu() - cpu_before, first_table_s, output.read())


def export(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def compare_mining(given: argparse.Namespace, scratch: Path) -> list[str]:
    sources = {given.before: export(given.before, scratch / "before"), "this tree": ROOT}
    rows = ["| `mine` | Tasks | Seconds | CPU seconds | Share of the first |", "|---" * 5 + "|"]
    times = []
    for number, (name, source) in enumerate(sources.items()):
        home = scratch / f"mine-{number}"
        flags = (f"--limit={given.limit}", f"--sandbox={given.sandbox}")
        done = timed(source, home, home / "study", "mine", str(given.repository), *flags)
        times.append(done.seconds)
        tasks = len(json.loads(done.output)["tasks"])
        share = done.seconds / times[0]
        rows.append(
            f"| {name} | {tasks} | {done.seconds:.0f} | {done.cpu_seconds:.0f} | {share:.2f} |"
        )
    return rows


def time_compare(given: argparse.Namespace, scratch: Path) -> list[str]:
    clone = scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", "--shared", given.repository, clone], check=True)
    if not any((clone / name).exists() for name in LAYER_FILES):
        (clone / "CLAUDE.md").write_text("Run the tests before you finish.\n")
    home = scratch / "compare"
    sandbox = f"--sandbox={given.sandbox}"
    # The agent is downloaded once for a machine, and not for each repository.
    timed(ROOT, home, home / "bundled", "run", "--task=slug-accents", "--arm=native", sandbox)
    rows = ["| `compare` | Tasks | Seconds to the first table | Seconds |", "|---" * 4 + "|"]
    for name in ("first", "second"):
        done = timed(ROOT, home, clone, "compare", sandbox)
        if done.first_table_s is None:
            sys.exit("`armslength compare` did not show what reaches the model.")
        tasks = len({trial["task"] for trial in json.loads(done.output)["trials"]})
        rows.append(f"| {name} | {tasks} | {done.first_table_s:.1f} | {done.seconds:.1f} |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=lambda path: Path(path).resolve())
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--sandbox", default="bubblewrap")
    parser.add_argument("--before", default=FIRST_RELEASE)
    parser.add_argument("--only", choices=("mine", "compare"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if given.only != "compare":
            print("\n".join(compare_mining(given, Path(scratch))), end="\n\n", flush=True)
        if given.only != "mine":
            print("\n".join(time_compare(given, Path(scratch))))


if __name__ == "__main__":
    main()
