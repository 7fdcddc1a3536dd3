"""Public benchmarks, read as ordinary tasks."""

from armslength.grade.official import OFFICIAL
from armslength.importers.benchmarks import aec, harbor, swebench
from armslength.importers.benchmarks.base import Importer

IMPORTERS = {
    "harbor": Importer(harbor.read),
    "swebench": Importer(swebench.read, (OFFICIAL["swebench"],)),
    "aec-bench": Importer(aec.read, needs_docker=False),
}
