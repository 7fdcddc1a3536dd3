"""A verifier's reward, in Harbor's two forms. It comes out of a sandbox, and is untrusted."""

import json
import statistics
from typing import Any

from armslength.errors import Abort
from armslength.oracles.grading import Grade
from armslength.text_search import not_in, text_of
from armslength.trees import Tree

JSON = "reward.json"
TEXT = "reward.txt"
MAX_DETAILS = 50
MAX_DETAIL_LENGTH = 80


def read_reward(written: Tree, verifier: Tree) -> Grade:
    """Of several rewards, the score is the one called `reward`, and else their mean."""
    # The JSON file wins. But if no file of the verifier names it, the work under test wrote it.
    is_planted = JSON in written and TEXT in written and bool(not_in([JSON], verifier))
    name = JSON if JSON in written and not is_planted else TEXT
    if name not in written:
        raise Abort("no_verdict", "the verifier wrote no reward")
    text = text_of(written[name])
    rewards = _parse(name, text)
    counted = [rewards["reward"]] if "reward" in rewards else list(rewards.values())
    if not counted or not all(map(_is_score, counted)):
        raise Abort("no_verdict", f"the verifier's {name} is no score from 0 to 1: {text!r:.80}")

    details = {}
    if len(rewards) > 1:
        for key, value in list(rewards.items())[:MAX_DETAILS]:
            details[key[:MAX_DETAIL_LENGTH]] = str(value)[:MAX_DETAIL_LENGTH]
    flags = {}
    if is_planted:
        flags["tamper"] = [f"the verifier does not write the {JSON} that was there"]
    return Grade(
        passed=min(counted) == 1, score=statistics.fmean(counted), details=details, flags=flags
    )


def _parse(name: str, text: str) -> dict[str, Any]:
    try:
        found = json.loads(text) if name == JSON else float(text)
    except (ValueError, RecursionError):
        found = None
    if isinstance(found, dict):
        return found
    return {"reward": found}


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1
