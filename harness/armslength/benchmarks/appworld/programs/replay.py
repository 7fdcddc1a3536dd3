"""The verifier: the agent's calls again, in a fresh world, and then the official evaluation."""

import json
import os
from pathlib import Path

from .client import LOG, post


def main() -> None:
    for line in LOG.read_bytes().splitlines() if LOG.is_file() else []:
        post("/run", line)
    found = json.loads(post("/judge", Path(__file__).with_name("truth.json").read_bytes()))
    print(json.dumps(found, indent=1))
    met = f"{len(found['passes'])} of {found['num_tests']}"
    reward = {"reward": int(found["success"]), "requirements": met}
    Path(os.environ["REWARD_DIR"], "reward.json").write_text(json.dumps(reward))


if __name__ == "__main__":
    main()
