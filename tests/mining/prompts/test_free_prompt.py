"""Prompts that are made from a commit's own words."""

import pytest
from armslength.mining.add_tasks import open_history
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped
from armslength.mining.prompts.prompt_checks import check_prompt

FIX = "def times_3(n):\n    whole_part = math.floor(float(n))\n    return whole_part * 3\n"
MESSAGE = """\
fix: accept a number in a string by converting it (#12)

## Problem

`times_3("2")` raises a TypeError. It should give 6. The result is kept in `whole_part`.
This saves a step.

```python
times_3("2")
```

It should have been:

```python
whole_part = math.floor(float(n))
```

- Switch to a conversion.
- Fractions are rounded down.
- Added regression tests.

Root cause: nothing converts the argument.

## Fix

Convert first.

### Why not later

It is slower.

## Test plan

- [x] It was tried.

* wip

Fixes #11
<!-- CURSOR_SUMMARY -->
A bot says more.
"""


def newest(project, read):
    with open_history(project.root) as history:
        return read(Candidate(next(history.changes()), has_test_command=False))


def why_dropped(candidate):
    try:
        check_prompt(candidate.free_prompt)
    except Dropped as why:
        return f"{why.reason.text} {why.detail}"
    return None


def test_the_symptom_and_the_wish_stay_and_the_account_of_the_fix_goes(project):
    project.functions[3] = FIX
    project.test("a_string_is_read_as_a_number", "calc.times_3('2') == 6")
    project.commit(MESSAGE)
    assert newest(project, lambda candidate: candidate.prompt) == (
        "Make this change to the project:\n\n"
        "fix: accept a number in a string\n\n"
        '`times_3("2")` raises a TypeError. It should give 6.\n\n'
        '```python\ntimes_3("2")\n```\n\n'
        "- Fractions are rounded down.\n\n"
        "Cases to get right:\n\n"
        "- a string is read as a number\n"
    )


def test_a_new_function_is_stated_without_its_body(project):
    project.functions[0] = 'def halve(n: int) -> int:\n    """Rounds down."""\n    return n // 2\n'
    project.test("half", "calc.halve(5) == 2")
    project.commit("Add a way to divide by two")
    assert newest(project, why_dropped) is None
    assert newest(project, lambda candidate: candidate.prompt).endswith(
        "- `def halve(n: int) -> int`, in src/calc/__init__.py. Rounds down.\n"
    )


@pytest.mark.parametrize(("docstring", "is_dropped"), [("", True), ("'It halves.'", False)])
def test_a_private_name_is_stated_only_with_its_job(project, docstring, is_dropped):
    project.functions[0] = f"def _halve(n):\n    {docstring}\n    return n // 2\n"
    project.test("half", "calc._halve(5) == 2")
    project.commit("Add a way to divide by two")
    expected = "unfair: tests need a new private name _halve" if is_dropped else None
    assert newest(project, why_dropped) == expected


def test_a_key_that_another_file_has_is_not_stated(project):
    project.write("src/calc/other.py", "KEY = 'known-key'\n")
    project.commit("Add another module")
    project.functions[3] = "def times_3(n):\n    return {'known-key': n, 'fresh-key': n}\n"
    project.test("keys", "set(calc.times_3(1)) == {'known-key', 'fresh-key'}")
    project.commit("Have times_3 give a table")
    assert newest(project, lambda candidate: candidate.free_prompt.needs.keys) == ["fresh-key"]


def test_a_changelog_entry_for_another_change_is_left_out(project):
    project.write("CHANGELOG.md", "- Negative numbers multiply too.\n- Logos are blue.\n", "a")
    project.fix(3)
    prompt = newest(project, lambda candidate: candidate.prompt)
    assert "Negative numbers" in prompt and "Logos" not in prompt


def test_a_title_alone_cannot_ask_for_a_large_change(project):
    steps = "".join(f"    n += {step}\n" for step in range(40))
    project.functions[3] = f"def times_3(n):\n{steps}    return n\n"
    project.test("more", "calc.times_3(0)")
    project.commit("Improve the third function")
    assert "says too little" in newest(project, why_dropped)


def test_a_clear_commit_is_taken_before_a_newer_one_that_says_little(project):
    commits = []
    for n, body in ((3, MESSAGE.partition("\n")[2]), (4, "")):
        steps = "".join(f"    n *= 1 ** {n}{step}\n" for step in range(8))
        project.functions[n] = f"def times_{n}(n):\n{steps}    return n + {n}\n"
        commits.append(project.fix(n, f"Make times_{n} give the right product\n{body}"))
    [task] = project.mine("--limit", "1")["tasks"]
    assert task["commit"] == commits[0]


def test_tests_that_only_move_to_a_new_file_are_not_cases(project):
    project.test("an_old_case_holds", "calc")
    project.commit("Add a test")
    project.functions[3] = FIX
    project.test("a_string_is_read", "calc.times_3('2') == 6")
    project.git("mv", "tests/test_calc.py", "tests/test_moved.py")
    project.commit("Accept a number in a string")
    assert newest(project, lambda candidate: candidate.free_prompt.cases) == ["a string is read"]


def test_a_message_from_the_translations_is_stated(project):
    project.write("src/calc/locales/en.json", '{\n"odd": "That is no whole number"\n}\n')
    project.functions[3] = "def times_3(n):\n    return translated('odd')\n"
    project.test("odd", "calc.times_3(0.5) == 'That is no whole number'")
    project.commit("Refuse fractions")
    messages = newest(project, lambda candidate: candidate.free_prompt.needs.messages)
    assert messages == ["That is no whole number"]


def test_a_case_keeps_the_sentence_that_says_what_must_happen(project):
    project.functions[3] = FIX
    test = "def test_text():\n    '''A form gives a string. Users type it. It must be read.'''\n"
    project.write("tests/test_calc.py", f"\n\n{test}    assert calc.times_3('2') == 6\n", "a")
    project.commit("Accept a number in a string")
    cases = newest(project, lambda candidate: candidate.free_prompt.cases)
    assert cases == ["A form gives a string. It must be read."]


def test_a_result_that_the_words_leave_open_stands_under_its_case(project):
    project.functions[3] = "def times_3(n):\n    return round(n * 3, 2)\n"
    project.test("a_fraction_is_rounded", "calc.times_3(0.111) == 0.33")
    project.commit("Round long fractions")
    assert newest(project, lambda candidate: candidate.prompt).endswith(
        "- a fraction is rounded\n  ```\n  assert calc.times_3(0.111) == 0.33\n  ```\n"
    )


def test_what_follows_the_account_of_the_edit_goes_with_it(project):
    project.functions[3] = FIX
    project.test("a_string_is_read_as_a_number", "calc.times_3('2') == 6")
    project.commit(
        "Accept a number in a string\n\n"
        "A string raises a TypeError. Wrap it in a float. Floats can be floored.\n\n"
        "- __init__.py converts it\n\n"
        "The fix has two steps:\n\n- convert\n- floor\n"
    )
    body = newest(project, lambda candidate: candidate.free_prompt.body)
    assert body == "A string raises a TypeError."
