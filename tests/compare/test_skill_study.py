"""A skill against no skill, from one command to the unblinded verdict."""

import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path
from textwrap import dedent

import pytest
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.pairing import Blinding
from armslength.results.judgements import Vote
from armslength.run.stored.store import RunStore
from support.studies import FIX, ROOT, armslength

pytestmark = pytest.mark.long

SKILL = """\
---
name: tidy-notes
description: Write tidy notes, when the user asks for notes of any kind.
---
Start each note with the word GOOD, and keep it under ten lines in all.
"""
HAS_SKILL = "[ -e .claude/skills/tidy-notes/SKILL.md ]"
BETTER = f"if {HAS_SKILL}; then echo GOOD; else echo plain; fi >note.md"
COUNTS = """\
import json, pathlib, sys
notes = list(pathlib.Path(sys.argv[1]).glob("*.md"))
print(json.dumps({{"assets": len(notes), "problems": ["bad" for n in notes if {}]}}))
"""


class Author:
    def __init__(self, home):
        self.home, self.env = home, {"ARMSLENGTH_STUDIES": str(home / "studies")}
        self.write("tidy-notes/SKILL.md", SKILL)
        self.write("tidy-notes/evals/answers.txt", "never for the agent")

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(dedent(text))

    def command(self, *arguments, **options):
        return armslength(*arguments, cwd=self.home, env=self.env, **options)

    def compare(self, *flags, prompts=1, script=None, status=0):
        if prompts:
            self.write("prompts.txt", "".join(f"Note down fact {n}.\n" for n in range(prompts)))
            flags += ("--prompts", "prompts.txt")
        if script is not None:
            self.write("agent.sh", script)
            flags += ("--command", "bash agent.sh")
        start = ("compare", "--skill", "tidy-notes", "--sandbox", "bubblewrap", "--json")
        done = self.command(*start, *flags, status=status)
        self.stderr = " ".join(done.stderr.split())
        if status != 2:
            results = json.loads(done.stdout)
            self.run = results["run"]
            [self.folder] = self.home.glob(f"*/**/results/{self.run}")
            return results

    def vote(self, prefers="GOOD", judge="person", folder=None, most=None):
        folder = JudgesFolder(folder or self.folder / "blind")
        with folder.editing(judge) as ballot:
            for pair in folder.index.pairs[:most]:
                texts = {s: folder.read(pair.id, s, o.files[0]) for s, o in pair.sides.items()}
                liked = [side for side, text in texts.items() if prefers.encode() in text]
                ballot.votes[pair.id] = Vote(choice=liked[0] if len(liked) == 1 else "tie")

    def unblind(self, *flags):
        return json.loads(self.command("unblind", self.run, "--json", *flags).stdout)

    def count(self, problem, status):
        self.write("check.py", COUNTS.format(problem))
        done = self.command("count", self.run, "--validator", "python3 check.py", status=status)
        return done.stdout.splitlines()


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path)


def test_from_a_skill_to_a_verdict(author):
    results = author.compare(prompts=8, script=f"{BETTER}; find -L . -name 'answers*' >&2")
    assert {(t["status"], t["oracle_pass"], t["public_pass"]) for t in results["trials"]} == {
        ("graded", None, None)
    }
    assert results["comparisons"] == [] and f"armslength judge {author.run}" in author.stderr
    assert not any(path.read_text() for path in author.folder.rglob("agent-stderr.txt"))
    author.vote(most=7)
    assert "1 of 8 pairs are not judged" in author.command("unblind", author.run, status=2).stderr
    author.vote()
    lines = author.count("False", status=0)
    assert len(lines) == 17 and lines[-1] == "0 problems across 16 assets on 16 kits"

    # Nothing shows a side yet.
    page = Path(author.command("report", author.run).stdout.strip()).read_text()
    assert "<template" not in page and "once the run is unblinded" in page
    assert "still blind" in author.command("paper", author.run, status=2).stderr
    assert not any(arm in "".join(lines) for arm in ("native", "skill"))

    results = author.unblind()
    [found], [tally] = results["comparisons"], results["preferences"]
    assert (found["outcome"], found["delta"], found["p"]) == ("preference", 100, 2 / 256)
    assert (found["verdict"], tally["wins"], tally["ties"], tally["losses"]) == ("helps", 8, 0, 0)
    assert (author.folder / "results.txt").read_text().endswith(f"\n{lines[-1]}\n")
    assert "locked" in author.command("judge", author.run, status=2).stderr
    assert author.unblind() == results
    assert "<template" in Path(author.command("report", author.run).stdout.strip()).read_text()
    author.command("paper", author.run)
    again = json.loads(author.command("run", "--resume", author.run, "--json").stdout)
    assert again["comparisons"] == results["comparisons"]


