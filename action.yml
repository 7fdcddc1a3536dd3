name: armslength
description: Checks a change to CLAUDE.md, AGENTS.md, skills or hooks against the base branch.
inputs:
  against:
    description: The revision whose layer is the control.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: Any of hurts, rules, delivery, cost=RATIO and tokens=RATIO.
    default: hurts tokens=1.25
  agent:
    description: claude, codex, opencode or gemini.
    default: claude
  model:
    description: With a key in the step's env, this spends money. Without, no trial runs.
    default: ""
  budget:
    description: The most dollars to spend.
    default: "20"
  arguments:
    description: More arguments of `armslength compare`, one on each line.
    default: ""
outputs:
  results:
    description: The folder with the study. A paid run's report is its results/RUN/report.html.
    value: ${{ steps.compare.outputs.results }}
runs:
  using: composite
  steps:
    - id: compare
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
        FAIL_ON: ${{ inputs.fail-on }}
        AGENT: ${{ inputs.agent }}
        MODEL: ${{ inputs.model }}
        BUDGET: ${{ inputs.budget }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/tools/action.sh"'
