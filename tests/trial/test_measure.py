"""A trial's rules, measured on what a real run stored."""

RULES = """
[[rule]]
name = "documents"
when_changed = "api.md"
added = "triple"
in_files = "api.md"

[[rule]]
name = "notes"
never_added = "noted"
"""


def test_a_file_that_a_layer_shares_with_the_project_is_the_projects(study):
    study.add_quick_task("quick")
    for folder in ("benchmarks/quick/base", "arms/native/files"):
        study.write(f"{folder}/api.md", "double\n")
    study.write("arms/native/files/notes.txt", "")
    study.write("rules.toml", RULES)
    study.agent("echo triple >> api.md; echo noted >> notes.txt")
    trial = study.trial("--task", "quick")
    assert trial["rules"] == {"documents": True, "notes": True}
    assert trial["metrics"]["lines_changed"] == 1
