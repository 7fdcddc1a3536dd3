"""A build hook that packs the study at the repository's root into the wheel, as one archive.

As loose files, pip would compile the fixtures, and ignore rules could drop some.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleStudy(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # a checkout is read in place
            return
        sys.path.insert(0, str(Path(self.root, "harness")))
        from armslength.study.written import read_as_written
        from armslength.trees import write_archive

        self._scratch = tempfile.TemporaryDirectory()
        archive = Path(self._scratch.name, "bundled.tar")
        write_archive(read_as_written(Path(self.root)), archive)
        build_data["force_include"][str(archive)] = "armslength/bundled.tar"
