"""Reading a skill's folder, and prompts in each format."""

import json
import re

import pytest
from armslength import trees
from armslength.compare.skills import skill_folder
from armslength.compare.skills.prompt_files import find_evals, read_prompts
from armslength.compare.skills.skill_folder import read_skill
from armslength.errors import InputError

SKILL = "---\nname: notes\ndescription: Writes notes.\n---\nBe brief.\n"


class Folder:
    def __init__(self, root):
        self.root, self.warnings = root, []

    def write(self, files):
        for name, content in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return self.root / next(iter(files))

    def prompts(self, files):
        return read_prompts(self.write(files), self.warnings.append)

    def evals(self, files):
        self.write(files)
        return [
            p for path in find_evals(self.root) for p in read_prompts(path, self.warnings.append)
        ]

    def skill(self, files, prompts=()):
        self.write(files)
        return read_skill(self.root, [self.root / name for name in prompts], self.warnings.append)

    def warned(self, words):
        return any(words in warning for warning in self.warnings)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "notes-v2")


def texts(prompts):
    return [prompt.text for prompt in prompts]


def test_a_skill_has_its_own_name_and_no_evals_prompts_or_secrets(folder):
    hidden = {"evals/evals.json": "[]", "try.txt": "Hi", "lib/.env": "KEY=1", ".env.local": "K=1"}
    files = {"SKILL.md": SKILL, "lib/evals/a.py": "", ".env.example": "", **hidden}
    skill = folder.skill(files, ["try.txt"])
    assert skill.name == "notes"
    assert set(trees.files(skill.files)) == {"SKILL.md", "lib/evals/a.py", ".env.example"}
    assert len(folder.warnings) == 2 and folder.warned("secrets")
    copy = folder.write({"../try.txt": "Hi"})
    assert read_skill(folder.root / "SKILL.md", [copy], print) == skill


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (SKILL.replace("\n", "\r\n"), None),
        (SKILL.replace("notes.", "notes. Use when: asked"), None),
        ("\ufeff" + SKILL, "byte order mark"),
        (SKILL.replace("Writes notes.", "x" * 1025), "1,025 characters"),
        (SKILL.replace("notes.", "notes for #general"), "comment"),
        (SKILL.replace("name: notes", "disable-model-invocation: true"), "--forced"),
    ],
)
def test_what_agents_load_is_accepted(folder, text, warning):
    assert folder.skill({"SKILL.md": text}).files["SKILL.md"].read().startswith(b"---\n")
    assert folder.warned(warning) if warning else not folder.warnings


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README.md": ""}, "has no SKILL.md"),
        ({"skill.md": SKILL}, "Rename it to SKILL.md"),
        ({"skills/a/SKILL.md": SKILL, "skills/b/SKILL.md": SKILL}, "holds 2"),
        ({"SKILL.md": "\n" + SKILL}, "front matter is not on line 1"),
        ({"SKILL.md": "---\ndescription: Writes.\n"}, "never closed"),
        ({"SKILL.md": '---\nname: notes\nsee: "this" "\n---\n'}, "line 3: not valid YAML"),
        ({"SKILL.md": SKILL.encode("utf-16")}, "UTF-8"),
    ],
)
def test_an_invalid_skill_is_explained(folder, files, message):
    with pytest.raises(InputError, match=re.escape(message)):
        folder.skill(files)


def test_a_skill_that_only_some_agents_can_read_is_kept_with_a_warning(folder):
    folder.skill({"SKILL.md": SKILL.replace("Writes", '"Writes" "')})
    assert folder.warned("codex will drop this skill: line 3: not valid YAML")
    assert not folder.warned("gemini will")


def test_links_stay_in_the_skill_and_its_size_is_limited(folder, monkeypatch):
    folder.write({"SKILL.md": SKILL, "../outside": "", "evals/answers": ""})
    (link := folder.root / "link").symlink_to(folder.root / "SKILL.md")
    assert read_skill(folder.root, (), print).files["link"].read() == b"SKILL.md"
    for target in ("../outside", "evals/answers", "link"):
        link.unlink()
        link.symlink_to(target)
        with pytest.raises(InputError, match="not among the skill's files"):
            read_skill(folder.root, (), print)
    monkeypatch.setattr(skill_folder, "MAX_FILES", 1)
    with pytest.raises(InputError, match="the limit is 100 MB"):
        read_skill(folder.root, (), print)


def test_names_are_safe_and_outlast_additions_and_reordering(folder):
    before = folder.prompts({"p.txt": "1. Write ../the notes\n2. 你好\n"})
    after = folder.prompts({"p.txt": "\ufeff再见\r\n你好 \r\nWrite ../the notes\r\n你好\r\n\r\n"})
    assert after[:0:-1] == before
    assert re.fullmatch(r"write-the-notes-\w{6}", before[0].name)
    assert len({prompt.name for prompt in after}) == 3
    assert len(folder.warnings) == 1 and folder.warned("line 4 repeats")


def test_a_prompt_is_the_same_however_its_accents_and_spaces_are_saved(folder):
    [prompt] = folder.prompts({"p.txt": "Caf\xe9 menu\nCafe\u0301\xa0menu"})
    assert prompt.name.startswith("cafe-menu-")


