# Copy this to .github/workflows/, and a checkout of armslength to .github/actions/armslength.
name: layer
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # tasks come from the history
          submodules: true # if armslength is one
          persist-credentials: false
      - uses: ./.github/actions/armslength
        with:
          model: claude-sonnet-5-5
          budget: "20"
          fail-on: hurts cost=1.3 tokens=1.25
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # empty for a fork
