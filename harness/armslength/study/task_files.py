"""A task's fixture and scripts, as the loader, the importers and the oracles all know them."""

import codecs

from armslength import trees
from armslength.study import fixtures
from armslength.study.config import TaskConfig
from armslength.study.input_folder import Folder
from armslength.trees import Entry, Tree

VERIFIER_SCRIPT = "test.sh"
SOLUTION_SCRIPT = "solve.sh"  # the solution of a task that is in its image
PINS_FILE = ".armslength-tasks"  # in a repository: the commits that are its tasks
SOLUTION_FOLDER = "/solution"  # where that script runs from


def fixture_of(config: TaskConfig, task: Folder, inputs: Tree) -> Tree:
    own = task.folder("base").tree
    if not config.fixture:
        return own
    return trees.overlay(fixtures.unpack(config.fixture, inputs), own)


def with_unix_script(files: Tree, script: str) -> Tree:
    """A shell cannot read a script as Windows saves it."""
    if script not in files or files[script].kind != "file":
        return files
    content = files[script].read().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return {**files, script: Entry.of(content, files[script].mode)}