def test_markdown_has_a_prompt_under_each_heading(folder):
    first = "Fix it:\n\n```sh\n# no heading [a](b.txt)\n```\n\n### Details\nSoon."
    second = "Chart [it](data/q1%20sales.csv) like ![this](./a b.png), see [x](https://a.example)."
    text = f"# Mine\n\n## 1. Fix\n{first}\n---\n<!--\n## Old\nNo.\n-->\n## 2. Chart\n{second}\n"
    fix, chart = folder.prompts({"p.md": text, "data/q1 sales.csv": "1", "a b.png": "", "c": ""})
    assert (fix.text, fix.files, fix.name[:4]) == (first, {}, "fix-")
    assert chart.text == f"{second}\n\nInput files: data/q1 sales.csv"
    assert set(trees.files(chart.files)) == {"data/q1 sales.csv", "a b.png"}
    assert not folder.warnings


@pytest.mark.parametrize(
    "text",
    [
        "# A\nOne\n# B\nTwo",
        "#\xa0A\nOne\n#\xa0B\nTwo",
        "# Title\n# A\nOne\n# B\nTwo",
        "---\ntitle: T\n---\nA\n---\nOne\n\nB\n---\nTwo",
        "# Title\n\n- One\n- Two\n",
        "1. One\n2. Two\n",
    ],
)
def test_markdown_as_people_write_it(folder, text):
    assert texts(folder.prompts({"p.md": text})) == ["One", "Two"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", " \n", "has no prompt"),
        ("p.csv", "id,prompt", ".txt, .md or .json"),
        ("p.md", "One\nTwo", "no prompts under headings"),
        ("p.md", "## A\nOne\n## B\n", "line 3: the heading has no prompt"),
        ("p.md", "## Easy\n### A\nOne\n## Hard\n### B\nTwo", "line 1: the heading has no prompt"),
        ("p.md", "# A\n[a](../secret)", "is not inside"),
        ("p.md", "# A\n[a](link)", "is not inside"),
        ("p.md", "# A\n[a](gone.csv)", "gone.csv is not in"),
        ("p.md", "# A\n[a](SKILL.md)", "both arms"),
        ("e.json", '[\n{"prompt": "a"} {}]', "line 2: not JSON"),
        ("e.json", ["a\0"], "NUL"),
        ("e.json", ["a\ud800"], "entry 1: 'prompt'"),
        ("e.json", {"tests": []}, "no list of evals"),
        ("e.json", [{"prompt": "a"}, {"promt": "b"}], "entry 2: 'prompt'"),
        ("e.json", [{"prompt": "a", "files": ["../secret"]}], "is not inside"),
        ("e.json", [{"query": "a", "should_trigger": t} for t in (True, False)], "Keep one"),
        ("case.yaml", "name: a", "'prompt'"),
        ("case.yaml", "context: [a]", "'key: value'"),
    ],
)
def test_prompts_that_cannot_work_are_refused(folder, name, content, message):
    folder.write({"SKILL.md": SKILL, "../secret": ""})
    (folder.root / "link").symlink_to("../secret")
    with pytest.raises(InputError, match=re.escape(message)):
        folder.prompts({name: content})


def test_a_skills_evals_and_its_trigger_set(folder):
    assert find_evals(folder.write({"SKILL.md": SKILL})) == []
    evals = [
        {"id": 1, "prompt": "Sum", "files": ["evals/files/a.csv"], "expectations": ["Is 3"]},
        {"id": 2, "prompt": "Sum evals/files/a.csv", "files": ["evals\\files\\a.csv"]},
        {"prompt": "Sum", "expected_output": "0", "assertions": [{"text": "Is 0"}], "setup": "x"},
    ]
    triggers = [{"query": "Sum", "should_trigger": False}]
    files = {"evals/evals.json": {"evals": evals}, "evals/t.json": triggers, "evals/x.json": {}}
    short, whole, bare, trigger = folder.evals({**files, "evals/files/a.csv": "1,2"})
    assert (short.text, short.expectations) == ("Sum\n\nInput files: a.csv", ("Is 3",))
    assert short.files["a.csv"].read() == whole.files["evals/files/a.csv"].read() == b"1,2"
    assert (bare.expected, bare.expectations, bare.should_trigger) == ("0", ("Is 0",), None)
    assert trigger.should_trigger is False and trigger.name != bare.name
    assert len(folder.warnings) == 1 and folder.warned("not read: setup")


def test_a_plugins_eval_cases_are_read_as_prompts(folder):
    one, two = folder.evals(
        {
            "evals/a/prompt.md": "---\nmax_turns: 3\n---\n# Do\nOne\n",
            "evals/a/case.yaml": "expected_outcome: Good\ncontext:\n  add_dirs: [data]",
            "evals/a/data/prompt.md": "An input",
            "evals/a/graders/1.md": "---\ntype: llm\nfocus: {source: file, path: o.md}\n---\nShort",
            "evals/a/graders/fired.md": "---\ntype: tool_used\ntool: Skill\n---\n",
            "evals/a/graders/steps.md": "---\ntype: llm\nfocus: trace\n---\nIt ran tests",
            "evals/g/b/case.yaml": "execution: {prompt: Two}\ncontext: {scaffold_script: s.sh}\n"
            "graders: [{type: file_exists, path: '*.gif'}]",
            "evals/c/case.yaml": "execution: {prompt: Go on}\ncontext: {history_file: h.jsonl}",
        }
    )
    assert (one.text, one.expected) == ("# Do\nOne\n\nInput files: data", "Good")
    assert set(trees.files(one.files)) == {"data/prompt.md"}
    assert one.expectations == ("Of the file o.md: Short",)
    assert (two.text, two.expectations) == ("Two", ("A file matches *.gif.",))
    assert all(map(folder.warned, ("fired, steps", "without its scaffold_script", "history_file")))
    assert read_prompts(folder.root / "evals/a/prompt.md", print) == [one]
