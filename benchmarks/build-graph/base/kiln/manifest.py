"""Reading kiln.json."""

import json
from dataclasses import dataclass

FILENAME = "kiln.json"


class ManifestError(Exception):
    """The description of the build cannot be used."""


@dataclass(frozen=True)
class Step:
    name: str
    action: str
    inputs: tuple
    outputs: tuple
    options: dict

    @property
    def recipe(self):
        """The step's definition, in a form that can be stored and compared."""
        return json.dumps([self.action, self.inputs, self.outputs, self.options], sort_keys=True)


def _paths(name, fields, key):
    paths = fields.get(key, [])
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise ManifestError(f"{name}: {key} must be a list of paths")
    return tuple(paths)


def load_steps(workspace, actions):
    try:
        document = json.loads(workspace.read(FILENAME))
    except (OSError, ValueError) as error:
        raise ManifestError(f"cannot read {FILENAME}: {error}") from error
    if not isinstance(document, dict):
        raise ManifestError(f"{FILENAME} must hold an object")
    steps = []
    for name, fields in document.items():
        if not isinstance(fields, dict) or fields.get("action") not in actions:
            raise ManifestError(f"{name}: needs a known action")
        outputs = _paths(name, fields, "outputs")
        if not outputs:
            raise ManifestError(f"{name}: needs at least one output")
        inputs = _paths(name, fields, "inputs")
        steps.append(Step(name, fields["action"], inputs, outputs, fields.get("options", {})))
    return steps
