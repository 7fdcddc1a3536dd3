"""A stored run's lost files free no money, buy nothing again and change no verdict."""

import json
import os
import shutil
import tarfile
import time
from collections import namedtuple
from contextlib import closing

import pytest
from armslength.errors import Abort, InputError
from armslength.loading.open_study import open_study
from armslength.report.html.page import write_page
from armslength.report.live_progress import TerminalProgress
from armslength.run import trial_runner
from armslength.run.planning.plan import Choices
from armslength.run.start import run_study
from armslength.run.stored.earlier_runs import earlier_runs
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.reading import open_results
from armslength.run.stored.recovery import charged_usd, recover
from armslength.run.stored.store import RunStore
from armslength.trial.attempt_files import read_attempt
from armslength.workbench.opening import EngineChoice
from support.studies import FIX, StudyFolder, wait_until
from support.upstream import Upstream

Paid = namedtuple("Paid", "study results upstream")
SPENT = 0.5  # two answers for each trial, and one for the attempt that was stopped


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def scramble(path):
    path.write_bytes(b"\xff" * path.stat().st_size)


def verdicts(results):
    keys = ("task", "status", "oracle_pass", "delivery", "flags", "cost_usd")
    return sorted([trial[key] for key in keys] for trial in results["trials"])


def quick_study(study):
    for folder in ("benchmarks", "oracles"):
        shutil.rmtree(study.root / folder / "double")
    for task in ("one", "two"):
        study.add_quick_task(task)
    study.agent(f"ask && ask && {FIX}")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two paid trials, of which the first was stopped by a refused key and has two attempts."""
    study = StudyFolder(tmp_path_factory.mktemp("paid") / "study")
    quick_study(study)
    with closing(Upstream()) as upstream:

        def respond(handler, request):
            handler.fail(401) if len(upstream.requests) == 2 else upstream.play(handler, request)

        upstream.respond = respond
        study.run(*study.pay(upstream), "--jobs", 1, "--budget", 2, status=3)
        results = study.run("--resume", "--yes", "--jobs", 1)
        assert results["cost_usd"] == SPENT
        yield Paid(study, results, upstream)


@pytest.fixture
def paid(original, study):
    shutil.rmtree(study.root)
    shutil.copytree(original.study.root, study.root)
    study.env = original.study.env
    asked = len(original.upstream.requests)
    yield original._replace(study=study)
    assert len(original.upstream.requests) == asked


def run_of(paid):
    return paid.study.root / "results" / paid.results["run"]


def every_loss(paid):
    """Harm each file and folder of the run in turn. It yields the harmed path."""
    results = paid.study.root / "results"
    whole = shutil.copytree(results, paid.study.root / "whole")
    for source in sorted(whole.rglob("*")):
        path = results / source.relative_to(whole)
        if path == run_of(paid):
            continue
        for harm in (delete,) if source.is_dir() else (delete, cut, scramble):
            harm(path)
            yield path
            shutil.rmtree(results)
            shutil.copytree(whole, results)


@pytest.mark.parametrize("has_journal", [True, False], ids=["journal", "earlier release"])
@pytest.mark.slow
def test_no_single_loss_changes_the_money_or_the_verdicts(paid, has_journal):
    root, run = paid.study.root, run_of(paid)
    if not has_journal:
        (run / "journal.jsonl").unlink()
    for path in every_loss(paid):
        assert charged_usd(run) == SPENT, path
        results = open_results([], root).results
        assert verdicts(results.model_dump()) == verdicts(paid.results), path
        assert [earlier.tasks for earlier in earlier_runs(root, results.hashes)] == [2]
        if path.name in ("manifest.json", "inputs.tar") and path.parent == run:
            continue
        with RunStore.open(root, None) as store:
            recover(store)
        records = [json.loads(p.read_text()) for p in run.glob("trials/*/*/*/record.json")]
        assert verdicts({"trials": records}) == verdicts(paid.results), path
        attempts = [read_attempt(folder) for folder in run.glob("trials/*/*/*/attempt-*")]
        assert sum(attempt.usage.charged_usd for attempt in attempts) == pytest.approx(SPENT), path


@pytest.mark.slow
@pytest.mark.parametrize("command", [("run", "--resume", "--yes"), ("regrade",)])
def test_each_command_keeps_the_verdicts_after_any_single_loss(paid, command):
    for path in every_loss(paid):
        if "trials" in path.parts and "two" in path.parts:
            continue
        is_needed = path.name in ("manifest.json", "inputs.tar")
        is_needed |= command == ("regrade",) and path.name == "trials"
        paid.study.command(*command, status=2 if is_needed else 0)
        assert verdicts(paid.study.latest) == verdicts(paid.results), path


@pytest.mark.slow
def test_a_report_is_written_after_any_single_loss(paid):
    for path in every_loss(paid):
        assert write_page(open_results([], paid.study.root), paid.study.root).trials == 2, path


def test_with_only_the_journal_left_nothing_is_bought_again(paid):
    for path in ("trials", "results.json", "../latest.json"):
        delete(run_of(paid) / path)
    results = paid.study.run("--resume", "--yes", status=3)
    assert results["cost_usd"] == SPENT
    assert all("is not run again" in trial["reason"] for trial in results["trials"])


@pytest.mark.slow
def test_a_regrade_keeps_a_verdict_whose_evidence_is_cut_until_its_oracle_changes(paid):
    study = paid.study
    cut(study.folder("native", "one") / "transcript.jsonl")
    study.command("regrade")
    assert verdicts(study.latest) == verdicts(paid.results)
    assert "transcript.jsonl is damaged" in study.latest["regrades"][0]
    study.write("oracles/one.py", "exit('* 2' not in open('/workspace/calc.py').read())")
    study.command("regrade", status=3)
    assert [verdict[:3] for verdict in verdicts(study.latest)] == [
        ["one", "error", None],
        ["two", "graded", True],
    ]
    assert study.record("native", "one")["oracle_pass"]


def test_a_cost_that_no_copy_has_uses_up_the_budget(paid):
    run = run_of(paid)
    [first] = (path.with_name("attempt-1") for path in run.glob("trials/*/*/*/attempt-2"))
    for name in ("attempt.json", "ledger.jsonl", "../record.json"):
        delete(first / name)
    for name in ("journal.jsonl", "results.json", "../latest.json"):
        delete(run / name)
    with RunStore.open(paid.study.root, None) as store:
        assert "having spent $2.00" in recover(store)[0]
    assert charged_usd(run) == 2 and read_attempt(first).usage.cost_usd is None


def test_an_old_runs_damage_blocks_nothing_and_the_newest_is_never_passed_over(paid):
    root, run = paid.study.root, run_of(paid)
    hashes = open_results([], root).results.hashes
    old = shutil.copytree(run, run.with_name("20200101-000000-0000"))
    cut(old / "results.json")
    paid.study.write("arms/native/files/AGENTS.md", "Be brief.")
    assert next(earlier_runs(root, hashes)).edited == ["native"]
    cut(old / "manifest.json")
    with RunStore.open(root, None) as store:
        assert store.folder == run
    shutil.copy(run / "manifest.json", old)
    delete(run / "manifest.json")
    manifest = json.loads((old / "manifest.json").read_text())
    (old / "manifest.json").write_text(json.dumps({**manifest, "started": "2020-01-01T00:00:00Z"}))
    with pytest.raises(InputError, match=r"manifest\.json is missing"), RunStore.open(root, None):
        pass


def test_an_archive_that_is_cut_between_two_files_is_not_whole(paid):
    path = run_of(paid) / "inputs.tar"
    with tarfile.open(path) as archive:
        last = archive.getmembers()[-1]
    os.truncate(path, last.offset)
    with pytest.raises(OSError, match="damaged"):
        read_whole_archive(path)


def test_a_killed_attempt_is_charged_though_its_folder_is_gone(study, upstream):
    quick_study(study)

    def respond(handler, request):
        time.sleep(30) if len(upstream.requests) == 2 else upstream.play(handler, request)

    upstream.respond = respond
    run = study.start(*study.pay(upstream), "--jobs", "1")
    wait_until(lambda: len(upstream.requests) == 2)
    run.kill(), run.communicate()
    [folder] = study.root.glob("results/*/")
    before = charged_usd(folder)
    delete(folder / "trials")
    assert charged_usd(folder) == before > 0.1


def test_a_trial_whose_prompt_is_deleted_as_it_runs_is_neither_graded_nor_retried(study, upstream):
    study.agent(f"ask && ask && {FIX}")

    def respond(handler, request):
        if len(upstream.requests) == 2:
            for name in ("prompt.md", "ledger.jsonl"):
                delete(next(study.root.rglob(name)))
        upstream.play(handler, request)

    upstream.respond = respond
    trial = study.trial(*study.pay(upstream), status=3)
    assert (trial["status"], trial["cost_usd"], len(upstream.requests)) == ("error", 0.2, 2)
    assert "prompt.md is missing" in trial["reason"]


def test_a_run_whose_folder_is_moved_stops_and_goes_on_from_the_new_place(study, upstream):
    quick_study(study)
    before, after = study.root, study.root.with_name("elsewhere")

    def respond(handler, request):
        if len(upstream.requests) == 3:
            before.rename(after)
        upstream.play(handler, request)

    upstream.respond = respond
    said = study.command(
        "run", *study.pay(upstream), "--sandbox", study.sandbox, "--jobs", 1, status=3
    )
    assert "was moved or deleted" in " ".join(said.stderr.split())
    assert not before.exists() and len(upstream.requests) == 3
    study.root = after
    results = study.run("--resume", "--yes")
    assert [trial["oracle_pass"] for trial in results["trials"]] == [True, True]
    assert len(upstream.requests) == 5


def test_a_run_fitted_to_its_budget_keeps_a_trial_that_never_began(study, upstream, monkeypatch):
    quick_study(study)
    study.add_quick_task("three")
    study.pay(upstream, tables="[outages]\nretries = 0")
    for name, value in upstream.env.items():
        monkeypatch.setenv(name, value)
    faults = [Abort("engine", "its worker was lost")]
    run_trial = trial_runner.run_trial
    monkeypatch.setattr(
        trial_runner, "run_trial", lambda *a: faults.pop() if faults else run_trial(*a)
    )
    chosen = Choices(model="m", budget_usd=0.4, trial_budget_usd=0.4, fits_budget=True)
    with TerminalProgress(True) as progress, open_study(study.root, print) as (root, loaded):
        results, _ = run_study(root, loaded, chosen, EngineChoice(study.sandbox, jobs=1), progress)
    assert (results.planned, results.complete) == (2, False)
    with RunStore.open(study.root, None) as store:
        assert len(store.manifest.order) == 2
