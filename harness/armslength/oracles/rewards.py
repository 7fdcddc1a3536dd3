"""A verifier's reward, in Harbor's two forms. It comes out of a sandbox, and is untrusted."""

import json
import statistics
from typing import Any

from armslength.errors import Abort
from armslength.results.records import Score
from armslength.text_search import not_in, text_of
from armslength.trees import Tree

JSON = "reward.json"
TEXT = "reward.txt"
MOST_DETAILS = 50


def read_reward(written: Tree, verifier: Tree) -> Score:
    """Of several rewards, the score is the one called `reward`, and else their mean."""
    # The first wins. If no file of the verifier's names it, the work under test wrote it.
    is_planted = {JSON, TEXT} <= written.keys() and bool(not_in([JSON], verifier))
    name = JSON if JSON in written and not is_planted else TEXT
    if name not in written:
        raise Abort("no_verdict", "the verifier wrote no reward")
    text = text_of(written[name])
    try:
        found = json.loads(text) if name == JSON else float(text)
    except (ValueError, RecursionError):
        found = None
    rewards: dict[str, Any] = found if isinstance(found, dict) else {"reward": found}
    counted = [rewards["reward"]] if "reward" in rewards else list(rewards.values())
    if not (counted and all(isinstance(n, int | float) and 0 <= n <= 1 for n in counted)):
        raise Abort("no_verdict", f"the verifier's {name} is no score from 0 to 1: {text!r:.80}")
    shown = list(rewards.items())[:MOST_DETAILS] if len(rewards) > 1 else []
    return Score(
        passed=min(counted) == 1,
        score=statistics.fmean(counted),
        details={key[:80]: str(value)[:80] for key, value in shown},
        flags={"tamper": f"the verifier does not write the {JSON} that was there"}
        if is_planted
        else {},
    )
