# Copy this to .github/workflows/, and a checkout of armslength to .github/actions/armslength.
name: layer
on: pull_request
permissions:
  contents: read
concurrency: # a new push ends the run of the last one
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - name: Wait for more pushes, so that only the last of them is paid for
        run: sleep 300
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # tasks come from the history
          submodules: true # if armslength is one
          persist-credentials: false
      - id: compare
        uses: ./.github/actions/armslength
        with:
          model: claude-sonnet-5-5
          budget: "20"
          fail-on: hurts cost=1.3 tokens=1.25
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # empty for a fork
      - name: Keep the report
        if: always() && steps.compare.outputs.results
        uses: actions/upload-artifact@v5
        with:
          name: armslength-${{ github.run_attempt }}
          path: |
            ${{ steps.compare.outputs.results }}/results/*/report.html
            ${{ steps.compare.outputs.results }}/results/*/results.json
          if-no-files-found: ignore # no trial ran
