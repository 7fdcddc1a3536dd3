"""Older SWE-bench rows, with what today's harness needs in each."""

import json
from pathlib import Path
from typing import Any

from swebench.harness.constants import FAIL_ONLY_REPOS, MAP_REPO_VERSION_TO_SPECS
from swebench.harness.log_parsers import MAP_REPO_TO_PARSER
from swebench.harness.test_spec.create_scripts import make_eval_script_list


def needed(row: dict[str, Any]) -> dict[str, str]:
    specs = MAP_REPO_VERSION_TO_SPECS.get(row["repo"], {}).get(row.get("version"))
    if not specs:
        return {}
    steps = make_eval_script_list(
        row, specs, "testbed", "/testbed", row["base_commit"], row["test_patch"]
    )
    name = row["instance_id"].lower().replace("__", "_1776_")
    return {
        "image": f"swebench/sweb.eval.x86_64.{name}:latest",
        "eval_script": "\n".join(["#!/bin/bash", "set -uxo pipefail", *steps, ""]),
        "log_parser": MAP_REPO_TO_PARSER[row["repo"]].__name__,
        "eval_type": "fail_only" if row["repo"] in FAIL_ONLY_REPOS else "pass_and_fail",
    }


def main() -> None:
    rows = json.loads(Path("request.json").read_text())
    completed = []
    for row in rows:
        given = {key: value for key, value in row.items() if value is not None}
        completed.append(needed(row) | given)
    Path("answer.json").write_text(json.dumps(completed))


if __name__ == "__main__":
    main()
