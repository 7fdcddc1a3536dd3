"""Large Python packages that few commands need. They are fetched when they are first used."""

import importlib
import importlib.metadata
import importlib.util
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from armslength.builds.wheels import pip
from armslength.errors import SetupError
from armslength.storage import cached_directory


@dataclass(frozen=True)
class LatePackage:
    """A wheel with no dependencies. The extra `full` installs it beforehand."""

    name: str
    version: str
    purpose: str

    def make_importable(self) -> None:
        if importlib.util.find_spec(self.name):
            return
        folder = f"{self.name}-{self.version}-{sysconfig.get_platform()}"
        sys.path.append(str(cached_directory(folder, self._install)))
        importlib.invalidate_caches()

    def version_in_use(self) -> str:
        self.make_importable()
        return importlib.metadata.version(self.name)

    def _install(self, folder: Path) -> None:
        print(f"Downloading {self.name}, which {self.purpose} (once)", file=sys.stderr)
        try:
            pip("install", f"{self.name}=={self.version}", "--no-user", f"--target={folder}")
        except SetupError as error:
            raise SetupError(
                f"{error} For a machine that is offline, install armslength[full]."
            ) from None


TYPST = LatePackage("typst", "0.15.2", "writes the PDF")
UV = LatePackage("uv", "0.14.0", "installs Python packages")