def test_a_command_cannot_carry_the_skill_into_the_control(author):
    author.write("prompts.txt", "Write a note.")
    flags = ("--skill", "tidy-notes", "--prompts", "prompts.txt")
    done = author.command("compare", *flags, "--command", "cat tidy-notes/SKILL.md", status=2)
    assert "--command names SKILL.md" in done.stderr


def test_a_side_with_a_problem_fails_whatever_the_judge_preferred(author):
    author.compare(prompts=2, script=BETTER)
    author.vote()
    assert author.count("'GOOD' in n.read_text()", 1)[-1] == "2 problems across 4 assets on 4 kits"
    [tally] = author.unblind()["preferences"]
    assert (tally["wins"], tally["losses"], tally["overruled"]) == (0, 2, 2)


def test_a_crash_is_a_problem_and_nothing_to_check_is_an_error(author):
    author.compare(script=BETTER)
    lines = author.count("1 / 0", status=1)
    assert "ZeroDivisionError" in lines[0] and lines[-1] == "2 problems across 0 assets on 2 kits"
    for validator, status, words in [
        ("""echo '{"assets": 0, "problems": []}'""", 2, "found nothing to check"),
        ("""echo '{"assets": 1, "problems": 0}'; exit 3""", 1, "exit status 3"),
        ("""echo '{"assets": true, "problems": 0}'""", 1, "printed no JSON object"),
    ]:
        done = author.command("count", author.run, "--validator", validator, status=status)
        assert words in done.stdout + done.stderr


def test_with_equal_outputs_nothing_in_the_folder_depends_on_the_sides(author):
    slow_and_loud = f"{HAS_SKILL} && sleep 1 && cat .claude/skills/*/SKILL.md | tee copy.txt"
    author.compare("--forced", prompts=2, script=f"{slow_and_loud}; echo same >note.md")

    def seen():
        key = hashlib.sha256((author.folder / "key.json").read_bytes()).hexdigest().encode()
        blind = author.folder / "blind"
        times = {path.stat().st_mtime for path in (blind / "pairs").rglob("*")}
        files = {p.relative_to(blind): p.read_bytes() for p in blind.rglob("*") if p.is_file()}
        assert len(times) == 1 and key in files[Path("pairs.json")]
        return {path: content.replace(key, b"") for path, content in files.items()}

    first, key = seen(), json.loads((author.folder / "key.json").read_text())
    assert Counter(arm for pair in key["pairs"].values() for arm in pair["arms"]) == {
        "native": 4,
        "skill": 4,
        "forced": 4,
    }
    assert not any(
        word in text for text in first.values() for word in (b"tidy", b"native", b"GOOD")
    )
    for pair in key["pairs"].values():
        pair["arms"].reverse()
    (author.folder / "key.json").write_text(json.dumps(key))
    assert "does not have the hash" in author.command("unblind", author.run, status=2).stderr
    shutil.rmtree(author.folder / "blind")
    with RunStore.open(author.folder.parents[1], None) as store:
        (blinding := Blinding(store)).folder()
        assert seen() == first
        keys = [blinding._new_key() for _ in range(300)]
    on_a = Counter(pair.arms[0] for each in keys for pair in each.pairs.values())
    assert all(500 < count < 700 for count in on_a.values())  # 600 each, with an SD of 17
    assert len({frozenset(each.pairs["001"].arms) for each in keys}) == 3


def test_outputs_that_name_the_skill_are_masked_and_counted(author):
    author.compare(script=f"{HAS_SKILL} && n=tidy-notes; echo Made by $n. >by-$n.md")
    blind = author.folder / "blind"
    assert not any(b"tidy" in p.read_bytes() or "tidy" in p.name for p in blind.rglob("*.*"))
    author.vote()
    assert (
        "In 1 of 1 pair, an output named the skill" in author.command("unblind", author.run).stdout
    )


def test_the_folder_can_go_to_someone_else_and_come_back(author):
    author.compare(prompts=3, script=BETTER)
    sent = shutil.copytree(author.folder / "blind", author.home / "sent")
    author.vote(judge="Ada", folder=sent)
    author.vote("plain", most=1)
    results = author.unblind("--from", "sent")
    assert [(each["judge"], each["wins"]) for each in results["preferences"]] == [
        ("Ada", 3),
        ("person", 0),
    ]
    assert results["agreements"] == [
        {"judges": ["Ada", "person"], "pairs": 1, "agreed": 0, "opposed": 1}
    ]


