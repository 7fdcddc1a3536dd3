"""Choices and notes, from several judges and copies of a folder to the results."""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.results_text import write_unblinded
from armslength.judging.unblind import unblind_run
from armslength.report.tables.judging_tables import judging_tables
from armslength.results.judgements import Vote
from armslength.run.stored.reading import open_results
from support.studies import armslength

START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("ballots")
    (home / "tidy").mkdir()
    (home / "tidy/SKILL.md").write_text("---\nname: tidy\ndescription: Tidies.\n---\nDo.\n")
    (home / "p.txt").write_text("One\nTwo\n")
    flags = ("--skill", "tidy", "--prompts", "p.txt", "--sandbox", "bubblewrap", "-o", "study")
    armslength("compare", *flags, "--command", "cat", cwd=home)
    return home / "study"


class Run:
    def __init__(self, root):
        self.root, self.warnings, self.clock = root, [], START
        [self.own] = root.glob("results/*/blind")

    def tick(self):
        self.clock += timedelta(minutes=1)
        return self.clock

    def send(self, name, source=None):
        return shutil.copytree(source or self.own, self.root / name)

    def vote(self, folder, judge, pair, **fields):
        with JudgesFolder(folder).editing(judge) as ballot:
            vote = ballot.votes.setdefault(pair, Vote(choice=None))
            if "choice" in fields:
                vote.choice, vote.chosen_at = fields["choice"], self.tick()
            if "note" in fields:
                vote.note, vote.noted_at = fields["note"], self.tick()

    def vote_as_released(self, folder, choices, note=""):
        """Inside the folder, as "person", and with no times."""
        key = json.loads((folder / "pairs.json").read_text())["key_sha256"]
        votes = {f"00{n}": {"choice": c, "note": note} for n, c in enumerate(choices, start=1)}
        path = folder / "judgements" / JudgesFolder(self.own).ballot_path("person", False).name
        path.parent.mkdir(exist_ok=True)
        ballot = {"format": 1, "key_sha256": key, "judge": "person", "votes": votes}
        path.write_text(json.dumps(ballot))
        os.utime(path, (seconds := self.tick().timestamp(), seconds))

    def unblind(self, *returned):
        folder = unblind_run(self.root, None, returned, True, None, self.warnings.append)
        self.results = open_results([folder], self.root).results
        return [(pair.choices, pair.notes) for pair in self.results.judging.pairs.values()]


@pytest.fixture
def run(finished, tmp_path):
    return Run(shutil.copytree(finished, tmp_path / "study"))


def test_a_copy_of_the_folder_holds_no_choice_and_merges(run):
    run.vote(run.own, "person", "001", choice="A", note="private")
    sent = run.send("sent")
    assert not any(b"private" in path.read_bytes() for path in sent.rglob("*") if path.is_file())
    run.vote(sent, "bo", "001", choice="B")
    assert run.unblind(sent)[0] == ({"person": "A", "bo": "B"}, {"person": "private"})


@pytest.mark.parametrize("step", [1, -1])
def test_the_newest_of_each_choice_and_note_is_kept_in_any_order(run, step):
    first = run.send("first")
    for pair in ("001", "002"):
        run.vote(first, "bo", pair, choice="A", note="old")
    second = run.send("second", first)
    run.vote(first, "bo", "001", note="new")
    run.vote(second, "bo", "001", choice="B")
    run.vote(second, "bo", "002", choice=None, note="")
    assert run.unblind(*[first, second][::step]) == [({"bo": "B"}, {"bo": "new"}), ({}, {})]


def test_a_folder_that_is_copied_back_over_the_runs_own_is_merged(run):
    run.vote(sent := run.send("sent"), "bo", "001", choice="A")
    run.vote(run.own, "bo", "002", choice="B")
    shutil.copytree(sent, run.own, dirs_exist_ok=True)
    assert [choices for choices, _ in run.unblind()] == [{"bo": "A"}, {"bo": "B"}]


def test_a_note_with_no_choice_is_in_the_results(run):
    run.vote(run.own, "person", "001", choice="A")
    run.vote(run.own, "person", "002", note=(long := "cannot open it " * 50 + "at all"))
    run.vote(run.own, "bo", "002", note="only a note")
    assert run.unblind()[1] == ({}, {"person": long, "bo": "only a note"})
    assert [judge.name for judge in run.results.judging.judges] == ["person"]
    text = write_unblinded(run.results, run.root).read_text()
    for shown in (text, str(list(judging_tables(run.results)))):
        assert long in shown and "bo: only a note" in shown


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_an_old_copy_of_a_released_ballot_replaces_nothing(run, is_upgraded):
    run.vote_as_released(run.own, "AA", "old")
    sent = run.send("sent")
    if is_upgraded:
        run.vote(run.own, "person", "001", choice="B", note="new")
        os.utime(next(sent.glob("judgements/*.json")))  # as some ways of sending do
    else:
        run.vote_as_released(run.own, "BA", "new")
    assert run.unblind(sent)[0] == ({"person": "B"}, {"person": "new"})


@pytest.mark.parametrize("owner", ["judged before", "judged after", "upgraded"])
def test_a_second_judge_whom_the_release_also_called_person_is_kept_apart(run, owner):
    if owner == "judged before":
        run.vote_as_released(run.own, "AA")
    run.vote_as_released(sent := run.send("sent"), "BB", "a note")
    if owner == "judged after":
        run.vote_as_released(run.own, "AA")
    if owner == "upgraded":
        run.vote(run.own, "person", "001", choice="A")
    assert run.unblind(sent)[0][0] == {"person": "A", "person (sent)": "B"}
    assert "a second judge" in run.warnings[0]


@pytest.mark.parametrize("loss", ["deleted", "cut"])
def test_choices_outlast_the_files_of_their_trials(run, loss):
    run.vote(run.own, "person", "001", choice="A")
    if loss == "deleted":
        shutil.rmtree(run.own.parent / "trials")
    for archive in run.own.parent.rglob("changes.tar"):
        os.truncate(archive, 100)
    assert run.unblind()[0][0] == {"person": "A"}
    assert run.results.judging.pairs["001"].gave_away and "deleted or damaged" in run.warnings[0]
