"""Other tools' evals: they are read, and stay out of the skill's arm."""

import json

import pytest
from armslength import trees
from armslength.compare.skills.answer_keys import without_answer_keys
from armslength.compare.skills.prompt_files import find_evals, read_prompts, why_no_evals
from armslength.errors import InputError
from armslength.trees import Entry

ASK = "Draw up a rota for the five nurses on ward three."
RULE = "Nobody works two nights running."


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def read(root, files):
    [place] = find_evals(write(root, files))
    warnings = []
    return read_prompts(place, warnings.append), warnings


@pytest.mark.parametrize(
    "files",
    [
        {"evals/evals.json": [{"question": ASK, "expected_behavior": [RULE]}]},
        {"evals/evals.json": {"cases": [{"prompt": ASK, "expected_behavior": RULE}]}},
        {"evals/rota.json": {"skills": ["rota"], "query": ASK, "expected_behavior": [RULE]}},
        {"evals/evals.jsonl": json.dumps({"input": ASK, "criteria": RULE}) + "\n\n"},
        {"evals/rota.csv": f"id,Prompt,rubric\n1,{ASK},{RULE}\n"},
        {"evals/rota.csv": f"Prompt; Expected behavior\n{ASK}; {RULE}\n;\n"},
        {"eval.yaml": f"scenarios:\n- prompt: {ASK}\n  rubric:\n  - {RULE}"},
        {
            "eval.yaml": "tasks:\n- instruction: ask.md\n  graders:\n  - rubric: graders/a.md",
            "ask.md": ASK,
            "graders/a.md": RULE,
        },
        {
            "evals/eval.yaml": "tasks: [tasks/*.yaml]",
            "evals/tasks/a.yaml": f"inputs:\n  prompt: {ASK}\nrubric: {RULE}",
        },
        {"evals/a/task.md": ASK, "evals/a/criteria.json": {"checklist": [{"description": RULE}]}},
    ],
)
def test_each_layout_gives_the_prompt_and_keeps_the_rubric_from_the_agent(tmp_path, files):
    [prompt], warnings = read(tmp_path, files)
    assert (prompt.text, prompt.expectations, warnings) == (ASK, (RULE,), [])
    assert not prompt.files and prompt.should_trigger is None


def test_an_eval_that_expects_no_skill_only_asks_whether_it_fires(tmp_path):
    entries = [
        {"question": "a", "expected_skill": "rota", "ground_truth": "A rota."},
        {"question": "b", "expected_skill": None, "ground_truth": "The skill is not used."},
        {"question": "c", "should_trigger": True, "ground_truth": "A rota."},
    ]
    prompts, _ = read(tmp_path, {"evals/evals.json": entries})
    asked = [(prompt.text, prompt.should_trigger) for prompt in prompts]
    assert asked == [("a", None), ("b", False), ("c", True), ("c", None)]
    assert len({prompt.name for prompt in prompts}) == 4


def test_inputs_are_written_or_copied_and_exact_checks_are_named(tmp_path):
    files = [{"path": "a.csv", "content": "1"}, {"src": "fixtures/b.csv", "dest": "in/b.csv"}]
    entry = {"prompt": ASK, "setup": {"files": files}, "assertions": [{"type": "exit_success"}]}
    [prompt], [warning] = read(tmp_path, {"evals.json": [entry], "fixtures/b.csv": "2"})
    inputs = {path: entry.read() for path, entry in trees.files(prompt.files).items()}
    assert inputs == {"a.csv": b"1", "in/b.csv": b"2"} and "exit_success" in warning


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"ask": ASK, "answer": RULE}, "It has the keys 'ask', 'answer'"),
        ({"prompt": ASK, "files": [{"path": "../a", "content": ""}]}, "not a path inside"),
        ({"prompt": ASK, "files": [{"path": "a", "source": "../outside"}]}, "is not inside"),
        ({"prompt": ASK, "files": [{"path": "a", "source": "SKILL.md"}]}, "both arms"),
    ],
)
def test_an_eval_that_cannot_be_used_is_explained(tmp_path, entry, words):
    write(tmp_path, {"outside": "", "rota/SKILL.md": ""})
    with pytest.raises(InputError, match=words):
        read(tmp_path / "rota", {"evals.json": [entry]})


def test_a_skill_with_evals_that_are_not_read_is_never_said_to_have_none(tmp_path):
    skill = write(tmp_path / "skills/rota", {"SKILL.md": ""})
    assert "has no evals. Write" in why_no_evals(skill)
    write(tmp_path, {"evals/one/task.md": ASK})
    assert f"--prompts {tmp_path / 'evals'}" in why_no_evals(skill)
    write(skill, {"evals/run.py": "", "promptfooconfig.yaml": ""})
    assert not find_evals(skill) and "evals/run.py, promptfooconfig.yaml" in why_no_evals(skill)


def arm_of(files):
    warnings = []
    tree = trees.overlay({path: Entry.of(text.encode()) for path, text in files.items()})
    return set(trees.files(without_answer_keys(tree, [ASK], "rota", warnings.append))), warnings


def test_answer_keys_go_and_what_the_skill_works_with_stays():
    own = {
        "SKILL.md": "Score it by references/rubric.md, with ${SKILL_DIR}/scripts/score.py.",
        "references/rubric.md": "See also [more](criteria.md).",
        "references/criteria.md": "",
        "scripts/score.py": "from evaluation import weigh",
        "scripts/evaluation.py": "",
        "assets/logo.svg": "",
    }
    keys = {
        "eval.yaml": "run: python3 checks/nights.py",
        "checks/nights.py": "",
        "graders/a.py": "",
        "BENCHMARK.md": "",
        "tests/cases.yaml": "- prompt: Another\n  expected: This",
        "notes/run-1.md": ASK.replace(" the ", "\nthe "),
    }
    kept, [warning] = arm_of(own | keys)
    assert kept == own.keys() and "checks/, eval.yaml, graders/" in warning


def test_a_readme_keeps_no_key_in_and_a_cases_output_goes_with_its_input():
    own = {"SKILL.md": "See README.md.", "README.md": "rubric.md, spec/a.md", "spec/a.md": ""}
    keys = {"rubric.md": "", "spec/1.input.md": ASK, "spec/1.output.md": ""}
    assert arm_of(own | keys)[0] == own.keys()


def test_a_prompt_that_the_skill_itself_quotes_is_named():
    kept, [warning] = arm_of({"SKILL.md": "See examples.md.", "examples.md": ASK})
    assert kept == {"SKILL.md", "examples.md"} and "examples.md has one of the prompts" in warning
