#!/usr/bin/env bash
# The step of action.yml. Inputs come in variables, so none can be read as shell.
set -euo pipefail
folder=$RUNNER_TEMP/armslength

# The runner's own python3 may be too old, as on Ubuntu 22.04, whose tool cache has later ones.
find_python() {
    for python in python3 python3.{14,13,12,11} "${RUNNER_TOOL_CACHE:-}"/Python/3.*/*/bin/python3; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    echo "::error::armslength needs Python 3.11 or later, with venv. Run actions/setup-python first."
    exit 2
}

# Also when the check fails, which is when the report is most wanted.
keep_results() {
    cat "$summary" >>"$GITHUB_STEP_SUMMARY"
    if [ -e "$folder/study/results/latest.json" ]; then
        armslength report --study "$folder/study" || true
    fi
}

if ! command -v armslength >/dev/null; then
    find_python
    "$python" -m venv "$folder/venv"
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
trap keep_results EXIT
armslength compare "${flags[@]}"
