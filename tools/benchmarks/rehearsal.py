"""Times the bundled rehearsal for each agent in each sandbox, with the harness's peak memory."""

import json
import subprocess
import sys
import tempfile
import time

# In the harness's own process, so that the agents' memory is not counted.
MEASURED = """
import atexit, resource, sys
from armslength.cli import run_isolated_eval
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
atexit.register(lambda: print(peak(), file=sys.stderr))
run_isolated_eval()
"""


def rehearse(*flags: str) -> tuple[int, float, float]:
    """The number of trials, the seconds and the megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        command = [sys.executable, "-c", MEASURED, "--json", *flags]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - started
    if done.returncode:
        sys.exit(done.stderr)
    return len(json.loads(done.stdout)["trials"]), seconds, int(done.stderr.split()[-1]) / 1024


print("| Sandbox | Agent | Trials | Seconds | Peak memory |\n|---|---|---|---|---|")
for sandbox in sys.argv[1:] or ("bubblewrap", "docker"):
    for agent in ("claude", "codex"):
        choice = ("--sandbox", sandbox, "--agent", agent)
        rehearse(*choice, "--task", "slug-accents", "--arm", "native")  # downloads, if any
        trials, seconds, megabytes = rehearse(*choice, "--all")
        print(
            f"| {sandbox} | {agent} | {trials} | {seconds:.0f} | {megabytes:.0f} MB |", flush=True
        )
