"""What a Python project declares that it needs. None of its files is run."""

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

FOR_TESTS = ("test", "tests", "testing")
SOURCE_FOLDERS = ("src", "lib")
NO_VERSION = "0.0.0"


@dataclass
class Project:
    name: str = ""
    version: str = ""
    needs: list[str] = field(default_factory=list)
    extras: dict[str, list[Any]] = field(default_factory=dict)
    entry_points: dict[str, dict[str, str]] = field(default_factory=dict)
    version_file: str = ""  # that a build would write
    workspace: list[str] = field(default_factory=list)  # patterns for the folders of its members
    members: dict[str, "Project"] = field(default_factory=dict)  # by folder

    def requirements(self, lines: Iterable[Any], seen: tuple[str, ...] = ()) -> Iterator[str]:
        """Those from an index. The project itself stands for its extras."""
        for line in lines:
            groups = list(line.values()) if isinstance(line, dict) else []
            with suppress(InvalidRequirement):
                wanted = Requirement(re.split(r"(^|\s)(#|--|\\)|== ?\{\{", str(line))[0].strip())
                if canonicalize_name(wanted.name) == canonicalize_name(self.name):
                    groups = sorted(wanted.extras)
                elif member := self._member(wanted.name):
                    if member.name not in seen:
                        yield from self.requirements(member.needs, (*seen, member.name))
                elif not wanted.url:
                    yield str(wanted)
            for group in (group for group in groups if group not in seen):
                yield from self.requirements(self.extras.get(group, ()), (*seen, group))

    def _member(self, name: str) -> "Project | None":
        return next(
            (
                m
                for m in self.members.values()
                if canonicalize_name(m.name) == canonicalize_name(name)
            ),
            None,
        )

    def folders(self, tree: Tree) -> list[str]:
        """Those to import from, beside the root: its own, and those of members that it uses."""
        used = canonicalize_name(" ".join(map(str, (*self.needs, *self.for_tests))))
        roots = [
            root for root, member in self.members.items() if canonicalize_name(member.name) in used
        ]
        inner = [f"{root}/{name}".lstrip("/") for root in ("", *roots) for name in SOURCE_FOLDERS]
        return roots + [
            folder
            for folder in inner
            if f"{folder}/__init__.py" not in tree and any(p.startswith(f"{folder}/") for p in tree)
        ]

    @property
    def for_tests(self) -> list[Any]:
        named = [line for group in FOR_TESTS for line in self.extras.get(group, ())]
        return named or self.extras.get("dev", [])

    @property
    def entry_points_text(self) -> str:
        return "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in self.entry_points.items()
            if entries
        )


def read_project(tree: Tree) -> Project:
    project = Project()
    for name, read in (
        ("setup.py", _setup_py),
        ("setup.cfg", _setup_cfg),
        ("pyproject.toml", _toml),
    ):
        # What cannot be read shows later, as tests that cannot import it.
        with suppress(SyntaxError, ValueError, TypeError, AttributeError, configparser.Error):
            read(project, text_of(tree[name]) if name in tree else "")
    for path, entry in tree.items():
        listed = re.fullmatch(r"(?:(\w+)[-_/])?requirements(?:[-_/](\w+))?\.(txt|in)", path)
        if listed and f"{path[:-3]}in" not in tree:  # a .txt beside it is only its lock
            if (group := listed[1] or listed[2]) not in (None, "base"):
                project.extras.setdefault(group, []).extend(text_of(entry).splitlines())
            elif not project.needs:
                project.needs = text_of(entry).splitlines()
    for folder in (
        p.removesuffix("/pyproject.toml") for p in tree if p.endswith("/pyproject.toml")
    ):
        if any(fnmatchcase(folder, pattern) for pattern in project.workspace):
            project.members[folder] = read_project(trees.subtree(tree, folder))
    module = canonicalize_name(project.name).replace("-", "_")
    for path in (f"src/{module}/__init__.py", f"{module}/__init__.py", f"{module}.py"):
        stated = (
            re.findall(r"""__version__ = ["'](\d.*)["']""", text_of(tree[path]))
            if path in tree
            else []
        )
        project.version = project.version or next(iter(stated), "")
    if not re.fullmatch(r"\d[\w.!+]*", project.version):
        project.version = NO_VERSION
    return project


def _setup_py(project: Project, text: str) -> None:
    module = ast.parse(text)
    assigned = {
        target.id: node.value
        for node in module.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    given: dict[str | None, Any] = {}
    for node in (node for node in ast.walk(module) if isinstance(node, ast.keyword)):
        with suppress(ValueError):
            value = ast.literal_eval(assigned.get(getattr(node.value, "id", ""), node.value))
            given.setdefault(node.arg, value)
    project.name = given.get("name", "")
    project.version = given.get("version", "")
    project.needs = list(given.get("install_requires", ()))
    project.extras = {name: list(lines) for name, lines in given.get("extras_require", {}).items()}
    project.extras.setdefault("tests", []).extend(given.get("tests_require", ()))
    for group, lines in given.get("entry_points", {}).items():
        project.entry_points[group] = _assignments(lines)


def _assignments(lines: Iterable[str]) -> dict[str, str]:
    return dict(re.findall(r"([\w.-]+) *= *(\S+)", "\n".join(lines)))


def _setup_cfg(project: Project, text: str) -> None:
    (settings := configparser.RawConfigParser(strict=False)).read_string(text)
    sections = {name: dict(section) for name, section in settings.items()}
    project.name = sections.get("metadata", {}).get("name", project.name)
    version = sections.get("metadata", {}).get("version", "")
    project.version = version if version[:1].isdigit() else project.version
    project.needs += sections.get("options", {}).get("install_requires", "").splitlines()
    for name, lines in sections.get("options.extras_require", {}).items():
        project.extras[name] = lines.splitlines()
    for group, lines in sections.get("options.entry_points", {}).items():
        project.entry_points[group] = _assignments([lines])


def _table(table: Mapping[str, Any], *keys: str) -> Any:
    return _table(table.get(keys[0], {}), *keys[1:]) if keys else table


def _toml(project: Project, text: str) -> None:
    data = tomllib.loads(text)
    about = data.get("project", {})
    poetry = _table(data, "tool", "poetry")
    project.name = about.get("name") or poetry.get("name") or project.name
    project.version = about.get("version") or poetry.get("version") or project.version
    # Poetry's ranges are its own, and the commit's date stands in for them.
    project.needs += [
        *about.get("dependencies", ()),
        *poetry.get("dependencies", {}).keys() - {"python"},
    ]
    for hook in _table(data, "tool", "hatch", "metadata", "hooks").values():
        project.needs += hook.get("dependencies", ())
    project.workspace = _table(data, "tool", "uv", "workspace").get("members", [])
    groups = [
        *about.get("optional-dependencies", {}).items(),
        *data.get("dependency-groups", {}).items(),
        *((name, group.get("dependencies", ())) for name, group in poetry.get("group", {}).items()),
        ("dev", poetry.get("dev-dependencies", ())),
        ("dev", _table(data, "tool", "uv").get("dev-dependencies", ())),
    ]
    for name, lines in groups:
        project.extras.setdefault(name, []).extend(lines)
    project.entry_points |= about.get("entry-points", {})
    project.entry_points.setdefault("console_scripts", {}).update(about.get("scripts", {}))
    scm = _table(data, "tool", "setuptools_scm")
    vcs = _table(data, "tool", "hatch", "build", "hooks", "vcs")
    project.version_file = (
        scm.get("version_file") or scm.get("write_to") or vcs.get("version-file", "")
    )
