"""The table of benchmarks that can be imported, and their official judges."""

from armslength.benchmarks.aec import aec_importer
from armslength.benchmarks.appworld import appworld_importer
from armslength.benchmarks.commit0 import commit0_importer
from armslength.benchmarks.harbor import harbor_importer
from armslength.benchmarks.importer import Importer
from armslength.benchmarks.official_judge import OfficialJudge
from armslength.benchmarks.programbench import programbench_importer
from armslength.benchmarks.swebench import swebench_importer
from armslength.errors import InputError
from armslength.study.parsing import choices

IMPORTERS: dict[str, Importer] = {
    "harbor": harbor_importer.IMPORTER,
    "swebench": swebench_importer.IMPORTER,
    "aec-bench": aec_importer.IMPORTER,
    "commit0": commit0_importer.IMPORTER,
    "programbench": programbench_importer.IMPORTER,
    "appworld": appworld_importer.IMPORTER,
}


def official_judge(name: str) -> OfficialJudge:
    """By the name that a task.toml gives it."""
    judges = {}
    for importer in IMPORTERS.values():
        for judge in importer.judges:
            judges[judge.name] = judge
    if name not in judges:
        raise InputError(f"'judge' is '{name}', which is unknown. {choices(name, judges)}")
    return judges[name]
