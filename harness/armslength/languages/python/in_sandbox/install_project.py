"""Installs a project as editable, with its dependencies, test plugins and tools."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from datetime import datetime
from functools import partial
from importlib import metadata
from pathlib import Path

from . import builds, lock_files, warm_up
from .recipe import BUILD_TOOLS, PYTEST_OPTIONS, UV, WORKSPACE, Recipe
from .uv_commands import CommandFailed, Uv, normalised, run
from .venv_contents import SITE_PACKAGES, installed, own_folders

TEST_EXTRAS = ("test", "tests", "testing", "dev", "develop", "development")
FOR_DEVELOPMENT = re.compile(r"(?<![a-z])dev(elop(ment)?)?(?![a-z])")
FOR_TESTS = re.compile(r"(?<![a-z])test(s|ing)?(?![a-z])")
MANAGERS = ("poetry", "pdm", "pipenv", "hatch")
PYTEST_NEEDS = ("pluggy", "py")
# No grade depends on coverage, and a few test files run sooner in one process.
TURNED_OFF = {"pytest-cov": "--no-cov", "pytest-xdist": "--numprocesses=0"}
TOOL_PACKAGES = {"pyright": "pyright[nodejs]"}  # or it would download Node when it is run


class ProjectInstaller:
    """The steps of one install. It runs in the project's folder."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._uv = Uv(datetime.fromisoformat(recipe.date))
        self._name = normalised(recipe.name)
        self._is_editable = False
        if self._name:
            self._uv.own_names.add(self._name)

    def install(self) -> None:
        recipe = self._recipe
        self._use_the_wanted_uv()
        self._put_source_on_path()
        if recipe.lock_file == "uv.lock":
            self._sync()
        else:
            self._install_project()
        self._note_own_packages()
        self._refuse_image_with_project()

        if not recipe.lock_file:
            self._install_declared()
        elif recipe.lock_file != "uv.lock":
            self._install_locked()
        if recipe.lock_file and "pytest" not in installed():
            self._add_each([*recipe.for_tests, *recipe.last_resort])
        self._make_copies_editable()
        if recipe.packages:
            self._uv.pip_install(
                f"--exclude-newer={self._uv.tools_date.isoformat()}", *recipe.packages
            )
        self._add_pytest()
        self._add_tools()
        builds.prepare_offline_builds(self._uv, recipe)
        warm_up.import_the_tests(self._uv)

    def _use_the_wanted_uv(self) -> None:
        wanted = self._recipe.uv_version
        if wanted:
            run(UV, "pip", "install", "--no-config", "--target=/tmp/uv", f"uv{wanted}")
            os.remove(UV)
            shutil.copy("/tmp/uv/bin/uv", UV)

    def _put_source_on_path(self) -> None:
        """A project may be no package, and an editable install knows only the modules it saw."""
        folders = [os.path.abspath(folder) for folder in self._recipe.import_folders]
        lines = [*dict.fromkeys([*folders, WORKSPACE])]
        lines.append(f"import site; site.addsitedir({BUILD_TOOLS!r})")
        (SITE_PACKAGES / "zz-project.pth").write_text("".join(f"{line}\n" for line in lines))

    def _sync(self) -> None:
        options = []
        for source in self._recipe.for_tests:
            options += [each for each in source if each.startswith(("--group=", "--extra="))]
        lock_files.sync_uv_lock(self._uv, self._recipe, options)

    def _install_locked(self) -> None:
        lock_files.install_exported(self._uv, self._recipe.lock_file)
        if self._is_editable and self._name not in own_folders():  # pylock.toml had a release of it
            self._editable(".", self._name)

    def _install_project(self) -> None:
        if self._recipe.is_package:
            install = partial(self._editable, ".", self._name)
            self._is_editable = self._uv.attempt(install)

    def _editable(self, folder: str, name: str) -> None:
        as_of = f"--exclude-newer={self._uv.tools_date.isoformat()}"
        self._uv.pip_install(as_of, "--no-deps", f"--editable={folder}", keeps=name)

    def _note_own_packages(self) -> None:
        for name, folder in own_folders().items():
            self._uv.own_names.add(name)
            if folder == os.getcwd():
                self._name = name

    def _refuse_image_with_project(self) -> None:
        outside = [each for each in sys.path if each and not each.startswith(WORKSPACE)]
        outside = [each for each in outside if Path(each) != SITE_PACKAGES]
        for distribution in metadata.distributions(path=outside):
            name = normalised(distribution.metadata["Name"] or "")
            if name in self._uv.own_names:
                sys.exit(f"error: the image has {name} installed")

    def _install_declared(self) -> None:
        """All in one resolution if that works. If not, with as many sources as will install."""
        recipe = self._recipe
        required = list(recipe.required)
        sources = [source for source in recipe.for_tests if not source[0].startswith("--extra=")]
        if self._is_editable:
            required.append("--editable=.")
            extras = installed()[self._name].metadata.get_all("Provides-Extra") or []
            sources[:0] = [[f"--editable=.[{name}]"] for name in TEST_EXTRAS if name in extras]
        elif self._recipe.name and os.path.exists("pyproject.toml"):
            required.append("--requirement=pyproject.toml")
            sources = recipe.for_tests
        elif recipe.is_package and not required and self._uv.faults:
            raise self._uv.faults[-1]  # only a build can tell what it needs
        sources = sources or recipe.last_resort
        if self._uv.is_old:
            sources = _without_development(sources)

        def install(*arguments: str) -> None:
            if arguments:
                self._uv.install(*arguments, keeps=self._name if self._is_editable else "")

        everything = [argument for source in sources for argument in source]
        if sources and self._uv.attempt(partial(install, *required, *everything)):
            return
        install(*required)
        for source in sources if len(sources) > 1 else ():
            if self._uv.attempt(partial(install, *required, *source)):
                required += source

    def _add_each(self, sources: list[list[str]]) -> None:
        for source in sources:
            self._uv.attempt(partial(self._uv.install, *source))

    def _make_copies_editable(self) -> None:
        """Tests must import the trial's files, and not a copy of an older commit's."""
        for name, folder in own_folders(editable=False).items():
            self._editable(folder, name)
        self._note_own_packages()
        builds.link_copied_modules(self._recipe)

    def _add_pytest(self) -> None:
        present = installed()
        missing = [name for name in self._recipe.plugins if name not in present]
        if self._uv.is_old:
            names = ["pytest", *(name for name in PYTEST_NEEDS if name in present)]
            self._uv.install_tools(*(f"--upgrade-package={name}" for name in names), *names)
        elif "pytest" not in present:
            self._uv.install_tools("pytest")
        for name in missing:
            self._uv.attempt(partial(self._add_beside_pins, name))
        in_use = installed().keys() & set(self._recipe.plugins)
        options = [option for plugin, option in TURNED_OFF.items() if plugin in in_use]
        Path(PYTEST_OPTIONS).write_text(" ".join(options))

    def _add_tools(self) -> None:
        for name in self._recipe.tools:
            if name in MANAGERS:
                self._uv.attempt(partial(lock_files.install_manager, self._uv, name))
            elif name in TOOL_PACKAGES or name not in installed():
                self._uv.attempt(partial(self._add_beside_pins, TOOL_PACKAGES.get(name, name)))

    def _add_beside_pins(self, requirement: str) -> None:
        """Nothing that is installed changes its version for it."""
        pins = Path("/tmp/installed.txt")
        versions = {name: each.version for name, each in installed().items()}
        others = versions.keys() - self._uv.own_names
        pins.write_text("".join(f"{name}=={versions[name]}\n" for name in others))
        self._uv.install_tools(f"--constraints={pins}", requirement)


def _without_development(sources: list[list[str]]) -> list[list[str]]:
    """If tests have a list of their own. Old tools lack wheels, and take long to build."""
    options = [source[0] for source in sources if source[0].startswith("--")]
    if not any(map(FOR_TESTS.search, options)):
        return sources
    unwanted = set(filter(FOR_DEVELOPMENT.search, options))
    return [source for source in sources if source[0] not in unwanted]


def main() -> None:
    recipe = Recipe(**json.loads(Path(__file__).with_name("recipe.json").read_text()))
    try:
        ProjectInstaller(recipe).install()
    except CommandFailed as fault:
        sys.exit(str(fault))


if __name__ == "__main__":
    main()
