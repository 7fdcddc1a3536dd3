"""Which parts of a layer earn their tokens."""

import json
import shutil
from itertools import combinations

import numpy as np
import pytest
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.part_effects import MOST_PARTS, mixes, part_effects
from armslength.analysis.trial_matrix import MetricValues, TaskTotals
from armslength.metrics.table import METRICS
from armslength.study.config import PartConfig
from support.studies import FIX

TASKS = 20


@pytest.mark.parametrize("parts", [2, 3, 5, 8, 9, 13, 21, MOST_PARTS])
def test_no_part_and_no_pair_of_parts_can_pass_for_another(parts):
    signs = 2 * mixes(parts).astype(int) - 1
    assert (signs[0] == 1).all() and not signs.sum(axis=0).any()
    assert (signs.T @ signs == len(signs) * np.eye(parts)).all()
    for one, other in combinations(signs.T, 2):
        assert not ((one * other) @ signs).any()


def simulated(rows, repeats, effects, random):
    """Passes by arm and task."""
    chances = random.uniform(0.3, 0.7, TASKS) + ((rows - 0.5) @ effects)[:, None]
    return random.binomial(repeats, chances)


def estimated(passes, rows):
    ones, names = np.ones(TASKS), np.array([str(n) for n in range(len(rows))])
    arms = {
        name: TaskTotals(row * 1.0, ones, 0 * ones) for name, row in zip(names, passes, strict=True)
    }
    parts = {
        str(n): PartConfig(arms_with=names[has].tolist(), arms_without=names[~has].tolist())
        for n, has in enumerate(rows.T)
    }
    values = MetricValues(METRICS["oracle"], list(map(str, range(TASKS))), arms)
    return part_effects(values, parts, ComparisonRules())


def test_ablation_beats_leaving_one_out_with_over_three_times_the_trials():
    random, effects = np.random.default_rng(0), np.array([0.25, -0.25, 0, 0, 0, 0, 0, 0])
    rows, one_out, repeats = mixes(8), np.vstack([np.ones(8), 1 - np.eye(8)]), 6
    assert len(one_out) * repeats > 3 * len(rows)
    ours, theirs, false_finds = [], [], 0
    for _ in range(200):
        found = estimated(simulated(rows, 1, effects, random), rows)
        ours.append([each.delta / 100 for each in found] - effects)
        false_finds += any(each.verdict in ("helps", "hurts") for each in found[2:])
        rates = simulated(one_out, repeats, effects, random).mean(axis=1) / repeats
        theirs.append(rates[0] - rates[1:] - effects)
    assert np.square(ours).mean() < np.square(theirs).mean()
    assert false_finds <= 0.05 * 200


@pytest.mark.slow
def test_ablation_finds_the_section_that_helps_and_the_one_that_harms(study, tmp_path):
    for n in range(14):
        study.add_quick_task(f"task-{n}")
    words = ["plain"] * 8
    words[2], words[5] = "USEFUL", "HARMFUL"
    text = "".join(f"## Section {n}\n\nThis one is {word}.\n\n" for n, word in enumerate(words))
    study.write("arms/mine/files/CLAUDE.md", f"# Rules\n\n{text}")
    study.agent(f"grep -q USEFUL CLAUDE.md && ! grep -q HARMFUL CLAUDE.md && {FIX}")
    flags = ("--sandbox", "bubblewrap", "--json", "--output", tmp_path / "out")
    done = study.command("ablate", *flags)
    found = json.loads(done.stdout)
    verdicts = {
        each["arm"]: (each["delta"], each["verdict"]) for each in found["parts"]["part_effects"]
    }
    assert (verdicts.pop("Section 2"), verdicts.pop("Section 5")) == ((50, "helps"), (-50, "hurts"))
    assert list(verdicts.values()) == [(0, "inconclusive")] * 6
    trimmed = (tmp_path / "out/trimmed/CLAUDE.md").read_text()
    assert trimmed == "# Rules\n\n## Section 2\n\nThis one is USEFUL.\n\n"
    chose, confirmed = ({t["task"] for t in found[k]["trials"]} for k in ("parts", "confirmation"))
    assert not chose & confirmed and found["confirmation"]["comparisons"][0]["verdict"] == "helps"
    assert "It is confirmed" in done.stderr
    study.command("report", "--study", tmp_path / "out/parts")


