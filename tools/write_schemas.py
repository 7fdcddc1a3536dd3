"""Writes the JSON Schema of each stored format into a folder."""

import json
import sys
from pathlib import Path

from armslength.generated_study import Mark
from armslength.oracles.bugs.bugs_file import BugsConfig
from armslength.report.paper.paper_folder import Index
from armslength.report.paper.readiness import Readiness
from armslength.results import judgements, manifest, records
from armslength.results.search_records import SearchState
from armslength.study import config
from armslength.study.fixtures import Listing
from pydantic import BaseModel

DIALECT = "https://json-schema.org/draft/2020-12/schema"
FORMATS: dict[str, type[BaseModel]] = {
    "study": config.StudyConfig,
    "arm": config.ArmConfig,
    "task": config.TaskConfig,
    "bugs": BugsConfig,
    "fixture": Listing,
    "generated": Mark,
    "manifest": manifest.Manifest,
    "run-manifest": manifest.RunManifest,
    "results": records.Results,
    "record": records.TrialRecord,
    "attempt": records.Attempt,
    "grade": records.GradeRecord,
    "search": SearchState,
    "pairs": judgements.Pairs,
    "judgement": judgements.Ballot,
    "key": judgements.Key,
    "counts": judgements.Counts,
    "paper-index": Index,
    "readiness": Readiness,
}


def schema_of(model: type[BaseModel]) -> str:
    return json.dumps({"$schema": DIALECT, **model.model_json_schema()}, indent=2) + "\n"


if __name__ == "__main__":
    for name, model in FORMATS.items():
        Path(sys.argv[1], f"{name}.schema.json").write_text(schema_of(model))
