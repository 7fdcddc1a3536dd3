"""The calls into AppWorld's package: `act TASK` or `judge TASK`. Its answers are lines of JSON."""

import json
import os
import sys


def main() -> None:
    action, task = sys.argv[1:]
    # The package and the agent's code print too.
    questions = os.fdopen(os.dup(0))
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    from appworld import AppWorld, evaluate_task

    if action == "judge":
        print(json.dumps(evaluate_task(task, "trial", save_report=False).to_dict()), file=answers)
        return
    world = AppWorld(task, experiment_name="trial", load_ground_truth=False)
    print(json.dumps("ready"), file=answers)
    for line in questions:
        print(json.dumps(world.execute(json.loads(line))), file=answers)


if __name__ == "__main__":
    main()
