"""For a project whose dependencies the user provides, with 'setup' or an image."""

from collections.abc import Sequence

from armslength.languages.ecosystem import Ecosystem, InstallPlan, ProjectToInstall, Registries
from armslength.trees import Tree


class UnknownEcosystem(Ecosystem):
    """It installs nothing. It only guesses which files a command of 'setup' may read."""

    project_files = ()
    dependency_files = (
        *("*.lock", "*.lockfile", "*-lock.*", "*.lock.json", "*requirements*.txt"),
        *("package.json", "pyproject.toml", "setup.cfg", "go.mod", "Cargo.toml"),
        *("Gemfile", "*.gemspec", "composer.json", "mix.exs", "pubspec.yaml", "Package.*"),
        *("pom.xml", "*.gradle", "*.gradle.kts", "*.versions.toml", "*.sbt", "deps.edn"),
        *("*.csproj", "*.fsproj", "*.props", "*.cabal", "*.opam", "conanfile.*", "vcpkg.json"),
    )

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str:
        return ""

    def toolchain(self, project: ProjectToInstall) -> None:
        return None

    def registries(self) -> Registries:
        return Registries(urls=())

    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        return InstallPlan(script="")


UNKNOWN_ECOSYSTEM = UnknownEcosystem()
