"""Small JavaScript repositories, mined and then graded with real package managers."""

import json

from support.mined_tasks import EmptyProject
from support.toolchains import require


class NodeProject(EmptyProject):
    def __init__(self, home):
        require("node", "npm")
        super().__init__(home)
        self.write(".gitignore", "node_modules/\ndist/\n.yarn/\n.pnp.*\n")

    def manifest(self, folder=".", **fields):
        self.write(f"{folder}/package.json", json.dumps({"version": "1.0.0", **fields}))
