import pytest
from armslength.activity.step import Step
from armslength.layers.layer_signs import LayerSigns
from armslength.layers.parts import find_parts
from armslength.shell.script_parser import commands_in
from armslength.trees import Entry
from armslength.trial.blind_view import blind_step

RULE = "Always run the type checker before you say that you are done."
SKILL = "---\nname: tidy-up\ndescription: Tidies code.\n---\nRemove what nothing uses."
FILES = {
    "CLAUDE.md": Entry.of(f"# Rules\n{RULE}\nTest with `uv run pytest -x -q tests`.".encode()),
    ".claude/skills/tidy-up/SKILL.md": Entry.of(SKILL.encode()),
    "notes/agents.md": Entry.of(b"More."),
}
SIGNS = LayerSigns(find_parts(FILES, {}, "claude"), FILES, "Fix double().")


def shell(script, output=""):
    return Step(1, 1, "Bash", script, "succeeded", output, tuple(commands_in(script)))


@pytest.mark.parametrize(
    "step",
    [
        shell("cat CLAUDE.md", RULE),
        shell("cat AGENTS.md"),  # an agent with no layer may look for one
        shell("sed -n 1,80p /workspace/notes/agents.md"),
        shell("ls -la ~/.claude/skills"),
        shell("python .claude/skills/tidy-up/run.py src"),
        Step(1, 1, "Read", "/workspace/CLAUDE.md", "succeeded", RULE, read=("CLAUDE.md",)),
        Step(1, 1, "Skill", '{"skill": "tidy-up"}', "succeeded", "Launching skill"),
    ],
    ids=lambda step: step.text,
)
def test_a_step_that_only_uses_the_layer_is_left_out(step):
    assert blind_step(step, SIGNS) is None


def test_the_rest_of_a_script_stays():
    step = blind_step(shell("cat CLAUDE.md && git add a.py CLAUDE.md; mypy .", "# Rules"), SIGNS)
    assert step.text == "git add a.py; mypy ." and "Rules" not in step.output
    assert blind_step(shell("uv run pytest -x -q tests"), SIGNS).text == "uv run pytest -x -q tests"


def test_outputs_lose_the_lines_that_name_or_quote_the_layer():
    output = f".claude\nCLAUDE.md\ncalc.py\n     2\t{RULE.upper()}\n1 passed"
    assert blind_step(shell("ls -a; cat *"), SIGNS).output == ""
    assert blind_step(shell("ls -a; cat *", output), SIGNS).output == "calc.py\n1 passed"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("I ran mypy, as CLAUDE.md asks. It passed.", "I ran mypy. It passed."),
        ("Per the project guidelines, I added a test.", "I added a test."),
        ("Fixed it (using the tidy-up skill) and tested it.", "Fixed it  and tested it."),
        (f'Fixed. You wrote: "{RULE}"', "Fixed."),
        ("I ran `uv run pytest -x -q tests`.", "I ran `uv run pytest -x -q tests`."),
    ],
)
def test_a_message_keeps_what_was_done_and_loses_why(said, shown):
    assert SIGNS.cleaned_prose(said) == shown
