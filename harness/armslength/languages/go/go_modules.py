"""Go modules, with go.work and vendor/."""

import hashlib
import json
import posixpath
import re
from collections.abc import Sequence
from datetime import UTC
from importlib.resources import files

from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.languages.go import go_mod, go_settings
from armslength.languages.go.sandboxed.run_go_tests import is_ignored
from armslength.sandbox.layout import PACKAGES
from armslength.sandbox.toolchains import WantedToolchain
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

HOME = f"{PACKAGES}/go"
USUAL_GO = (1, 26)  # for an image. It builds what earlier versions did
MOST_OTHER_MODULES = 10
# Go may have fetched the version that go.mod asks for. Trials get that one, with no look-up.
INSTALL = f"""\
root=$(go env GOROOT)
ln -s "$root" {HOME}/root
python3 -I {HOME}/install.py {HOME}/install.json
rm {HOME}/install.py {HOME}/install.json
"""
FLAGS = "-buildvcs=false -modcacherw"
# By default Go runs a compiler for each core, which on a large machine is beyond a trial's memory.
TRIAL_FLAGS = "-p=2"
# Each program's module, and its package there.
TOOLS = {
    "gci": ("github.com/daixiang0/gci", ""),
    "gofumpt": ("mvdan.cc/gofumpt", ""),
    "goimports": ("golang.org/x/tools", "/cmd/goimports"),
    "golangci-lint": ("github.com/golangci/golangci-lint/v2", "/cmd/golangci-lint"),
    "gotestsum": ("gotest.tools/gotestsum", ""),
    "mockgen": ("go.uber.org/mock", "/mockgen"),
    "revive": ("github.com/mgechev/revive", ""),
    "staticcheck": ("honnef.co/go/tools", "/cmd/staticcheck"),
    "stringer": ("golang.org/x/tools", "/cmd/stringer"),
    "task": ("github.com/go-task/task/v3", "/cmd/task"),
}
RECIPES = re.compile(r"(?i)(gnu)?makefile|justfile|taskfile\.ya?ml|\.github/workflows/.*")
# As in `tool@v1.2.3`, `TOOL_VERSION := v1.2`, or the `version` that a workflow gives its action.
PIN = r"(?:@|[-_]version\W+|-action@.*\n(?:.*\n){0,4}?\s*version:\W+)v?(\d+\.\d+(?:\.\d+)?)"
LINTER_SETTINGS = re.compile(r"\.golangci\.(ya?ml|toml|json)")

TOO_OLD = re.compile(r"requires go >= (\S+) \(running go ([^\s;)]+)")
NOT_FOUND = re.compile(
    r"(?m)^(?:go: )?(\S+?)@\S+: (?:.*\n\t)?.*"
    r"(40[134] |410 |reading file:|git ls-remote|unrecognized import path|unknown revision)"
)
OUTSIDE = re.compile(r"replaced by (\S+)\): reading|cannot load module (\S+) listed in go\.work")
NO_LIBRARY = re.compile(
    r"fatal error: (\S+): No such file|Package '?([\w.+-]+)'?,? .*not found|cannot find (-l[\w+-]+)"
    r'|"(gcc|g\+\+|pkg-config)"(?:: executable file)? not found'
)


