"""What a Python project's files declare that it needs. None of them is run."""

import ast
import configparser
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from armslength import trees
from armslength.text_search import text_of
from armslength.trees import Tree

TEST_GROUPS = ("test", "tests", "testing")
SOURCE_FOLDERS = ("src", "lib")
NO_VERSION = "0.0.0"
# Such as requirements.txt, requirements-test.in, dev_requirements.txt or requirements/base.txt.
REQUIREMENTS_FILE = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_/](\w+))?\.(txt|in)")
# A comment, an option, a line's continuation, or a version that a template fills in.
AFTER_REQUIREMENT = re.compile(r"(^|\s)(#|--|\\)|== ?\{\{")
STATED_VERSION = re.compile(r"""__version__ = ["'](\d.*)["']""")


@dataclass
class Project:
    """A Python project, as its pyproject.toml, setup files and requirements files describe it."""

    name: str = ""
    version: str = ""
    needs: list[str] = field(default_factory=list)
    extras: dict[str, list[Any]] = field(default_factory=dict)  # with its dependency groups
    entry_points: dict[str, dict[str, str]] = field(default_factory=dict)
    version_file: str = ""  # that a build would write
    workspace: list[str] = field(default_factory=list)  # patterns for the folders of its members
    members: dict[str, "Project"] = field(default_factory=dict)  # by folder

    def requirements(self, lines: Iterable[Any], seen: tuple[str, ...] = ()) -> Iterator[str]:
        """Those to get from an index. The project's own name stands for the extras it lists."""
        for line in lines:
            groups = []
            if isinstance(line, dict):  # {include-group = "name"}
                groups = list(line.values())
            wanted = _parse_requirement(str(line))
            if wanted and canonicalize_name(wanted.name) == canonicalize_name(self.name):
                groups = sorted(wanted.extras)
            elif wanted:
                yield from self._from_index(wanted, seen)
            for group in groups:
                if group not in seen:
                    yield from self.requirements(self.extras.get(group, ()), (*seen, group))

    def _from_index(self, wanted: Requirement, seen: tuple[str, ...]) -> Iterator[str]:
        """The requirement itself, or for a member of the workspace, what that member needs."""
        for member in self.members.values():
            if canonicalize_name(member.name) == canonicalize_name(wanted.name):
                if member.name not in seen:
                    yield from self.requirements(member.needs, (*seen, member.name))
                return
        if not wanted.url:
            yield str(wanted)

    def import_folders(self, tree: Tree) -> list[str]:
        """Those to import from, beside the root: its own, and those of members that it uses."""
        needed = canonicalize_name(" ".join(map(str, (*self.needs, *self.for_tests))))
        member_roots = []
        for root, member in self.members.items():
            if canonicalize_name(member.name) in needed:
                member_roots.append(root)

        source_folders = []
        for root in ("", *member_roots):
            for name in SOURCE_FOLDERS:
                folder = f"{root}/{name}".lstrip("/")
                is_package = f"{folder}/__init__.py" in tree
                if not is_package and any(path.startswith(f"{folder}/") for path in tree):
                    source_folders.append(folder)
        return [*member_roots, *source_folders]

    @property
    def for_tests(self) -> list[Any]:
        lines = []
        for group in TEST_GROUPS:
            lines += self.extras.get(group, [])
        return lines or self.extras.get("dev", [])

    @property
    def entry_points_text(self) -> str:
        """As entry_points.txt has them."""
        lines = []
        for group, entries in self.entry_points.items():
            if not entries:
                continue
            lines.append(f"[{group}]\n")
            for name, target in entries.items():
                lines.append(f"{name} = {target}\n")
        return "".join(lines)


def read_project(tree: Tree) -> Project:
    project = Project()
    readers = {
        "setup.py": _read_setup_py,
        "setup.cfg": _read_setup_cfg,
        "pyproject.toml": _read_pyproject,
    }
    for name, read in readers.items():
        text = text_of(tree[name]) if name in tree else ""
        # What cannot be read shows later, as tests that cannot import it.
        with suppress(SyntaxError, ValueError, TypeError, AttributeError, configparser.Error):
            read(project, text)
    _read_requirements_files(project, tree)
    _read_members(project, tree)
    project.version = project.version or _version_in_source(project.name, tree)
    if not re.fullmatch(r"\d[\w.!+]*", project.version):
        project.version = NO_VERSION
    return project


def _parse_requirement(line: str) -> Requirement | None:
    try:
        return Requirement(AFTER_REQUIREMENT.split(line)[0].strip())
    except InvalidRequirement:
        return None


