import pytest
from armslength.layers.command_needs import CommandNeeds
from armslength.layers.part import Part
from armslength.trees import Entry
from support.projects import FIX

PROJECT = {
    "package.json": Entry.of(b'{"bin": {"acme": "cli.js"}, "scripts": {"fmt": "oxfmt ."}}'),
    "packages/a/package.json": Entry.of(b'{"scripts": {"e2e": "true"}}'),
}


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("Run `uv run ruff check`.", ["program uv", "program ruff"]),
        ("Use `npx eslint@9 .`", ["program npx", "program eslint"]),
        ("`cargo nextest run`", ["program cargo", "subcommand cargo nextest"]),
        ("`python -m mypy` or `python -m venv x`", ["program python", "module mypy"]),
        ("`pnpm lint`, `pnpm e2e`", ["program pnpm", "script pnpm lint"]),
        ("`pnpm fmt`", ["program pnpm", "program oxfmt"]),
        ("```sh\ngh pr create\npre-commit run\n```", ["network gh", "network pre-commit"]),
        ("Never use `yarn test`, or `black`. Do not stop before `mypy`.", ["program mypy"]),
        ("```sh\nbrew install x\nacme update\n./run.sh\n```\nSee `update --all`, `name`.", []),
    ],
)
def test_what_a_layers_commands_need(text, needs):
    found = CommandNeeds(PROJECT).of([Part("instructions", "AGENTS.md", text)])
    assert [f"{need.kind} {need.name}" for need in found] == needs


def test_compare_lists_only_what_the_tasks_sandbox_lacks(project):
    project.fix(3)
    layer = "Run `python3 -m pytest`, `git diff` and `acme-lint --all`. Then run `gh pr create`."
    project.write("CLAUDE.md", layer)
    results = project.command("compare", *project.agent(FIX), "--repeat", "1", "--json")
    [warning] = results["layer_warnings"]
    assert "Not in the sandbox: acme-lint. " in warning and "trials lack: gh. " in warning
