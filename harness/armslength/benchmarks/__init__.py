"""Public benchmarks, read as ordinary tasks."""

from armslength.benchmarks import aec, appworld, commit0, harbor, programbench, swebench
from armslength.benchmarks.benchmark import Importer
from armslength.benchmarks.official_judge import OFFICIAL

IMPORTERS = {
    "harbor": Importer(harbor.read),
    "swebench": Importer(swebench.read, (OFFICIAL["swebench"], OFFICIAL["swebench-pro"])),
    "aec-bench": Importer(aec.read, needs_docker=False),
    "commit0": Importer(commit0.read, (OFFICIAL["commit0"],)),
    "programbench": Importer(programbench.read, (OFFICIAL["programbench"],)),
    "appworld": Importer(appworld.read),
}
