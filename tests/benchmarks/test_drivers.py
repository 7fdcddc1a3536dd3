"""Drivers start where none of our package can be imported."""

import subprocess
import sys
from pathlib import Path

import pytest
from armslength import benchmarks
from armslength.benchmarks.known_benchmarks import IMPORTERS
from armslength.benchmarks.official_judge import START

FOLDER = Path(benchmarks.__file__).parent
DRIVERS = [f"{path.parent.name}.{path.stem}" for path in sorted(FOLDER.glob("*/*_driver.py"))]
# Every package of a benchmark is a mock, so a driver gets as far as reading its input.
MOCK_PACKAGES = """\
import importlib.util, sys
from unittest.mock import MagicMock

class Finder:
    def find_spec(self, name, path, target=None):
        if name.split(".")[0] in ("commit0", "datasets", "docker", "programbench", "swebench"):
            return importlib.util.spec_from_loader(name, self, is_package=True)

    def create_module(self, spec):
        return MagicMock(__path__=[])

    def exec_module(self, module):
        pass

sys.meta_path.insert(0, Finder())
"""


def test_each_judge_names_a_driver_that_exists():
    named = {judge.driver for importer in IMPORTERS.values() for judge in importer.judges}
    assert named
    assert named <= set(DRIVERS)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_driver_starts_without_our_package(driver, tmp_path):
    argv = [sys.executable, "-IS", "-c", MOCK_PACKAGES + START, tmp_path, FOLDER, driver, "judge"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("FileNotFoundError"), done.stderr
    assert done.stderr.endswith(("'request.json'\n", "'instance.json'\n"))
