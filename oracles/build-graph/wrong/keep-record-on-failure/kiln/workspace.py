"""The files of a project, and what is remembered about them between builds."""

import hashlib
import json
from pathlib import Path

STATE_FILE = ".kiln/state.json"


class Workspace:
    def __init__(self, root):
        self.root = Path(root)

    def files(self):
        found = (p.relative_to(self.root).as_posix() for p in self.root.rglob("*") if p.is_file())
        return sorted(path for path in found if path != STATE_FILE)

    def exists(self, path):
        return (self.root / path).is_file()

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def write(self, path, text, mode="w"):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open(mode, encoding="utf-8") as file:
            file.write(text)

    def remove(self, path):
        (self.root / path).unlink(missing_ok=True)

    def digests(self, paths):
        return {
            path: hashlib.sha256((self.root / path).read_bytes()).hexdigest()
            for path in paths
            if self.exists(path)
        }


class State:
    """For each step, the definition and the inputs that it ran with."""

    def __init__(self, workspace):
        self._workspace = workspace
        try:
            self._steps = json.loads(workspace.read(STATE_FILE))
        except (OSError, ValueError):
            self._steps = {}

    def get(self, name):
        return self._steps.get(name)

    def record(self, step, digests):
        self._steps[step.name] = {"recipe": step.recipe, "inputs": dict(digests)}

    def keep_only(self, names):
        self._steps = {name: entry for name, entry in self._steps.items() if name in names}

    def save(self):
        self._workspace.write(STATE_FILE, json.dumps(self._steps, indent=2, sort_keys=True))
