"""Writes the JSON Schema of each stored format into a folder."""

import json
import sys
from pathlib import Path
from typing import Any

from armslength.agents import AGENTS
from armslength.generated_study import Mark
from armslength.oracles.bugs.bugs_file import BugsConfig
from armslength.report.paper.paper_folder import Index
from armslength.report.paper.readiness import Readiness
from armslength.results import judgements, manifest, records, trial_records
from armslength.results.rule_answers import StoredAnswers
from armslength.results.search_records import SearchState
from armslength.results.step_records import StoredStep
from armslength.study import config
from armslength.study.fixtures import Listing
from armslength.study.rules_file import RulesFile
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

DIALECT = "https://json-schema.org/draft/2020-12/schema"
FORMATS: dict[str, type[BaseModel]] = {
    "study": config.StudyConfig,
    "arm": config.ArmConfig,
    "task": config.TaskConfig,
    "rules": RulesFile,
    "bugs": BugsConfig,
    "fixture": Listing,
    "generated": Mark,
    "manifest": manifest.Manifest,
    "run-manifest": manifest.RunManifest,
    "results": records.Results,
    "record": trial_records.TrialRecord,
    "attempt": trial_records.Attempt,
    "grade": trial_records.GradeRecord,
    "answers": StoredAnswers,
    "search": SearchState,
    "pairs": judgements.Pairs,
    "judgement": judgements.Ballot,
    "key": judgements.Key,
    "counts": judgements.Counts,
    "paper-index": Index,
    "readiness": Readiness,
}
LINE_FORMATS: dict[str, type[BaseModel]] = {"steps": StoredStep}  # of each line of a .jsonl file


class WithAgentKinds(GenerateJsonSchema):
    """Lists the kinds from the table of agents, which the stored formats cannot import."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        generated = super().generate_inner(schema)
        if generated.get("format") == config.AGENT_KIND_FORMAT:
            return {"type": "string", "enum": list(AGENTS)}
        return generated


def schema_of(model: type[BaseModel]) -> str:
    schema = model.model_json_schema(schema_generator=WithAgentKinds)
    return json.dumps({"$schema": DIALECT, **schema}, indent=2) + "\n"


if __name__ == "__main__":
    for name, model in (FORMATS | LINE_FORMATS).items():
        Path(sys.argv[1], f"{name}.schema.json").write_text(schema_of(model))
