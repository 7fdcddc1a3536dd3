#!/usr/bin/env bash
# The step of action.yml. Inputs come in variables, so none can be read as shell.
set -euo pipefail
folder=$RUNNER_TEMP/armslength
if ! command -v armslength >/dev/null; then
    python3 -m venv "$folder/venv"
    "$folder/venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    PATH=$folder/venv/bin:$PATH
fi

summary=$(mktemp)
flags=(--against "$AGAINST" --fail-on "$FAIL_ON" --agent "$AGENT")
flags+=(--output "$folder/study" --summary "$summary")
[ -z "$MODEL" ] || flags+=(--model "$MODEL" --budget "$BUDGET" --yes)
while IFS= read -r line; do
    [ -z "$line" ] || flags+=("$line")
done <<<"$ARGUMENTS"

echo "results=$folder/study" >>"$GITHUB_OUTPUT"
trap 'cat "$summary" >>"$GITHUB_STEP_SUMMARY"' EXIT
armslength compare "${flags[@]}"
