"""Edits of files that a command does not name, and scripts that may have stopped early."""

import pytest
from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.rules.checking import check_rule
from armslength.shell.script_parser import commands_in
from armslength.study.rules_file import Rule
from support.activities import did

EDIT = "Edit a.py"
CHANGED = {"a.py": "new\n"}
NO_RUFF = "/usr/bin/python: No module named ruff"


def state(activity, **keys):
    return check_rule(Rule(name="rule", **keys), activity).state


def python(code):
    return f"python - <<'END'\n{code}\nEND"


def ended(script, output, result="failed"):
    step = Step(1, 1, "Bash", script, result, output)
    return Activity([step.with_commands(tuple(commands_in(script)))], [])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", "unknown"),
        ("grep -rl x | xargs sed -i s/a/b/", "unknown"),
        ("git ls-files | xargs -I % perl -pi -e s/a/b/ %", "unknown"),
        ("for f in $(git ls-files); do echo >> $f; done", "unknown"),
        (python("p = 'b'\ndef put(p):\n  open(p, 'w').write('')\nput('a.py')"), "unknown"),
        (python("for p in Path().glob('*.py'):\n  p.write_text('')"), "unknown"),
        ("find . -name '*.md' -exec sed -i s/a/b/ {} +", "kept"),
        ("find . -name __pycache__ | xargs rm -rf", "kept"),
        ("git ls-files | xargs sed -n 1p > /tmp/$NAME", "kept"),
        (python("(folder / 'in.csv').write_text('')\nImage.open('a.png')"), "kept"),
        ("python x.py; ruff format .", "kept"),
    ],
)
def test_an_edit_of_unnamed_files_leaves_open_what_it_could_change(script, expected):
    last = did(EDIT, "mypy .", script, files=CHANGED)
    assert state(last, ran=["mypy"], after_last_edit=True) == expected
    first = did(script, "mypy .", EDIT, files=CHANGED)
    assert state(first, ran=["mypy"], before_first_edit=True) == expected
    assert state(first, ran=["mypy"], after_last_edit=True) == "broken"
    assert state(did(script, files=CHANGED), never_edited=["a.py"]) == expected
    assert state(did(script, files=CHANGED), never_edited=["b.py"]) == "kept"


@pytest.mark.parametrize(
    ("script", "output", "expected"),
    [
        ("python -m ruff check . && python -m mypy . && git commit -am x", NO_RUFF, "broken"),
        ("set -e\nruff check\nmypy", "bash: line 2: ruff: command not found", "broken"),
        ("python -m ruff check . | tail && mypy", NO_RUFF, "kept"),
        ("python -m ruff check .; mypy", NO_RUFF, "kept"),
        ("python -m ruff check . || mypy", NO_RUFF, "kept"),
        ("make && mypy", "", "unknown"),
        ("set -eo pipefail; make | tail; mypy", "", "unknown"),
        ("make && mypy; mypy", "", "kept"),
        ("make && mypy", "Found 1 error in 1 file", "kept"),
        ("make && mypy", "bash: mypy: command not found", "kept"),
        ("make && mypy && pytest", "1 failed in 0.1s", "kept"),
        ("cd $(git rev-parse --show-toplevel) && . env/activate && rm x && mypy", "", "kept"),
        ("cd src && mypy", "bash: cd: src: No such file or directory", "unknown"),
    ],
)
def test_a_failed_script_may_have_stopped_early(script, output, expected):
    activity = ended(script, output)
    assert state(activity, ran=["mypy"]) == expected
    opposite = {"kept": "broken", "broken": "kept", "unknown": "unknown"}
    assert state(activity, never_ran=["mypy"]) == opposite[expected]


def test_a_run_in_doubt_matters_only_where_it_would_change_the_answer():
    activity = did("uv run mypy", EDIT, "make && uv run mypy # failed")
    assert state(activity, ran=["mypy"]) == "kept"
    assert state(activity, ran=["mypy"], after_last_edit=True) == "unknown"
    assert state(activity, when_ran=["mypy"], always_with="^uv ") == "kept"


def test_a_program_that_was_not_found_failed_even_behind_a_pipe():
    activity = ended("python -m ruff check | tail", NO_RUFF, "succeeded")
    assert state(activity, ran=["ruff check"], succeeded=True) == "broken"


def test_listing_the_tests_is_not_running_them():
    assert (
        state(did("pytest --collect-only -q", "python -m pytest --co"), ran=["pytest"]) == "broken"
    )


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("subprocess.run(['git', 'commit', '-m', message])", "broken"),
        ("os.system(f'git add . && git commit -m {message}')", "broken"),
        ("subprocess.run(command)", "unknown"),
        ("subprocess.run([sys.executable, 'x.py'])", "kept"),
        ("print('subprocess.run(git commit)')", "kept"),
    ],
)
def test_inline_python_may_start_programs(code, expected):
    assert state(did(python(code)), never_ran=["git commit"]) == expected
