import json

import pytest
from kiln import Project

CHAIN = ["data", "inner", "middle", "outer"]
FIRST = "<div><div><div>1\n2\n</div></div></div>"


def step(action, inputs, *outputs):
    return {"action": action, "inputs": inputs, "outputs": list(outputs)}


class Site:
    """A chain of four steps, declared last to first, and one unrelated step."""

    def __init__(self, root):
        self.root = root
        self.actions = {}
        self.steps = {
            "outer": step("wrap", ["out/middle"], "out/outer"),
            "middle": step("wrap", ["out/inner"], "out/middle"),
            "inner": step("wrap", ["out/data"], "out/inner"),
            "data": step("json-lines", ["src/*.json"], "out/data"),
            "notes": step("concat", ["notes.txt"], "out/notes"),
        }
        (root / "src").mkdir()
        self.write("src/a.json", "1")
        self.write("src/b.json", "2")
        self.write("notes.txt", "n")
        self.define()

    def define(self, **steps):
        self.steps.update(steps)
        self.write("kiln.json", json.dumps(self.steps))

    def write(self, path, text):
        (self.root / path).write_text(text, encoding="utf-8")

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def remove(self, path):
        (self.root / path).unlink()

    def plan(self, targets=None):
        return Project(self.root, actions=self.actions).plan(targets)

    def build(self, targets=None):
        return Project(self.root, actions=self.actions).build(targets)

    def assert_settled(self):
        assert self.plan() == []
        report = self.build()
        assert report.ok and not report.built and not report.skipped


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    assert site.build().ok
    return site


def test_edit_reaches_the_end_of_the_chain(site):
    site.write("src/a.json", "7")
    assert site.build().built == CHAIN
    assert site.read("out/outer") == FIRST.replace("1", "7")
    site.assert_settled()


def test_dry_run_announces_the_whole_chain_and_changes_nothing(site):
    site.write("src/c.json", "3")
    assert site.plan() == CHAIN
    assert site.read("out/data") == "1\n2\n"
    assert site.build().built == CHAIN


def test_changed_options_affect_only_what_is_downstream(site):
    site.define(inner={**site.steps["inner"], "options": {"tag": "p"}})
    assert site.build().built == CHAIN[1:]
    site.assert_settled()


def test_diamond_runs_each_step_once(site):
    site.define(join=step("concat", ["out/data", "out/outer", "out/notes"], "final"))
    site.build()
    site.write("src/a.json", "7")
    assert site.build().built == [*CHAIN, "join"]
    assert site.read("final") == "7\n2\n" + FIRST.replace("1", "7") + "n"


def test_rest_of_the_chain_follows_a_partial_build(site):
    site.write("src/a.json", "7")
    assert site.build(["data"]).built == ["data"]
    assert site.build().built == CHAIN[1:]
    site.assert_settled()


def test_rewriting_the_same_content_runs_nothing(site):
    site.write("src/a.json", "1")
    site.assert_settled()


def test_removed_input_is_rebuilt_once(site):
    site.remove("src/b.json")
    assert site.plan() == CHAIN
    assert site.build().built == CHAIN
    assert site.read("out/data") == "1\n"
    site.assert_settled()


def test_removed_input_is_put_back(site):
    site.remove("src/b.json")
    site.build()
    site.write("src/b.json", "2")
    assert site.build().built == CHAIN
    assert site.read("out/outer") == FIRST


def test_pattern_that_no_longer_matches_anything(site):
    site.remove("src/a.json")
    site.remove("src/b.json")
    assert site.build().ok
    assert site.read("out/outer") == "<div><div><div></div></div></div>"
    site.assert_settled()


def test_renamed_input_changes_the_order(site):
    site.remove("src/a.json")
    site.write("src/z.json", "1")
    site.build()
    assert site.read("out/data") == "2\n1\n"
    site.assert_settled()


def test_input_dropped_from_the_definition(site):
    site.define(data=step("json-lines", ["src/a.json"], "out/data"))
    assert site.build().built == CHAIN
    site.assert_settled()


def test_removed_plain_input_fails_every_time(site):
    site.remove("notes.txt")
    for _ in range(2):
        report = site.build()
        assert (list(report.failed), report.built) == (["notes"], [])


def test_everything_downstream_of_a_failure_is_skipped(site):
    site.write("src/b.json", "{")
    site.write("notes.txt", "m")
    report = site.build()
    assert (list(report.failed), report.skipped, report.built) == (["data"], CHAIN[1:], ["notes"])
    report = site.build()
    assert (list(report.failed), report.skipped, report.built) == (["data"], CHAIN[1:], [])
    assert site.read("out/outer") == FIRST


def test_skipped_step_keeps_its_own_pending_change(site):
    site.write("src/b.json", "{")
    site.define(outer={**site.steps["outer"], "options": {"tag": "p"}})
    assert site.build().skipped == CHAIN[1:]
    site.write("src/b.json", "2")
    assert site.build(["middle"]).ok
    assert site.build().ok
    assert site.read("out/outer") == "<p><div><div>1\n2\n</div></div></p>"
    site.assert_settled()


def test_reverting_a_bad_edit_repairs_the_half_written_output(site):
    site.write("src/b.json", "{")
    assert not site.build().ok
    site.write("src/b.json", "2")
    assert "data" in site.plan()
    assert "data" in site.build().built
    assert (site.read("out/data"), site.read("out/outer")) == ("1\n2\n", FIRST)
    site.assert_settled()


def test_failure_is_remembered_across_a_build_of_other_targets(site):
    site.write("src/b.json", "{")
    site.build()
    assert site.build(["notes"]).ok
    assert list(site.build().failed) == ["data"]


def test_passing_failure_with_unchanged_inputs(site):
    broken = []

    def copy(job):
        job.write("out/copy", "half")
        if broken:
            raise OSError("disk full")
        job.write("out/copy", job.read("notes.txt"))

    site.actions["copy"] = copy
    site.define(copy=step("copy", ["notes.txt"], "out/copy"))
    assert site.build().built == ["copy"]
    site.remove("out/copy")
    broken.append(True)
    assert list(site.build().failed) == ["copy"]
    broken.clear()
    assert site.build().built == ["copy"]
    assert site.read("out/copy") == "n"
    site.assert_settled()


def test_one_project_object_across_builds(site):
    project = Project(site.root)
    site.remove("src/b.json")
    assert project.build().built == CHAIN
    site.write("src/a.json", "7")
    assert project.build().built == CHAIN
    assert project.build().built == []
