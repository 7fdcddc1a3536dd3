"""The files in an attempt's folder. The gateway adds its logs of requests, costs and hosts."""

from pathlib import Path

from armslength.gateway.money import read_ledger
from armslength.results.trial_records import Attempt
from armslength.study.parsing import read_if_whole

ATTEMPT = "attempt.json"
RECOVERED = "recovered.json"  # what could be pieced together of a lost attempt.json
PROMPT = "prompt.md"
ADVICE = "preflight.txt"
PREFLIGHT_ERRORS = "preflight-stderr.txt"
PREFLIGHT_CHANGES = "preflight.tar"
TRANSCRIPT = "transcript.jsonl"
AGENT_ERRORS = "agent-stderr.txt"
CHANGES = "changes.tar"
PATCH = "patch.diff"


def read_attempt(folder: Path) -> Attempt:
    """One that left no account of itself was interrupted, and its ledger has what it cost."""
    for name in (ATTEMPT, RECOVERED):
        attempt = read_if_whole(folder / name, Attempt)
        if attempt:
            return attempt
    return Attempt(reason="it was interrupted", usage=read_ledger(folder))
