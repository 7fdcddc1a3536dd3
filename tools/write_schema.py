"""Prints the JSON Schema of the results document."""

import json

from armslength.study.records import Results

DIALECT = "https://json-schema.org/draft/2020-12/schema"

print(json.dumps({"$schema": DIALECT, **Results.model_json_schema()}, indent=2))