@pytest.mark.slow
def test_a_section_that_makes_its_rule_work_is_not_cut(study, tmp_path):
    for n in range(12):
        study.add_quick_task(f"task-{n}")
    text = "## Log\n\nAdd a *changelog*\nentry.\n\n## Noise\n\nThis one is plain.\n"
    study.write("arms/mine/files/CLAUDE.md", text)
    rule = 'name = "log"\ntext = "Add a changelog entry."\nchanged = ["CHANGELOG.md"]'
    study.write("rules.toml", f"[[rule]]\n{rule}\n")
    study.agent(f"grep -qs changelog CLAUDE.md && echo x >>CHANGELOG.md\n{FIX}")
    flags = ("--sandbox", "bubblewrap", "--json", "--output", tmp_path / "out")
    done = study.command("ablate", *flags)
    found = json.loads(done.stdout)
    assert [(r["arm"], r["verdict"]) for r in found["parts"]["rules"]] == [("Log", "works")]
    assert found["dropped"] == ["Noise"] and "'Log' stays" in done.stderr
    study.command("report", "--study", tmp_path / "out/parts")


TWO_SECTIONS = "## Fix\n\nThis one is USEFUL.\n\n## Noise\n\nThis one is plain.\n"


@pytest.mark.slow
def test_unknown_costs_and_deleted_trials_free_none_of_its_budget(study, upstream, tmp_path):
    for n in range(2):
        study.add_quick_task(f"task-{n}")
    study.write("arms/mine/files/CLAUDE.md", TWO_SECTIONS)
    study.agent(f"cat CLAUDE.md - 2>/dev/null | ask\ngrep -qs USEFUL CLAUDE.md && {FIX}")
    paying = study.pay(upstream, tables="[analysis]\nmargin = 12")
    counts = upstream.usage

    def respond(handler, request):
        upstream.usage = counts if len(upstream.requests) > 1 else None
        upstream.play(handler, request)

    upstream.respond = respond
    out = tmp_path / "out"
    flags = (*paying, "--budget", 5, "--sandbox", "bubblewrap", "--json", "--output", out)
    found = json.loads(study.command("ablate", *flags).stdout)
    assert found["parts"]["cost_usd"] is None and found["dropped"] == ["Noise"]
    assert found["confirmation"]["budget_usd"] < 5 - 0.1 * (len(found["parts"]["trials"]) - 1)
    assert found["parts"]["analysis"]["margin"] == found["confirmation"]["analysis"]["margin"] == 12
    asked = len(upstream.requests)
    for trials in out.glob("*/results/*/trials"):
        shutil.rmtree(trials)
    again = json.loads(study.command("ablate", *flags).stdout)
    assert again["confirmation"]["budget_usd"] == found["confirmation"]["budget_usd"]
    assert (again["dropped"], len(upstream.requests)) == (["Noise"], asked)
    next(out.glob("parts/results/*/manifest.json")).unlink()
    assert "manifest.json is missing" in study.command("ablate", *flags, status=2).stderr
    shutil.rmtree(out / "parts")
    assert "This step was paid for" in study.command("ablate", *flags, status=2).stderr


def test_ablation_keeps_the_studys_analysis_but_not_its_claim(study, tmp_path):
    study.add_quick_task("other")
    study.write("arms/mine/files/CLAUDE.md", TWO_SECTIONS)
    study.configure('[analysis]\nprimary = "cost"\nmargin = 12\nclaim = ["native", "mine"]')
    flags = ("--sandbox", "bubblewrap", "--json", "--output", tmp_path / "out")
    found = json.loads(study.command("ablate", *flags).stdout)
    analysis = found["parts"]["analysis"]
    assert (analysis["primary"], analysis["margin"], analysis["claim"]) == ("cost", 12, [])
    assert not found["dropped"]  # with no model, nothing is known of a part's cost
