"""The Python environment of a mined task."""

import re
from collections.abc import Sequence
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from armslength import trees
from armslength.errors import InputError
from armslength.languages.python import packages
from armslength.languages.python.dependencies import read_project
from armslength.mining.commits import Candidate, Dropped
from armslength.trees import Entry, Tree
from armslength.workbench.workbench import Workbench

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
VERSION_FILE = "__version__ = version = {0!r}\n__version_tuple__ = version_tuple = (0, 0, 0)\n"


def python_settings(
    candidate: Candidate, more: Sequence[str], workbench: Workbench, image: str
) -> tuple[dict[str, Any], Tree]:
    """The table for task.toml, and the files that a build would add to the fixture."""
    tree = {**candidate.fixture, **candidate.changed}
    shared = set(trees.parents(candidate.sources[0])) & set(
        trees.parents(candidate.test_modules[0])
    )
    folders = [*(f"{above}/" for above in sorted(shared, reverse=True)), ""]  # the innermost first
    home = next((f for f in folders if any(f + name in tree for name in PROJECT_FILES)), "")
    tree = trees.subtree(tree, home[:-1]) if home else tree
    project, python = (
        read_project(tree),
        packages.describe_interpreter(workbench.image(image).output_of),
    )
    name = canonicalize_name(project.name)
    date = candidate.change.commit.committed_datetime
    if name and name in map(canonicalize_name, python.installed):
        raise InputError(
            f"The sandbox has {project.name} installed, so an agent could read a later copy of "
            "the project. Name an --image without it."
        )
    needs = ["pytest", *project.requirements(project.needs), *more]
    for_tests = list(project.requirements(project.for_tests))
    if date < packages.wheels_appeared(python.version):  # that day's pytest may not run on it
        for_tests = [line for line in for_tests if Requirement(line).name not in packages.RUNNER]

    def pinned(wanted: list[str]) -> list[str]:
        if all(re.fullmatch(r"pytest([<>=~!].*)?", line) for line in wanted):
            return []
        return packages.resolve(wanted, name, date, python.version, workbench.engine.architecture)

    try:
        pins = pinned([*needs, *for_tests])
    except packages.Unresolvable:
        try:  # tools for development may be out of reach, and the tests may do without them
            pins = pinned(needs)
        except packages.Unresolvable as error:
            why = f"its dependencies have no wheels for Python {python.version} here"
            raise Dropped(why, str(error)) from None
    table = {
        "path": [home + folder for folder in project.folders(tree)] + ([home[:-1]] if home else []),
        "requirements": pins,
        "project": f"{project.name}=={project.version}" if re.fullmatch(r"\w[\w.-]*", name) else "",
        "entry_points": project.entry_points_text,
    }
    is_inside = re.fullmatch(r"(\w[\w-]*/)*\w+\.py", project.version_file)
    built = {home + project.version_file: Entry.of(VERSION_FILE.format(project.version).encode())}
    return {key: value for key, value in table.items() if value}, built if is_inside else {}
