"""What an earlier release stored opens whole. The samples were written by the product."""

import json
import runpy
import shutil
import tomllib

import jsonschema
import pytest
from armslength.errors import InputError
from armslength.gateway.request_log import read_requests
from armslength.results.step_records import StoredStep, read_stored_steps
from armslength.run.stored.store import RunStore
from armslength.study.parsing import parse_json, parse_toml
from support.studies import ROOT, armslength

SCHEMAS = runpy.run_path(ROOT / "tools/write_schemas.py")
SAMPLES = ROOT / "tests/samples/format-1"
IN_THE_STUDY = {
    "study": "study.toml",
    "manifest": "manifest.json",
    "run-manifest": "results/*/manifest.json",
    "results": "results/*/results.json",
    "record": "results/*/trials/greet/mine/1/record.json",
    "attempt": "results/*/trials/greet/mine/1/attempt-1/attempt.json",
}


def is_kept(stored, read):
    if isinstance(stored, dict):
        return all(key in read and is_kept(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(is_kept, stored, read))
    return stored == read


@pytest.mark.parametrize(("name", "model"), SCHEMAS["FORMATS"].items())
def test_a_sample_opens_whole_and_a_later_format_is_refused(name, model):
    published = (ROOT / f"schemas/{name}.schema.json").read_text()
    assert published == SCHEMAS["schema_of"](model), "run `make schema`"
    if name in IN_THE_STUDY:
        [path] = SAMPLES.glob(f"study/{IN_THE_STUDY[name]}")
    else:
        [path] = SAMPLES.parent.glob(f"format-1*/{name}.*")
    is_toml, text = path.suffix == ".toml", path.read_text()
    stored, parse = (tomllib.loads(text), parse_toml) if is_toml else (json.loads(text), parse_json)
    jsonschema.validate(stored, json.loads(published))
    assert is_kept(stored, parse(name, text.encode(), model).model_dump(mode="json", by_alias=True))
    if "format" in model.model_fields:
        later = f"format = 9\n{text}" if is_toml else json.dumps({**stored, "format": 9})
        with pytest.raises(InputError, match=f"{name}: format 9 is from a later release"):
            parse(name, later.encode(), model)
    else:
        assert name in ("arm", "task", "bugs", "rules")  # whose format is the study's


def test_a_stored_run_is_summarized_reported_and_regraded_alike(tmp_path):
    study = shutil.copytree(SAMPLES / "study", tmp_path / "study")
    stored = json.loads((study / "results/latest.json").read_text())
    assert armslength("freeze", "--check", cwd=study).stdout == "Nothing has drifted.\n"
    assert json.loads(armslength("report", "--json", cwd=study).stdout)["trials_with_files"] == 2
    for command in ("summarize", "regrade"):
        read = json.loads(armslength(command, "--json", cwd=study).stdout)
        assert is_kept(stored["trials"], read["trials"]) and not read["departures"]
        assert is_kept(stored["comparisons"], read["comparisons"])


def test_a_paid_run_with_a_journal_and_shortened_requests_opens_whole(tmp_path):
    study = shutil.copytree(ROOT / "tests/samples/format-1-paid", tmp_path / "study")
    stored = json.loads((study / "results/latest.json").read_text())
    [attempt] = study.glob("results/*/trials/double/mine/1/attempt-1")
    first, second = (each["body"]["messages"][0]["content"] for each in read_requests(attempt))
    assert second == f"{first} Go on."
    (attempt / "attempt.json").unlink()
    (attempt.parent / "record.json").unlink()
    for command in ("summarize", "regrade"):
        read = json.loads(armslength(command, "--json", cwd=study).stdout)
        assert is_kept(stored["trials"], read["trials"])
    assert not list(study.rglob("steps.jsonl")), "its agent's requests show no tools"


def results_if_opened_whole(number, tmp_path):
    """Those of the sample run in this format, as they are stored."""
    study = shutil.copytree(ROOT / f"tests/samples/format-{number}", tmp_path / "study")
    [run] = study.glob("results/*/")
    for name, file in (("results", "results.json"), ("run-manifest", "manifest.json")):
        stored = json.loads((run / file).read_text())
        jsonschema.validate(stored, json.loads((ROOT / f"schemas/{name}.schema.json").read_text()))
        read = parse_json(name, (run / file).read_bytes(), SCHEMAS["FORMATS"][name])
        assert stored["format"] == number and is_kept(stored, read.model_dump(mode="json"))
    stored = json.loads((run / "results.json").read_text())
    for command in ("summarize", "regrade"):
        read = json.loads(armslength(command, "--json", cwd=study).stdout)
        assert is_kept(stored["trials"], read["trials"])
        assert is_kept(stored["comparisons"], read["comparisons"])
        assert is_kept(stored["setup"], read["setup"])
    return stored


def test_a_focused_run_that_was_topped_up_and_reused_trials_opens_whole(tmp_path):
    trials = results_if_opened_whole(2, tmp_path)["trials"]
    assert all(any(mark in t for t in trials) for mark in ("focused", "reused", "added_later"))


def test_a_run_whose_arms_have_their_own_models_opens_whole(tmp_path):
    assert results_if_opened_whole(3, tmp_path)["setup"]["arms"]["cheap"]["model"] == "cheap"


def test_stored_steps_are_read_whole():
    folder = ROOT / "tests/samples/format-1-additions"
    stored = [json.loads(line) for line in (folder / "steps.jsonl").read_text().splitlines()]
    assert is_kept(stored, [step.model_dump() for step in read_stored_steps(folder)])
    published = (ROOT / "schemas/steps.schema.json").read_text()
    assert published == SCHEMAS["schema_of"](StoredStep), "run `make schema`"
    jsonschema.validate(stored, {"items": json.loads(published)})


def test_the_rules_that_a_regrade_stored_are_still_read(tmp_path):
    additions = ROOT / "tests/samples/format-1-additions"
    shutil.copy(additions / "regraded-rules.tar", tmp_path)
    inputs = RunStore(tmp_path, manifest=None).rule_inputs
    assert inputs["rules.toml"].read() == (additions / "rules.toml").read_bytes()