class GoModules(Ecosystem):
    """The go command downloads what go.mod names, and builds it once for all of a task's trials."""

    project_files = ("go.mod", "go.work")
    dependency_files = ("go.mod", "go.work", "**/vendor/modules.txt")
    needs_project_file = True
    known_tools = tuple(TOOLS)
    why_slow = (
        "It compiles the project's modules and the layer's tools. In a large project that can "
        "take ten minutes on two cores, so use a machine with more if you can. A tool such as "
        "golangci-lint takes minutes by itself, unless bubblewrap finds yours on the PATH."
    )

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str | None:
        """A module's own folder, or that of the go.work above it."""
        for folder in folders:
            if posixpath.join(folder, "go.work") in tree:
                return folder
        return super().project_folder(tree, folders)

    def dependency_key(self, files: Tree) -> str:
        """go.sum adds nothing: a module is downloaded whether or not it is imported yet."""
        wanted = {}
        for path, entry in files.items():
            is_list = path.endswith("modules.txt")
            if is_list or not is_ignored(path):
                found = go_mod.directives(text_of(entry))
                wanted[path] = sorted(each for each in found if each[0] != "retract")
        return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()

    def toolchain(self, project: ProjectToInstall) -> WantedToolchain:
        needed = go_mod.go_needed(project.files)
        major, minor = max(needed[:2], USUAL_GO)
        own_modules = go_mod.module_paths(project.tree)
        return WantedToolchain(
            image=f"golang:{major}.{minor}",
            find_local=lambda: go_settings.local_go(
                go_settings.read_settings(), needed, project.tools, own_modules
            ),
        )

    def registries(self) -> Registries:
        return go_settings.go_registries(go_settings.read_settings())

    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        members = go_mod.workspace_members(project.files) or ["."]
        own = {posixpath.normpath(posixpath.join(project.folder, each)) for each in members}
        others = [each for each in go_mod.module_folders(project.tree) if (each or ".") not in own]
        settings = {
            "patterns": [f"./{member}/..." for member in members],
            "other_modules": others[:MOST_OTHER_MODULES],
            "own_modules": sorted(go_mod.module_paths(project.tree)),
            "packages": list(project.packages),
            "tools": {name: _tool(name, project) for name in project.tools if name in TOOLS},
            "date": f"{project.date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "uses_race": "-race" in _recipes(project.tree),
        }
        program = (
            files("armslength.languages.go.sandboxed") / "install_go_modules.py"
        ).read_bytes()
        # The user's other flags are about their own machine.
        tags = re.findall(r"-tags=\S+", go_settings.read_settings().get("GOFLAGS", ""))
        flags = " ".join([FLAGS, *tags])
        return InstallPlan(
            script=INSTALL,
            files={
                "go/install.py": Entry.of(program),
                "go/install.json": Entry.of(json.dumps(settings).encode()),
            },
            variables={
                "GOPATH": HOME,
                "GOMODCACHE": f"{HOME}/pkg/mod",
                "GOCACHE": f"{HOME}/builds",
                "GOFLAGS": flags,
            },
            offline_variables={
                "GOFLAGS": f"{flags} {TRIAL_FLAGS}",
                "GOPROXY": "off",
                "GOSUMDB": "off",
                "GOTOOLCHAIN": "local",
            },
            programs=[f"{HOME}/root/bin", f"{HOME}/bin"],
        )

    def explain_failure(self, output: str) -> DependenciesUnavailable | None:
        if found := TOO_OLD.search(output):
            return go_settings.too_old(found[1], found[2])
        if found := OUTSIDE.search(output):
            return DependenciesUnavailable(
                "it needs a module from outside the repository",
                f"Its settings name the folder {found[1] or found[2]}, which a task does not have. "
                "Require a released version of that module, or commit a vendor folder.",
            )
        if found := NO_LIBRARY.search(output):
            return DependenciesUnavailable(
                "it needs a system package",
                f"Its C code needs {next(filter(None, found.groups()))}. Install the package that "
                "has it: on this machine for bubblewrap, or with --setup for Docker.",
            )
        if found := NOT_FOUND.search(output):
            return DependenciesUnavailable(
                "it needs a module that your GOPROXY does not serve",
                f"{found[1]} could not be fetched. An install gets none of your credentials. For a "
                "private module, use a proxy that needs no login, or commit a vendor folder.",
            )
        return None


def _tool(name: str, project: ProjectToInstall) -> tuple[str, str, str]:
    """Its module, its package, and the version that the project asks for, if any."""
    module, package = TOOLS[name]
    if name == "golangci-lint":
        # Neither of its major versions reads the other's settings, and only the second's say so.
        for path, entry in {**project.tree, **project.files}.items():
            if LINTER_SETTINGS.fullmatch(path) and not re.search(r"version\W+2", text_of(entry)):
                module = module.removesuffix("/v2")
    spelling = re.escape(name).replace("\\-lint", "(?:[-_]lint)?")
    pin = re.search(f"(?i){spelling}{PIN}", _recipes(project.tree))
    return module, module + package, f"v{pin[1]}" if pin else ""


def _recipes(tree: Tree) -> str:
    """The text of the files that say how the project is tested and linted."""
    return "\n".join(text_of(tree[path]) for path in sorted(tree) if RECIPES.fullmatch(path))
