"""The table of oracles. A new kind needs a subclass of Oracle, and a line here."""

from armslength.oracles.bugs.planted_bugs import PlantedBugsOracle
from armslength.oracles.no_oracle import NoOracle
from armslength.oracles.official import OfficialOracle
from armslength.oracles.oracle import Oracle
from armslength.oracles.script import ScriptOracle
from armslength.oracles.tests.hidden_tests import HiddenTestsOracle
from armslength.oracles.verifier.verifier import VerifierOracle
from armslength.study.model import NO_ORACLE, Task
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

ORACLES: dict[str, type[Oracle]] = {
    "tests": HiddenTestsOracle,
    "script": ScriptOracle,
    "verifier": VerifierOracle,
    "official": OfficialOracle,
    "bugs": PlantedBugsOracle,
    NO_ORACLE: NoOracle,
}


def oracle_of(workbench: Workbench, task: Task, environment: Environment) -> Oracle:
    return ORACLES[task.oracle_kind](workbench, task, environment)
