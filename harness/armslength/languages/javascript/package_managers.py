"""Which of npm, pnpm and Yarn installs a project, in which version, and with which command."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from armslength.languages.javascript.sandboxed.js_packages import parse_manifest
from armslength.text_search import text_of
from armslength.trees import Tree

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
DECLARED = re.compile(r"(npm|pnpm|yarn)@(\d+\.\d+\.\d+(?:-[\w.]+)?)")
PNPM_FOR_LOCK = {"5.3": 6, "5.4": 7, "6.0": 8, "6.1": 8}  # later locks are read by 9 and on
PNPM_10_RELEASED = datetime(2025, 1, 7, tzinfo=UTC)
YARN_FOR_LOCK = {"4": "2", "5": "3.1", "6": "3", "8": "4.12"}  # a later one would rewrite it
NPM_BY_DATE = 'npm install --before="$BEFORE" --no-save'


@dataclass(frozen=True)
class NodePackageManager:
    """One project's package manager. Its commands are for a shell."""

    program: str
    releases: Sequence[str]  # packages that provide it. The first that runs is used
    install: str
    install_without_scripts: str  # for when that fails
    variables: Mapping[str, str] = field(default_factory=dict)
    offline_variables: Mapping[str, str] = field(default_factory=dict)
    preparation: str = ""


def manifest_of(files: Tree, path: str = "package.json") -> dict[str, Any]:
    entry = files.get(path)
    return parse_manifest(entry.read()) if entry and entry.kind == "file" else {}


def package_manager(files: Tree, date: datetime) -> NodePackageManager:
    declared = DECLARED.match(str(manifest_of(files).get("packageManager")))
    locks = {program: text_of(files[name]) for name, program in LOCK_FILES.items() if name in files}
    if declared and (declared[1] in locks or not locks):
        program, version = declared.groups()
    else:
        program, version = next(iter(locks), "npm"), ""
    if program not in locks:
        return _unlocked(program, version)
    if program == "pnpm":
        return _pnpm(version, locks[program], date)
    if program == "npm":
        return _npm(version)
    berry_lock = re.search(r"(?m)^__metadata:\s+version: (\d+)", locks[program])
    if berry_lock:
        return _yarn_berry(version, berry_lock[1])
    return _yarn_1(version)


def _npm(version: str) -> NodePackageManager:
    # `npm ci` also refuses a lock file that lags behind package.json, or whose peers conflict.
    return NodePackageManager(
        program="npm",
        releases=[f"npm@{version}"] if version else [],
        install="npm ci",
        install_without_scripts=f"{NPM_BY_DATE} --ignore-scripts --force",
    )


def _unlocked(program: str, version: str) -> NodePackageManager:
    """Only npm can install as of a date. The project's own manager still runs its scripts."""
    releases = []
    if version:
        releases = [
            f"{program}@{version}",
            *{"pnpm": ["pnpm@10"], "yarn": ["yarn@1"]}.get(program, []),
        ]
    variables = {"SKIP_YARN_COREPACK_CHECK": "1"}
    fallback = _npm("").install_without_scripts
    return NodePackageManager(program, releases, NPM_BY_DATE, fallback, variables)


def _pnpm(version: str, lock: str, date: datetime) -> NodePackageManager:
    lock_format = re.search(r"lockfileVersion: '?([\d.]+)", lock)
    if lock_format and lock_format[1] in PNPM_FOR_LOCK:
        majors = [PNPM_FOR_LOCK[lock_format[1]]]
    else:
        majors = [10, 9] if date >= PNPM_10_RELEASED else [9]
    # With links into the store, an install script could change what later installs get.
    install = (
        "pnpm install --frozen-lockfile --store-dir=/opt/cache/pnpm --package-import-method=copy"
        " --config.engine-strict=false --reporter=append-only"
    )
    releases = [f"pnpm@{each}" for each in (version, *majors) if each]
    preparation = ""
    if version and int(version.partition(".")[0]) > 10:
        # It ignores these, so its lock file lacks them. If pnpm 10 stands in, that would object.
        preparation = "delete_from_manifest resolutions pnpm"
    return NodePackageManager(
        "pnpm", releases, install, f"{install} --ignore-scripts", preparation=preparation
    )


def _yarn_1(version: str) -> NodePackageManager:
    install = (
        "yarn install --frozen-lockfile --non-interactive --no-progress"
        ' --cache-folder /opt/cache/yarn --registry "$npm_config_registry"'
    )
    return NodePackageManager(
        program="yarn",
        releases=[f"yarn@{version}", "yarn@1"] if version else ["yarn@1"],
        install=install,
        install_without_scripts=f"{install} --ignore-scripts",
        variables={"YARN_IGNORE_ENGINES": "true", "YARN_DISABLE_SELF_UPDATE_CHECK": "true"},
        preparation="use_own_registry_in_yarn_lock",
    )


def _yarn_berry(version: str, lock_format: str) -> NodePackageManager:
    fitting = YARN_FOR_LOCK.get(lock_format, "latest")
    install = (
        "YARN_GLOBAL_FOLDER=/opt/cache/berry YARN_ENABLE_GLOBAL_CACHE=true"
        ' YARN_HTTP_PROXY="$http_proxy" YARN_HTTPS_PROXY="$https_proxy"'
        ' YARN_NPM_REGISTRY_SERVER="${npm_config_registry%/}"'
        " YARN_UNSAFE_HTTP_WHITELIST='*' yarn install --immutable"
    )
    return NodePackageManager(
        program="yarn",
        releases=[f"@yarnpkg/cli-dist@{each}" for each in (version, fitting) if each],
        install=install,
        install_without_scripts=f"{install} --mode=skip-build",
        # Plug'n'Play would need the cache, which no task sees. The lock file is the same for both.
        variables={"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_TELEMETRY": "0"},
        offline_variables={"YARN_ENABLE_NETWORK": "0"},
    )
