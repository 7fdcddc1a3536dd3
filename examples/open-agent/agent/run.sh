set -eu

export MSWEA_CONFIGURED=1                # skip the first-run questions
export LITELLM_LOCAL_MODEL_COST_MAP=True # the sandbox cannot download a price list

# mini-swe-agent reads no instruction file, so the arm's goes before the issue.
task=$(if [ -f AGENTS.md ]; then cat AGENTS.md && echo; fi && cat)

exec /opt/mini/bin/mini --config /agent/mini.yaml --model "openai/$ARMSLENGTH_MODEL" --task "$task"