def _read_requirements_files(project: Project, tree: Tree) -> None:
    for path, entry in tree.items():
        found = REQUIREMENTS_FILE.fullmatch(path)
        if not found:
            continue
        if f"{path[:-3]}in" in tree:  # it is only the lock file of that one
            continue
        group = found[1] or found[2]
        lines = text_of(entry).splitlines()
        if group and group != "base":
            project.extras.setdefault(group, []).extend(lines)
        elif not project.needs:
            project.needs = lines


def _read_members(project: Project, tree: Tree) -> None:
    for path in tree:
        if not path.endswith("/pyproject.toml"):
            continue
        folder = path.removesuffix("/pyproject.toml")
        if any(fnmatchcase(folder, pattern) for pattern in project.workspace):
            project.members[folder] = read_project(trees.subtree(tree, folder))


def _version_in_source(project_name: str, tree: Tree) -> str:
    module = canonicalize_name(project_name).replace("-", "_")
    for path in (f"src/{module}/__init__.py", f"{module}/__init__.py", f"{module}.py"):
        if path not in tree:
            continue
        stated = STATED_VERSION.search(text_of(tree[path]))
        if stated:
            return stated[1]
    return ""


def _read_setup_py(project: Project, text: str) -> None:
    given = _keyword_arguments(ast.parse(text))
    project.name = given.get("name", "")
    project.version = given.get("version", "")
    project.needs = list(given.get("install_requires", ()))
    project.extras = {name: list(lines) for name, lines in given.get("extras_require", {}).items()}
    project.extras.setdefault("tests", []).extend(given.get("tests_require", ()))
    for group, lines in given.get("entry_points", {}).items():
        project.entry_points[group] = _assignments(lines)


def _keyword_arguments(module: ast.Module) -> dict[str | None, Any]:
    """Those of any call that are literals, or top-level variables that hold one."""
    variables = {}
    for statement in module.body:
        if not isinstance(statement, ast.Assign):
            continue
        for target in statement.targets:
            if isinstance(target, ast.Name):
                variables[target.id] = statement.value

    arguments: dict[str | None, Any] = {}
    for node in ast.walk(module):
        if not isinstance(node, ast.keyword):
            continue
        value = node.value
        if isinstance(value, ast.Name):
            value = variables.get(value.id, value)
        with suppress(ValueError):
            arguments.setdefault(node.arg, ast.literal_eval(value))
    return arguments


def _assignments(lines: Iterable[str]) -> dict[str, str]:
    return dict(re.findall(r"([\w.-]+) *= *(\S+)", "\n".join(lines)))


def _read_setup_cfg(project: Project, text: str) -> None:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    sections = {name: dict(section) for name, section in parser.items()}
    metadata = sections.get("metadata", {})
    project.name = metadata.get("name", project.name)
    version = metadata.get("version", "")
    if version[:1].isdigit():  # and not "attr: package.__version__"
        project.version = version
    project.needs += sections.get("options", {}).get("install_requires", "").splitlines()
    for name, lines in sections.get("options.extras_require", {}).items():
        project.extras[name] = lines.splitlines()
    for group, lines in sections.get("options.entry_points", {}).items():
        project.entry_points[group] = _assignments([lines])


def _table(document: Mapping[str, Any], dotted_name: str) -> Any:
    table = document
    for key in dotted_name.split("."):
        table = table.get(key, {})
    return table


def _read_pyproject(project: Project, text: str) -> None:
    document = tomllib.loads(text)
    declared = _table(document, "project")
    poetry = _table(document, "tool.poetry")
    project.name = declared.get("name") or poetry.get("name") or project.name
    project.version = declared.get("version") or poetry.get("version") or project.version

    # Poetry writes version ranges in its own way, so the commit's date stands in for them.
    poetry_needs = poetry.get("dependencies", {}).keys() - {"python"}
    project.needs += [*declared.get("dependencies", ()), *poetry_needs]
    for hook in _table(document, "tool.hatch.metadata.hooks").values():
        project.needs += hook.get("dependencies", ())
    project.workspace = _table(document, "tool.uv.workspace").get("members", [])

    groups = list(declared.get("optional-dependencies", {}).items())
    groups += _table(document, "dependency-groups").items()
    for name, group in poetry.get("group", {}).items():
        groups.append((name, group.get("dependencies", ())))
    groups.append(("dev", poetry.get("dev-dependencies", ())))
    groups.append(("dev", _table(document, "tool.uv").get("dev-dependencies", ())))
    for name, lines in groups:
        project.extras.setdefault(name, []).extend(lines)

    project.entry_points |= declared.get("entry-points", {})
    project.entry_points.setdefault("console_scripts", {}).update(declared.get("scripts", {}))
    scm = _table(document, "tool.setuptools_scm")
    vcs = _table(document, "tool.hatch.build.hooks.vcs")
    project.version_file = (
        scm.get("version_file") or scm.get("write_to") or vcs.get("version-file", "")
    )
