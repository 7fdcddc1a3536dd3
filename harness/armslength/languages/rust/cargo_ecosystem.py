"""Installing a Rust project's dependencies with cargo."""

import json
import posixpath
import shlex
import shutil
from collections.abc import Sequence
from datetime import UTC
from importlib import resources
from pathlib import Path

from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.languages.rust import (
    cargo_failures,
    cargo_manifests,
    cargo_registries,
    rust_toolchains,
)
from armslength.languages.rust.cargo_manifests import LOCK_FILE, MANIFEST, TOOLCHAIN_FILES
from armslength.sandbox.layout import PACKAGES
from armslength.sandbox.toolchains import WantedToolchain
from armslength.trees import Entry, Tree

SCRIPTS = ("link_toolchain.sh", "install_crates.py")
# Whether each is compiled if the user has no build of it. nextest would take many minutes.
TOOLS = {"cargo-insta": True, "cargo-nextest": False, "just": True}
VARIABLES = {
    "CARGO_HOME": f"{PACKAGES}/cargo",
    "CARGO_TARGET_DIR": f"{PACKAGES}/target",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_PROFILE_TEST_DEBUG": "0",
    "CARGO_INCREMENTAL": "1",  # or cargo turns it off where CI is set
    "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
    "CARGO_CACHE_AUTO_CLEAN_FREQUENCY": "never",  # a trial could not download them again
    "RUSTC_WRAPPER": "",  # a project's settings may name sccache
}
OFFLINE_VARIABLES = {
    "CARGO_NET_OFFLINE": "true",
}


class Cargo(Ecosystem):
    """It downloads all that a workspace locks, and compiles what the task's packages need."""

    project_files = (MANIFEST,)
    needs_project_file = True
    dependency_files = (MANIFEST, LOCK_FILE, *TOOLCHAIN_FILES, "**/.cargo/config*")
    known_tools = tuple(TOOLS)
    why_slow = (
        "It compiles every crate that the tests need. In a large project that can take ten "
        "minutes on two cores, so use a machine with more if you can."
    )

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str | None:
        return cargo_manifests.workspace_folder(tree, folders)

    def members(self, files: Tree, paths: Sequence[str]) -> list[str]:
        folders = {cargo_manifests.package_folder(path, files) for path in paths}
        return sorted(folder or "." for folder in folders if folder is not None)

    def dependency_key(self, files: Tree) -> str:
        return cargo_manifests.dependency_key(files)

    def toolchain(self, project: ProjectToInstall) -> WantedToolchain:
        channel = cargo_manifests.pinned_channel(project.tree, project.folder)
        least = cargo_manifests.least_version(project.files, project.members)
        image = rust_toolchains.image_for(channel)
        return WantedToolchain(image, lambda: rust_toolchains.find_local(channel, least))

    def registries(self) -> Registries:
        return cargo_registries.registries()

    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        # The project may be one of these very tools, and any build of it may have the answer.
        own = cargo_manifests.package_names(project.tree)
        tools = {name: TOOLS[name] for name in project.tools if name in TOOLS.keys() - own}
        for package in project.packages:
            if package.partition("@")[0] in own:
                raise DependenciesUnavailable(
                    "--package names the project itself",
                    f"An agent could find the answer in {package}. Leave it out.",
                )

        files = {"cargo/config.toml": Entry.of(cargo_registries.sandbox_settings())}
        for name in SCRIPTS:
            files[f"install/{name}"] = Entry.of(
                resources.files(__package__).joinpath(name).read_bytes()
            )
        for name in tools:
            if program := _users_own(name):
                files[f"bin/{name}"] = program
        wanted = {
            "date": f"{project.date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "members": list(project.members),
            "tools": tools,
            "packages": list(project.packages),
        }
        channel = cargo_manifests.pinned_channel(project.tree, project.folder)
        folder = posixpath.join(PACKAGES, "install")
        commands = [
            ["sh", "-e", f"{folder}/link_toolchain.sh", channel],
            ["python3", "-I", f"{folder}/install_crates.py", json.dumps(wanted)],
            ["rm", "-r", folder],
        ]
        script = "\n".join(map(shlex.join, commands))
        return InstallPlan(script, files, VARIABLES, OFFLINE_VARIABLES)

    def explain_failure(self, output: str) -> DependenciesUnavailable | None:
        return cargo_failures.explain(output)


def _users_own(name: str) -> Entry | None:
    """Only a compiled program of that name, and no version manager's stand-in for it."""
    found = shutil.which(name) or shutil.which(name, path=cargo_registries.cargo_home() / "bin")
    if not found:
        return None
    program = Path(found).resolve()
    entry = Entry("file", program, program.stat().st_size, mode=0o755)
    is_compiled = next(entry.chunks(), b"").startswith(b"\x7fELF")
    return entry if is_compiled and program.name == name else None
