"""The [python] table of task.toml: how mining fills it in, and what it installs."""

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from armslength import trees
from armslength.errors import InputError
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.languages.language import (
    Checkout,
    Dependencies,
    Image,
    Installation,
)
from armslength.languages.python import packages
from armslength.languages.python.project_files import Project, read_project
from armslength.sandbox.layout import PACKAGES, WORKSPACE
from armslength.study.config import PythonConfig
from armslength.trees import Entry, Tree

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
VERSION_FILE = "__version__ = version = {0!r}\n__version_tuple__ = version_tuple = (0, 0, 0)\n"
PYTEST_REQUIREMENT = re.compile(r"pytest([<>=~!].*)?")


def find_dependencies(checkout: Checkout, image: Image) -> Dependencies:
    prefix = _project_prefix(checkout)
    root = prefix.removesuffix("/")
    tree = trees.subtree(checkout.tree, root) if root else checkout.tree
    project = read_project(tree)

    interpreter = packages.describe_interpreter(image)
    name = canonicalize_name(project.name)
    if name and name in map(canonicalize_name, interpreter.installed):
        raise InputError(
            f"The sandbox has {project.name} installed, so an agent could read a later version "
            "of the project. Use --image with an image that does not have it."
        )

    import_path = [prefix + folder for folder in project.import_folders(tree)]
    if root:
        import_path.append(root)
    has_valid_name = re.fullmatch(r"\w[\w.-]*", name)
    table = {
        "path": import_path,
        "requirements": _pins(project, checkout, interpreter.version, image.architecture),
        "project": f"{project.name}=={project.version}" if has_valid_name else "",
        "entry_points": project.entry_points_text,
    }
    table = {key: value for key, value in table.items() if value}
    return Dependencies({"python": table}, _version_file(project, prefix))


def installation(config: PythonConfig, image: Image) -> Installation:
    installed = packages.Packages(
        python=packages.describe_interpreter(image).version,
        requirements=tuple(config.requirements),
        project=config.project,
        entry_points=config.entry_points,
    )
    folders = [f"{WORKSPACE}/{folder}" for folder in config.path]
    return Installation(installed, {"PYTHONPATH": ":".join([*folders, WORKSPACE, PACKAGES])})


def _project_prefix(checkout: Checkout) -> str:
    """The innermost folder around the change that has a project's files."""
    for folder in checkout.folders:
        if any(folder + name in checkout.tree for name in PROJECT_FILES):
            return folder
    return ""


def _pins(project: Project, checkout: Checkout, python: str, architecture: str) -> list[str]:
    def resolve(wanted: Sequence[str]) -> list[str]:
        if all(PYTEST_REQUIREMENT.fullmatch(line) for line in wanted):
            return []  # the sandbox has pytest
        name = canonicalize_name(project.name)
        return packages.resolve(wanted, name, checkout.date, python, architecture)

    needed = ["pytest", *project.requirements(project.needs), *checkout.extra_packages]
    for_tests = list(project.requirements(project.for_tests))
    if checkout.date < packages.wheels_appeared(python):  # that day's pytest may not run on it
        for_tests = [line for line in for_tests if Requirement(line).name not in packages.RUNNER]

    try:
        return resolve([*needed, *for_tests])
    except packages.Unresolvable:
        pass  # tools for development may be out of reach, and the tests may do without them
    try:
        return resolve(needed)
    except packages.Unresolvable as error:
        summary = f"its dependencies have no wheels for Python {python} here"
        raise DependenciesUnavailable(summary, str(error)) from None


def _version_file(project: Project, prefix: str) -> Tree:
    """The file that a build would write, if it is a module inside the project."""
    if not re.fullmatch(r"(\w[\w-]*/)*\w+\.py", project.version_file):
        return {}
    content = VERSION_FILE.format(project.version)
    return {prefix + project.version_file: Entry.of(content.encode())}
