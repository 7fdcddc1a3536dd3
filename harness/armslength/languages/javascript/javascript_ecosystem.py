"""Installing a JavaScript project's dependencies with its own package manager."""

import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import Any

from armslength import trees
from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.languages.javascript.node_toolchain import VERSION_FILES, node_for
from armslength.languages.javascript.npm_registries import npm_registries
from armslength.languages.javascript.package_managers import (
    LOCK_FILES,
    manifest_of,
    package_manager,
)
from armslength.languages.javascript.sandboxed.js_packages import DEPENDENCY_FIELDS, table_in
from armslength.languages.javascript.sandboxed.js_test_files import NEVER_TESTS
from armslength.languages.javascript.sandboxed_files import files_for_install
from armslength.sandbox.layout import PACKAGES, WORKSPACE
from armslength.sandbox.toolchains import WantedToolchain
from armslength.trees import Tree

TOOLS = {
    "biome": "@biomejs/biome",
    "eslint": "eslint",
    "oxlint": "oxlint",
    "prettier": "prettier",
    "tsc": "typescript",
    "tsx": "tsx",
}
INSTALL_FIELDS = (
    *DEPENDENCY_FIELDS,
    *("name", "bin", "workspaces", "overrides", "resolutions", "dependenciesMeta", "pnpm"),
    *("packageManager", "engines", "volta"),
)
INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
VARIABLES = {
    "npm_config_prefix": f"{PACKAGES}/tools",  # npx finds the added tools there
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}
OFFLINE_VARIABLES = {
    "npm_config_offline": "true",
    "TURBO_TELEMETRY_DISABLED": "1",
    "NX_DAEMON": "false",
}
# A sign in the output, the cause, and the remedy. The first that fits is given.
FAILURES = (
    (
        r"EUNSUPPORTEDPROTOCOL",
        "it has no lock file of npm, pnpm or Yarn, and npm cannot read its dependencies",
        "Bun and Deno are not supported. Give --image, --setup and --test-command.",
    ),
    (
        r"OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|lockfile needs to be updated|YN0028",
        "its lock file does not match its package.json",
        "Commit an up-to-date lock file. Only later commits can become tasks.",
    ),
    (
        r"git ls-remote|git dep preparation|codeload\.|ERR_PNPM_GIT",
        "a dependency comes from a git repository",
        "Allow its hosts with --install-host. It must be public, and reachable by HTTPS.",
    ),
    (
        r"\bE401\b|FETCH_401|401 Unauthorized|YN0041",
        "a dependency is in a registry that needs a login",
        "An install gets no token, since its scripts could read it. Set npm to a mirror that "
        "needs none, or give --image, --setup and --test-command.",
    ),
    (
        r"\bE404\b|\bETARGET\b|FETCH_404|NO_MATCHING_VERSION|404 Not Found|YN0035",
        "a dependency is not in the registry",
        "If it is private, name its scope's registry in your ~/.npmrc.",
    ),
    (
        r"EBADDEVENGINES|UNSUPPORTED_ENGINE|LOCKFILE_BREAKING_CHANGE|armslength: no version of",
        "its package manager cannot be installed for this version of Node.js",
        "Install the Node.js that the project asks for, or use --sandbox docker.",
    ),
)


class JavaScriptEcosystem(Ecosystem):
    """npm, pnpm and Yarn."""

    project_files = ("package.json",)
    dependency_files = (
        *("package.json", *LOCK_FILES, *VERSION_FILES, "pnpm-workspace.yaml", ".pnpmfile.*"),
        *(".npmrc", ".yarnrc", ".yarnrc.yml", "**/patches/*.patch", "*.prisma"),
    )
    known_tools = tuple(TOOLS)
    yields_to_own_runner = True

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str | None:
        """The nearest with a lock file. Or else the workspace's root, or the nearest package."""
        packages = [each for each in folders if posixpath.join(each, "package.json") in tree]
        for folder in packages:
            if any(posixpath.join(folder, name) in tree for name in LOCK_FILES):
                return folder
        for folder in packages:
            if "workspaces" in manifest_of(tree, posixpath.join(folder, "package.json")):
                return folder
        return next(iter(packages), None)

    def dependency_key(self, files: Tree) -> str:
        manifests = {}
        others = {}
        for path, entry in trees.files(files).items():
            name = posixpath.basename(path)
            if name == "package.json":
                if not NEVER_TESTS.fullmatch(path):
                    manifests[path] = _what_is_installed(manifest_of(files, path))
            elif name == "package-lock.json":
                manifests[path] = _without_own_versions(manifest_of(files, path))
            else:
                others[path] = entry
        text = json.dumps([manifests, trees.digest(others)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def toolchain(self, project: ProjectToInstall) -> WantedToolchain:
        return node_for(project)

    def registries(self) -> Registries:
        return npm_registries()

    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        manager = package_manager(project.files, project.date)
        lines = [
            f"BEFORE={project.date.isoformat()}",
            f". {PACKAGES}/sandboxed/install.sh",
            shlex.join(["get_manager", manager.program, *manager.releases]),
            manager.preparation,
            shlex.join(["install_with", manager.install, manager.install_without_scripts]),
        ]
        lines += [shlex.join(["add_package", package]) for package in project.packages]
        for tool in project.tools:
            lines.append(f"[ -e node_modules/.bin/{tool} ] || add_tool {TOOLS[tool]}")
        own_programs = posixpath.join(WORKSPACE, project.folder, "node_modules/.bin")
        added_programs = [f"{PACKAGES}/extra/bin", f"{PACKAGES}/tools/bin"]
        return InstallPlan(
            script="\n".join(lines),
            files=files_for_install(),
            variables={**VARIABLES, **manager.variables},
            offline_variables={**OFFLINE_VARIABLES, **manager.offline_variables},
            programs=[f"{PACKAGES}/bin", own_programs, *added_programs],
        )

    def explain_failure(self, output: str) -> DependenciesUnavailable | None:
        for sign, cause, remedy in FAILURES:
            if re.search(sign, output):
                return DependenciesUnavailable(cause, remedy)
        return None


def _what_is_installed(manifest: dict[str, Any]) -> dict[str, Any]:
    scripts = table_in(manifest, "scripts")
    kept = {name: manifest.get(name) for name in INSTALL_FIELDS}
    return {**kept, "scripts": [scripts.get(name) for name in INSTALL_SCRIPTS]}


def _without_own_versions(lock: dict[str, Any]) -> dict[str, Any]:
    """npm's lock file repeats the version of each of the project's packages."""
    lock.pop("version", None)
    packages = lock.get("packages")
    for folder, package in packages.items() if isinstance(packages, dict) else ():
        if "node_modules/" not in folder and isinstance(package, dict):
            package.pop("version", None)
    return lock
