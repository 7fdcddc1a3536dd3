"""The receipts that the scripted model writes: valid by their schemas, and true to its work."""

import json
import posixpath
import shlex
from typing import Any

from armslength.study.config import Receipt
from armslength.trees import Tree

STATUS_FILE = "/tmp/test-status"  # where the command that runs the tests leaves their exit status
EXIT_CODE = "@exit code@"  # the shell puts that status in its place
Facts = dict[str, object]  # by the name of a receipt's field


def receipt_facts(changed_paths: list[str], test_command: str) -> Facts:
    return {
        "files_changed": changed_paths,
        "scope": changed_paths,
        "command": test_command,
        "proof_command": test_command,
        "exit_code": EXIT_CODE,
    }


def schema_of(receipt: Receipt, layer: Tree) -> dict[str, Any]:
    if not receipt.schema_path:
        return {}
    return dict(json.loads(layer[receipt.schema_path].read()))


def command_to_write(path: str, schema: dict[str, Any], facts: Facts) -> str:
    """A shell command that writes the receipt."""
    content = json.dumps(_example(schema, "", facts))
    status = f'"$(cat {STATUS_FILE} || echo null)"'
    text = status.join(shlex.quote(piece) for piece in content.split(json.dumps(EXIT_CODE)))
    folder = shlex.quote(posixpath.dirname(f"./{path}"))
    return f"mkdir -p {folder} && printf '%s\\n' {text} >{shlex.quote(path)}"


def _example(schema: object, name: str, facts: Facts) -> object:
    """A value that fits a plain schema, true to the facts where its name is known."""
    if not isinstance(schema, dict):
        return None
    if name in facts:
        return facts[name]
    if "const" in schema:
        return schema["const"]
    if schema.get("enum"):
        return schema["enum"][0]
    kind = schema.get("type", "string" if name else "object")
    if isinstance(kind, list):
        kind = kind[0]
    match kind:
        case "object":
            fields = schema.get("properties", {})
            return {field: _example(fields[field], field, facts) for field in fields}
        case "array":
            return [_example(schema.get("items", {}), "item", facts)] * schema.get("minItems", 0)
        case "string":
            return "rehearsal"
        case "boolean":
            return True
        case "integer" | "number":
            return schema.get("minimum", 0)
    return None
