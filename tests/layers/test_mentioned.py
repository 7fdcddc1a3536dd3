"""The commands and paths that a layer names."""

import pytest
from armslength.layers.mentioned import MAX_NAMED, named_in, named_in_layers
from armslength.loading.load import load_study
from armslength.trees import read_directory


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("Run `uv run mypy src/ --strict`.", ["mypy"]),
        ("Run mypy before you finish. Never git push.", ["mypy", "git push"]),
        ("Make sure to go through it, and just run the tests.", []),
        ("Use npm run lint, then make test.", ["npm run lint", "make test"]),
        (
            "```sh\ncd web && CI=1 ruff format . | tee log\nmake -C docs html\n```",
            ["ruff format", "make html"],
        ),
        ("```console\n$ ./scripts/test -k <name>\nall passed\n```", ["scripts/test"]),
        ("```python\nimport os\nmake(x)\n```\nAvoid `unwrap`, `let x = 5` and `feat: add`.", []),
        ("Run `frob`. Try `python tools/gen.py` or `zap --all`.", ["frob", "gen.py", "zap"]),
        ("<rules>\nAlways `cargo +nightly fmt`.\n</rules>", ["cargo fmt"]),
        ("```sh\ncorepack enable && corepack pnpm lint\n```", ["corepack", "pnpm lint"]),
        ("```\nh3/generic   → Universal web standard\n```", []),
        ("Run `ghp_" + "a1" * 18 + "`.", []),
    ],
)
def test_commands(text, commands):
    assert named_in([text], set()).commands == commands


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Add to CHANGELOG.md and/or docs/. We use Node.js.", ["CHANGELOG.md", "docs/"]),
        ("Never edit `src/gen`, `src/gen/` or `*.pb.go`.", ["src/gen", "*.pb.go"]),
        ("See [this](./docs/a.md#top), not https://example.com/b.md or `os.path`.", ["docs/a.md"]),
        ("It has methods (get/post/put/...).", []),
        ("Update the CHANGELOG, not `../up.md` or `*a*a*a*a*a*a.py`.", ["CHANGELOG*"]),
    ],
)
def test_paths(text, paths):
    assert named_in([text], set()).paths == paths


def test_the_lists_are_bounded():
    text = "".join(f"`make t{number}` `f{number}.md` " for number in range(200))
    named = named_in([text], set())
    assert len(named.commands) == len(named.paths) == MAX_NAMED


def test_every_part_of_every_arm_is_read_and_a_layers_own_files_are_left_out(study):
    study.configure(top='control = "native"')
    study.write("arms/a/arm.toml", 'preamble = "Never git push."')
    study.write("arms/a/files/CLAUDE.md", "@guide.md\nRead `guide.md` and `setup.py`.")
    study.write("arms/a/files/guide.md", "Run `make lint`.")
    skill = "---\nname: s\ndescription: Checks.\n---\nRun `python scripts/own.py`, then `mypy`."
    study.write("arms/b/home/.claude/skills/s/SKILL.md", skill)
    study.write("arms/b/home/.claude/skills/s/scripts/own.py", "")
    named = named_in_layers(load_study(read_directory(study.root)), "claude")
    assert named.commands == ["git push", "make lint", "mypy"]
    assert named.paths == ["setup.py"]
