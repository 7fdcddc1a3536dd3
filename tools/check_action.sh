#!/bin/sh
# actionlint reads an action only through a workflow, so this lays out the example's repository.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
git init --quiet
mkdir -p .github/workflows .github/actions/armslength
cp "$root/action.yml" .github/actions/armslength/
cp "$root/examples/pull-request.yml" .github/workflows/
actionlint
shellcheck "$root/tools/action.sh"