@pytest.mark.slow
def test_both_real_agents_open_the_skill_and_are_set_side_by_side(author):
    queries = [("Jot this down", True), ("Add 2 and 2", False)]
    author.write("set.json", json.dumps([{"query": q, "should_trigger": s} for q, s in queries]))
    for agent in ("claude", "codex"):
        results = author.compare("--agent", agent, "--forced", "--prompts", "set.json")
        firing = {each["arm"]: each for each in results["firing"]}
        assert results["rehearsal"] and len(results["trials"]) == 5
        assert [(each["listed"], each["opened"]) for each in firing.values()] == [(1, 1)] * 2
        assert (firing["skill"]["hits"]["rate"], firing["skill"]["false_alarms"]["rate"]) == (
            100,
            0,
        )
        assert {trial["delivery"] for trial in results["trials"]} == {"delivered"}
        assert JudgesFolder(author.folder / "blind").index.pairs[0].sides["A"].answer
    tiers = json.loads(author.command("summarize", author.run, "--json").stdout)["tiers"]
    assert [tier["agent"] for tier in tiers] == ["claude", "codex"]
    page = Path(author.command("report", author.run).stdout.strip()).read_text()
    assert "Agents and models" in page


def test_a_skill_that_is_listed_and_not_opened_still_counts(author, upstream):
    author.env |= upstream.env
    results = author.compare("--model", "claude-sonnet-5-6", "--yes")
    assert [trial["skill"] for trial in results["trials"]] == [None, "listed"]
    assert "offered the skill in 1, and opened it in 0" in author.stderr
    assert len(JudgesFolder(author.folder / "blind").index.pairs) == 1


def test_two_versions_and_an_edited_study(author):
    author.write("old/SKILL.md", SKILL.replace("GOOD", "FAIR"))
    script = "grep -oh 'GOOD\\|FAIR' .claude/skills/*/SKILL.md >note.md"
    assert author.compare("--against", "old", script=script)["control"] == "previous"
    author.vote()
    assert author.unblind()["preferences"][0]["wins"] == 1
    (settings := author.folder.parents[1] / "study.toml").write_text("repeats = 2")
    author.compare(script=script, status=2)
    assert "edited by hand" in author.stderr and settings.read_text() == "repeats = 2"


def test_the_tasks_of_a_study_keep_their_oracles(author, study):
    study.agent(f"{HAS_SKILL} && {FIX}")
    results = author.compare("--study", study.root, prompts=0)
    assert [trial["oracle_pass"] for trial in results["trials"]] == [False, True]
    assert results["comparisons"][0]["outcome"] == "oracle"
    assert not (study.root / "results").exists()
    assert author.command("count", author.run, "--validator", "false", status=1).stdout


def test_the_example_skill_is_rehearsed_and_counted(author):
    example = ROOT / "examples/release-notes"
    flags = ("--sandbox", "bubblewrap", "--command", "cat", "--json")
    run = json.loads(author.command("compare", "--skill", example, *flags).stdout)["run"]
    done = author.command("count", run, "--validator", f"python3 {example}/evals/check.py")
    assert done.stdout.endswith("\n0 problems across 16 assets on 16 kits\n")


@pytest.mark.slow
def test_a_broken_validator_or_an_empty_side_decides_nothing(author):
    author.compare(prompts=2, script=f"{HAS_SKILL} || echo plain >note.md")
    assert "2 of 4 outputs are empty" in author.stderr
    author.write("check.py", "import absent")
    author.command("count", author.run, "--validator", "python3 check.py", status=1)
    assert "crashed on every kit" in author.command("unblind", author.run, status=2).stderr
    author.count("True", status=1)
    [tally] = author.unblind()["preferences"]
    assert (tally["wins"], tally["ties"]) == (0, 2)


def test_the_deciding_judge_can_be_named_and_a_split_is_shown(author):
    author.compare(prompts=6, script=f"{BETTER}; mkdir -p .claude/commands; : >.claude/commands/z")
    assert ".claude/commands/z" in (author.folder / "blind/pairs.json").read_text()
    author.vote("GOOD", judge="second")
    author.vote("plain", judge="first")
    assert author.unblind("--judge", "second")["comparisons"][0]["verdict"] == "helps"
    assert "verdicts differ" in author.command("summarize", author.run).stdout
