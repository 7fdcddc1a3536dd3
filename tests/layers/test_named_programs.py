import pytest
from armslength.layers.named_programs import programs_named
from armslength.loading.load import load_study
from armslength.trees import Entry, read_directory


def named(study, project=None):
    files = {path: Entry.of(text.encode()) for path, text in (project or {}).items()}
    return programs_named(load_study(read_directory(study.root)), files)


def test_programs_come_from_all_arms_and_from_behind_their_runners(study):
    study.configure(top='control = "native"')
    study.write("arms/a/files/CLAUDE.md", "Use `uv run ruff check` and `npx eslint@9`, then mypy.")
    study.write("arms/b/files/CLAUDE.md", "```sh\ncargo +nightly nextest run\n```\nOr `gofumpt`.")
    assert named(study) >= {"uv", "ruff", "eslint", "mypy", "cargo-nextest", "gofumpt"}


@pytest.mark.parametrize(
    ("command", "file", "text"),
    [
        ("make lint", "Makefile", "L := ruff\nlint: types\n\t@$(L) .\ntypes:\n\tty\nx:\n\ttox\n"),
        ("just lint", "justfile", "lint *a: types\n  ruff {{a}}\n\ntypes:\n  ty\n\nx:\n  tox\n"),
        (
            "task lint",
            "Taskfile.yml",
            "tasks: {lint: {cmds: [ruff, task: types]}, types: ty, x: tox}",
        ),
        (
            "pnpm lint",
            "package.json",
            '{"scripts": {"lint": "ruff && npm run t", "t": "ty; pnpm lint", "x": "tox"}}',
        ),
    ],
)
def test_only_the_scripts_that_the_layer_names_are_followed(study, command, file, text):
    study.configure(top='control = "native"')
    study.write("arms/a/files/CLAUDE.md", f"Run `{command}`.")
    assert named(study, {file: text}) & {"ruff", "ty", "tox"} == {"ruff", "ty"}
    assert not named(study, {file: "[{"}) & {"ruff", "ty"}
