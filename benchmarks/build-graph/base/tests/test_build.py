import json

import pytest
from kiln import ManifestError, Project
from kiln.__main__ import main

STEPS = {
    "book": {"action": "concat", "inputs": ["chapters/*.txt"], "outputs": ["out/book.txt"]},
    "page": {"action": "wrap", "inputs": ["out/book.txt"], "outputs": ["out/book.html"]},
    "checksum": {"action": "checksum", "inputs": ["out/book.html"], "outputs": ["out/book.sum"]},
    "terms": {"action": "json-lines", "inputs": ["terms.json"], "outputs": ["out/terms.jsonl"]},
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "chapters").mkdir()
    (tmp_path / "chapters/01.txt").write_text("one ")
    (tmp_path / "chapters/02.txt").write_text("two ")
    (tmp_path / "terms.json").write_text('["kiln"]')
    (tmp_path / "kiln.json").write_text(json.dumps(STEPS))
    return tmp_path


def test_first_build_runs_everything_and_second_nothing(root):
    assert Project(root).build().built == ["book", "page", "checksum", "terms"]
    assert (root / "out/book.html").read_text() == "<div>one two </div>"
    assert Project(root).build().built == []


def test_target_builds_only_what_it_needs(root):
    assert Project(root).build(["page"]).built == ["book", "page"]


def test_missing_output_is_made_again(root):
    Project(root).build()
    (root / "out/book.sum").unlink()
    assert Project(root).build().built == ["checksum"]


def test_cycle_is_refused(root):
    steps = {**STEPS, "book": {**STEPS["book"], "inputs": ["out/book.sum"]}}
    (root / "kiln.json").write_text(json.dumps(steps))
    with pytest.raises(ManifestError, match="cycle"):
        Project(root).build()


def test_command_line(root, capsys):
    assert main(["-C", str(root), "terms"]) == 0
    assert capsys.readouterr().out == "built terms\n"
    assert main(["-C", str(root), "--clean"]) == 0
    assert not (root / "out/terms.jsonl").exists()
    assert main(["-C", str(root), "nothing"]) == 2


def test_edit_reaches_the_checksum(root):
    Project(root).build()
    (root / "chapters/01.txt").write_text("uno ")
    assert Project(root).build().built == ["book", "page", "checksum"]


def test_deleted_chapter_leaves_the_book(root):
    Project(root).build()
    (root / "chapters/02.txt").unlink()
    Project(root).build()
    assert (root / "out/book.txt").read_text() == "one "


def test_failure_is_reported_again(root):
    (root / "terms.json").write_text("[")
    assert list(Project(root).build().failed) == ["terms"]
    assert list(Project(root).build().failed) == ["terms"]
