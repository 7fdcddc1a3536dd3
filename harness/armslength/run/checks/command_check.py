"""Before a run on mined tasks: which of the commands that a layer names will not work there."""

from collections.abc import Mapping, Sequence

from armslength.errors import first_few
from armslength.layers.command_needs import CommandNeeds, Need, NeedKind
from armslength.layers.part import Part
from armslength.run.preparation import Preparation
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory
from armslength.study.model import Task

MAX_LISTED = 8
TIMEOUT_S = 120
# It reads lines of NUMBER KIND NAME [SUBCOMMAND], and prints the number of each that is lacking.
PROBE = """\
for bin in .venv/bin {.,*,*/*}/node_modules/.bin; do PATH=$PATH:$PWD/$bin; done
while read -r number kind name subcommand; do
  case $kind in
    program) command -v "$name" || test -d "node_modules/$name" ;;
    subcommand) ! command -v "$name" || "$name" --list | grep -E "^ +$subcommand( |$)" ;;
    module) python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' \\
      "$name" ;;
  esac </dev/null >/dev/null 2>&1 || echo "$number"
done
"""
INSTALLED: tuple[NeedKind, ...] = ("program", "subcommand", "module")


class CommandCheck:
    """It looks in the sandbox of the task with the newest dependencies, as the layer is newest."""

    def __init__(self, prepared: Preparation, task: Task) -> None:
        self._workbench = prepared.workbench
        self._environment = prepared.environments[task.name]
        self._variables = {**self._environment.variables, **prepared.plan.agent.env}
        self._project = prepared.workbench.trees[task.base]
        flags = "--package or --setup" if task.config.install else "--image or --setup, in Docker"
        self._remedy = f"Add what the agent should have with {flags}"
        self._needs = CommandNeeds(self._project)
        self._is_lacking: dict[Need, bool] = {Need("program", "rg"): False}  # agents bring it

    @classmethod
    def of(cls, prepared: Preparation) -> "CommandCheck | None":
        mined = [task for task in prepared.plan.tasks if task.config.commit]
        return cls(prepared, max(mined, key=_time_of_install)) if mined else None

    def sentences(self, parts: Sequence[Part]) -> list[str]:
        """One at most."""
        needs = self._needs.of(parts)
        self._probe([need for need in needs if need.kind in INSTALLED])
        lacking = [need for need in needs if self._is_lacking.get(need)]
        scripts = [need for need in needs if need.kind == "script"]
        online = [need for need in needs if need.kind == "network"]
        clauses = []
        if lacking:
            clauses.append(f"Not in the sandbox: {_listed(lacking, needs)}. {self._remedy}")
        if scripts:
            clauses.append(f"Not among the task's scripts: {_listed(scripts, needs)}")
        if online and not self._environment.allowed_hosts:
            clauses.append(
                f"In need of the network, which trials lack: {_listed(online, needs)}. Have the "
                "layer say what to run when offline"
            )
        if not clauses:
            return []
        return [". ".join(["it names commands that will not work in a trial", *clauses])]

    def _probe(self, needs: Sequence[Need]) -> None:
        unasked = [need for need in needs if need not in self._is_lacking]
        if not unasked:
            return
        environment = self._environment
        spec = SandboxSpec(
            environment.image,
            environment.limits,
            workspace=self._project,
            packages=environment.packages,
            installed_paths=environment.installed_paths,
        )
        lines = [f"{number} {need.kind} {need.name}\n" for number, need in enumerate(unasked)]
        with scratch_directory() as scratch:
            argv = ["bash", "-c", PROBE]
            stdin = "".join(lines).encode()
            output = scratch / "lacking"
            with self._workbench.engine.sandbox(spec, self._workbench.cancel) as sandbox:
                sandbox.exec(Command(argv, TIMEOUT_S, output, stdin=stdin, env=self._variables))
            numbers = output.read_text(errors="replace").splitlines()
        for number, need in enumerate(unasked):
            self._is_lacking[need] = str(number) in numbers


def _time_of_install(task: Task) -> float:
    return task.config.install.date.timestamp() if task.config.install else 0


def _listed(needs: Sequence[Need], scripts: Mapping[Need, str]) -> str:
    names = []
    for need in needs:
        names.append(f"{need.name} (for {scripts[need]})" if scripts[need] else need.name)
    return first_few(list(dict.fromkeys(names)), MAX_LISTED)
