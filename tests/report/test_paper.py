import csv
import hashlib
import io
import json
import zipfile
from html.parser import HTMLParser

import pytest
import typer
from armslength.analysis.claims import scoring_metric
from armslength.cli.paper_command import paper
from armslength.errors import InputError
from armslength.report.markup import csv_text, escaped, markdown_table, one_line
from armslength.report.paper.build import build_paper
from armslength.report.paper.checklist import checklist
from armslength.report.paper.data import reading
from armslength.report.paper.paper_folder import write_paper
from armslength.report.paper.readiness import readiness
from armslength.report.paper.redaction import publishable
from armslength.report.paper.sensitivity import overturned_by, sensitivity
from armslength.report.tabular import Table
from armslength.run.stored.reading import open_results
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.results import SETUP, answer, grid, simulated, store, trial
from support.studies import FIX, ROOT, armslength
from support.summaries import caveats, findings

KEY = "sk-ant-api03-" + "x7Kq" * 8
WINS = grid(native="0" * 12, layer="1" * 12)
EDITED = {"run": "earlier", "started": "2026-01-01T00:00:00Z", "tasks": 12, "edited": ["layer"]}


def planned(trials, run="r", started="2026-02-02T00:00:00Z", frozen=True, **fields):
    """The fields of a run that kept to its preregistration."""
    arms, tasks = ({t[key]: "a" * 64 for t in trials} for key in ("arm", "task"))
    shared = {"hashes": {"arms": arms, "tasks": tasks}, "analysis": fields.pop("analysis", {})}
    shared |= {"control": trials[0]["arm"], "repeats": max(t["repeat"] for t in trials)}
    plan = {**shared, "registered": "2026-02-01T00:00:00Z", "weights": {}}
    entry = {"run": run, "started": started, "frozen": frozen}
    return {**shared, "run": run, "preregistration": plan, "runs": [entry], **fields}


def registered(trials=WINS, **fields):
    return answer(trials, **planned(trials, **fields))


def first_with(trials=WINS, **fields):
    return [trials[0] | fields, *trials[1:]]


class Page(HTMLParser):
    def __init__(self, files):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(files["paper.html"].decode())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def rows(files, name):
    return list(csv.DictReader(io.StringIO(files[f"data/{name}.csv"].decode())))


def packet(files):
    with zipfile.ZipFile(io.BytesIO(files["reviewer-packet.zip"])) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def four_arms():
    trials = simulated(30, 2, native=0, routing=0, protocol=0.4, noise=-0.4)
    trials[0] = trial("task-000", "native", None, reason="the provider said QUOTED")
    trials[1] |= {"flags": ["tamper"], "findings": ["tamper: QUOTED was edited"]}
    results = registered(trials, analysis={"claim": ["native", "routing"]})
    return results, build_paper(results)[0]


def test_the_paper_has_every_finding_and_caveat(four_arms):
    results, files = four_arms
    text, statements = Page(files).text, list(findings(results))
    assert [row["Statement"] for row in rows(files, "claims")] == statements
    assert "'protocol' raises the pass rate" in statements[1]
    for line in (*statements, *caveats(results)):
        assert line.strip() in text
    assert "DRAFT" not in text and "self-reported" in text
    assert files["paper.pdf"].startswith(b"%PDF")
    assert {"charts/effects.svg", "charts/cost.svg"} <= files.keys()
    assert all(json.loads(files[name])["format"] == 1 for name in files if name.endswith(".json"))


def test_the_tables_agree_with_the_trials(four_arms):
    files = four_arms[1]
    passes = {}
    for row in rows(files, "trials"):
        if row["status"] == "graded":
            by_task = passes.setdefault(row["arm"], {})
            by_task.setdefault(row["task"], []).append(row["oracle_pass"] == "true")
    means = {arm: sum(sum(p) / len(p) for p in its.values()) / 30 for arm, its in passes.items()}
    raw = [row for row in rows(files, "comparisons") if row["outcome"] == "oracle"]
    assert {row["arm"]: float(row["delta"]) for row in raw} == pytest.approx(
        {arm: 100 * (means[arm] - means["native"]) for arm in ("routing", "protocol", "noise")}
    )


def test_a_reviewer_gets_the_same_figures_from_the_packet(four_arms, tmp_path):
    results, files = four_arms
    zipfile.ZipFile(io.BytesIO(files["reviewer-packet.zip"])).extractall(tmp_path)
    assert not any(b"QUOTED" in content for content in packet(files).values())
    for line in (tmp_path / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        assert hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() == digest
    paper([tmp_path / "data/results.json"], output=tmp_path / "again")
    assert contents(tmp_path / "again/data") == contents(tmp_path / "data")
    figures = {"comparisons", "other_comparisons", "claim", "arms"}
    bare = json.loads((tmp_path / "data/results.json").read_text())
    (tmp_path / "bare.json").write_text(
        json.dumps(bare | {name: [] for name in figures - {"arms"}})
    )
    again = json.loads(armslength("summarize", "bare.json", "--json", cwd=tmp_path).stdout)
    assert {name: again[name] for name in figures} == results.model_dump(
        mode="json", include=figures
    )


def test_a_paper_is_rebuilt_from_its_own_data_byte_for_byte(four_arms, tmp_path):
    write_paper(tmp_path, four_arms[1])
    before = contents(tmp_path)
    paper([tmp_path / "data/results.json"], output=tmp_path)
    assert contents(tmp_path) == before


def test_an_evidence_score_never_helps(four_arms):
    [default] = [test for test in four_arms[0].claim if test.measure == "default"]
    assert default.pairs[0].verdict == "helps"
    assert reading(default.pairs[0], scoring_metric("default")) == "higher on evidence"
    assert "| robustness |" in (text := four_arms[1]["paper.md"].decode())
    assert not [line for line in text.splitlines() if "robustness |" in line and "helps" in line]


def test_a_sound_run_opens_only_the_local_gate():
    gates = readiness(registered()).gates
    assert gates["local"].ready and not gates["public"].ready
    blocked = [name for name, why in gates["public"].blockers.items() if why]
    assert blocked == ["task count", "official judging"]
    hosts = readiness(registered(allowed_hosts={"task-000": ["example.org"]})).gates
    assert hosts["local"].ready and hosts["public"].blockers["isolation"]


def test_an_inconclusive_answer_can_be_published():
    results = registered(grid(native="01" * 6, layer="10" * 6))
    assert results.primary[0].verdict == "inconclusive"
    assert readiness(results).gates["local"].ready


@pytest.mark.parametrize(
    ("condition", "why", "fields"),
    [
        ("evidence", "rehearsal", {"rehearsal": True}),
        ("evidence", "left out", {"setup": None}),
        ("evidence", "unfinished", {"pending": [("task-000", "layer", 2)]}),
        ("evidence", "a look", {"looks": {"tasks": [12, 24]}}),
        ("evidence", "overturn", {"trials": grid(native="0" * 9 + "???", layer="1" * 9 + "???")}),
        ("evidence", "1 problem", {"warnings": ["flaky"]}),
        ("evidence", "own copy", {"generated": {"layer": "aa"}}),
        ("evidence", "No graded", {"excluded": [{"run": "r", "reason": "a pilot"}]}),
        ("preregistration", "No preregistration", {"preregistration": None}),
        ("preregistration", "after the registration", {"started": "2026-01-01T00:00:00Z"}),
        ("preregistration", "after the registration", {"started": None}),
        ("preregistration", "not frozen", {"frozen": False}),
        ("preregistration", "1 departure", {"excluded": [{"task": "task-000", "reason": "odd"}]}),
        ("preregistration", "calibration", {"earlier_runs": [EDITED]}),
        ("task count", "5 paired tasks", {"trials": grid(5, native="00000", layer="11111")}),
        ("task count", "No arm", {"trials": grid(native="0" * 12)}),
        ("isolation", "Not audited", {"setup": None}),
        ("isolation", "a leak", {"trials": first_with(flags=["leak"])}),
        ("isolation", "Another arm", {"trials": first_with(delivery="contaminated")}),
        ("isolation", "No model request", {"trials": first_with(delivery="unobserved")}),
        ("isolation", "No model was named", {"setup": SETUP | {"model": None}}),
    ],
)
def test_each_fault_blocks_both_gates_and_is_named(condition, why, fields):
    for gate in readiness(registered(**fields)).gates.values():
        assert not gate.ready
        assert why in " ".join(gate.blockers[condition])


def test_no_item_of_the_checklist_is_always_yes():
    def answers(results):
        return [row["Answer"] for row in checklist(results).records]

    trials = simulated(6, 2, native=0, layer=0)
    images = {each["task"]: "sha256:1" for each in trials}
    best = answers(registered(trials, setup=SETUP | {"images": images}))
    assert (best.count("no"), best.count("not recorded")) == (0, 2)
    assert "yes" not in answers(answer(WINS, setup=None))
    reused = {"source": ["old", "task-000", "layer", 1], "started": "2026-01-01T00:00:00Z"}
    worst = registered(
        [*first_with(delivery="partial", reused=reused), trial("task-012", "layer", None)],
        setup=SETUP | {"sandbox": "bubblewrap"},
        started="2026-01-01T00:00:00Z",
        frozen=False,
        rehearsal=True,
        warnings=["flaky"],
        regrades=["once"],
        earlier_runs=[EDITED],
        excluded=[{"task": "task-001", "reason": "odd"}],
    )
    assert answers(worst).count("no") == len(best) - 4  # less two hashes and two unknowables


def test_sensitivity_shows_what_a_verdict_rests_on():
    trials = grid(native="0" * 12, layer="1" * 11 + "0")
    for each in trials:
        each["suite"] = "easy" if each["task"] < "task-008" else "hard"
        each["flags"] = ["tamper"] * (each["arm"] == "layer" and each["task"] < "task-007")
    results = answer(trials, excluded=[{"task": "task-011", "reason": "odd"}])
    variants = sensitivity(results)
    assert {name: (found.tasks, round(found.delta)) for name, [found] in variants.items()} == {
        "as reported": (11, 100),
        "margin 2.5": (11, 100),
        "margin 10": (11, 100),
        "flagged trials fail": (11, 36),
        "excluded tasks count": (12, 92),
        "without suite easy": (3, 100),
        "without suite hard": (8, 100),
    }
    assert overturned_by(results.primary[0], variants) == [
        "flagged trials fail",
        "without suite easy",
    ]


def test_a_rehearsal_is_a_marked_draft_with_no_claim():
    files = build_paper(registered(rehearsal=True, analysis={"claim": ["native", "layer"]}))[0]
    text = Page(files).text
    assert "DRAFT from a rehearsal" in text and "makes no claim" in text
    assert "raises the pass rate" not in text and "data/claims.csv" not in files
    assert b"DRAFT from a rehearsal" in packet(files)["README.md"]
    assert {(r["verdict"], r["rehearsal"]) for r in rows(files, "comparisons")} == {("", "true")}
    assert {row["sd_is_measured"] for row in rows(files, "power")} == {"false"}


def test_a_calibration_run_is_marked_and_advises_no_adoption():
    files = build_paper(registered(earlier_runs=[EDITED]))[0]
    assert "DRAFT from a calibration run" in Page(files).text
    assert "Next step" not in Page(files).text
    assert all(row["Standing"].startswith("exploratory") for row in rows(files, "claims"))
    assert {"Event": "layer edited", "Of": "layer", "Detail": "since run earlier"} in rows(
        files, "history"
    )


def scores(**arms):
    fields = {"oracle_pass": None, "public_pass": None, "status": "graded", "repeat": 1}
    return [
        {"task": f"t{task}", "arm": arm, "score": score + task / 100, **fields}
        for arm, score in arms.items()
        for task in range(12)
    ]


@pytest.mark.parametrize(
    ("trials", "fields", "said"),
    [
        (grid(native="01"), {}, "No arm is compared with a control."),
        (grid(native="??", layer="??"), {}, "no trial was graded"),
        ([], {}, "0 arms and 0 tasks"),
        (WINS, {"looks": {"tasks": [12, 24], "ended": "verdict"}}, "Wang-Tsiatis"),
        (WINS, {"analysis": {"primary": "cost"}}, "The cost is unknown"),
        (
            scores(old=0.2, new=0.7),
            {"setup": None, "analysis": {"primary": "score"}},
            "Isolation was not audited",
        ),
    ],
    ids=["one arm", "no grade", "no trial", "stopped early", "no cost", "other people's"],
)
def test_thin_results_still_give_a_paper(trials, fields, said):
    text = Page(build_paper(answer(trials, **fields))[0]).text
    assert said in text and "DRAFT" in text
    assert "None" not in text.replace("None is recorded", "")
    assert "$0.00" not in text or not trials


def test_pooled_runs_are_listed_with_the_excluded_one(tmp_path):
    excluded = [{"run": "c", "reason": "a wrong key"}]
    runs = [store(tmp_path, WINS, **planned(WINS, name, excluded=excluded)) for name in "abc"]
    files = build_paper(open_results(runs, tmp_path).results)[0]
    listed = [(row["Run"], row["Counts"]) for row in rows(files, "runs")]
    assert listed == [("a", "yes"), ("b", "yes"), ("c", "no")]
    assert {row["run"] for row in rows(files, "trials")} == {"a", "b"}
    assert "a wrong key" in Page(files).text
    write_paper(tmp_path / "paper", files)
    again = open_results([tmp_path / "paper/data/results.json"], tmp_path).results
    assert build_paper(again)[0] == files


def test_names_stay_text_and_secrets_stay_out():
    names = ["=1+1", '<script>x</script> | ![a](b) #panic("x") \\', "../../x", "@a\n# b\x1b[2J"]
    trials = [trial(f"-{name}", arm, True, suite=name) for arm in names for name in names]
    trials[0] |= {"reason": f"{KEY} in /home/alice/x", "findings": [f"{KEY} /Users/bob/y\nMORE"]}
    trials[1] |= {"flags": ["leak"], "findings": ["leak: in the tree", "receipt: ORACLE TEXT"]}
    files = build_paper(answer(trials, warnings=["cannot read /home/alice/z"]))[0]
    page, everything = Page(files), b"".join([*files.values(), *packet(files).values()])
    assert names[1] in page.text and "leak: in the tree" in page.text
    assert not page.tags & {"script", "a"}
    for secret in (KEY, "alice", "/Users/bob", "MORE", "ORACLE TEXT"):
        assert secret.encode() not in everything
    assert b"\x1b" not in files["paper.md"]
    assert {row["arm"] for row in rows(files, "arms")} >= {"'=1+1", "../../x"}
    assert all(row["task"].startswith("'-") for row in rows(files, "trials"))


def test_tasks_that_scrubbing_would_merge_are_refused():
    trials = [trial("/home/alice/t", "native", True), trial("/home/bob/t", "layer", True)]
    with pytest.raises(InputError, match="Two tasks differ only in a home path"):
        publishable(answer(trials))


@settings(max_examples=300)
@given(st.text("\\`*_[]()<>|&;~#!$+-=.:1a \n", min_size=1, max_size=8).filter(str.strip))
def test_any_text_survives_markdown(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    source = f"{escaped(text)}\n\n- {escaped(text)}\n\n{markdown_table(Table.of([{text: text}]))}"
    inlines = [token.children for token in parser.parse(source) if token.type == "inline"]
    assert [[(c.type, c.content) for c in each] for each in inlines] == [
        [("text", one_line(text))]
    ] * 4


def test_csv_keeps_numbers_and_disarms_formulas():
    records = [{"a": -1.5, "b": " =1", "c": "x;@y", "d": "\t=1", "e": None}]
    assert csv_text(records) == "a,b,c,d,e\n-1.5,' =1,x;'@y,\\t=1,\n"


def test_notes_stay_and_stale_files_go(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    write_paper(tmp_path, {"paper.md": b"1", "charts/cost.svg": b"1"})
    write_paper(tmp_path, {"paper.md": b"2"})
    assert {path.name for path in tmp_path.iterdir()} == {"notes.md", "paper.md", "generated.json"}
    assert (tmp_path / "paper.md").read_text() == "2"


@pytest.mark.parametrize("own", ["paper.md", "paper.html", "charts/cost.svg", "data"])
def test_a_file_that_its_owner_wrote_or_edited_is_refused(tmp_path, own):
    write_paper(tmp_path, {"paper.md": b"1", "charts/cost.svg": b"1"})
    (tmp_path / own).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{own}.*Nothing was written"):
        write_paper(tmp_path, {"paper.md": b"2", "paper.html": b"2", "data/arms.csv": b"2"})
    assert contents(tmp_path) == before


def test_nothing_outside_the_folder_is_touched(tmp_path):
    (folder := tmp_path / "paper").mkdir()
    (tmp_path / "kept.md").write_bytes(b"mine")
    (folder / "data").symlink_to(tmp_path)
    with pytest.raises(InputError, match="data/arms.csv"):
        write_paper(folder, {"data/arms.csv": b"1"})
    index = {"format": 1, "sha256": {"../kept.md": hashlib.sha256(b"mine").hexdigest()}}
    (folder / "generated.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="generated.json"):
        write_paper(folder, {"paper.md": b"1"})
    assert {path.name for path in tmp_path.iterdir()} == {"paper", "kept.md"}


def test_require_fails_only_on_the_gate_that_it_names(tmp_path, capsys):
    store(tmp_path, WINS, **planned(WINS))
    paper(study=tmp_path, require="local", json=True)
    assert json.loads(capsys.readouterr().out)["gates"]["local"]["ready"]
    with pytest.raises(typer.Exit) as ended:
        paper(study=tmp_path, require="public")
    assert ended.value.exit_code == 1
    assert "official judging: No record" in capsys.readouterr().out


def test_a_real_run_gives_a_paper(study):
    study.agent(FIX)
    study.run()
    done = study.command("paper")
    assert "Local claim: blocked" in done.stdout
    files = contents(study.root / "paper")
    assert rows(files, "arms")[0]["oracle_rate"] == "100.0"
    assert str(study.root).encode() not in b"".join([*files.values(), *packet(files).values()])


def test_the_worked_example_is_whole_and_marked():
    files = contents(ROOT / "paper")
    for name, digest in json.loads(files["generated.json"])["sha256"].items():
        assert hashlib.sha256(files[name]).hexdigest() == digest
    assert json.loads(files["data/results.json"])["rehearsal"]
    assert b"DRAFT from a rehearsal" in files["paper.md"] and b"rehearsal" in files["README.md"]
