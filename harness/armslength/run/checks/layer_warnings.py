"""Before a run: what in each arm's layer will not work in a trial, and why."""

from collections.abc import Collection, Iterator, Sequence

from armslength.agents.agent import Access
from armslength.errors import first_few
from armslength.layers.command_needs import LAUNCHERS
from armslength.layers.limitations import Workspace, find_limitations
from armslength.layers.part import Part
from armslength.layers.parts import find_parts, layer_files
from armslength.layers.requirements import Kind, Requirement, find_requirements
from armslength.run.checks.command_check import CommandCheck
from armslength.run.preparation import Preparation
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory
from armslength.trees import Tree
from armslength.trial.attempt_spec import AttemptSpec, Layer
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

MAX_SHOWN = 20
CHECK_TIMEOUT_S = 120
# It reads lines of NUMBER KIND NAME, and prints the number of each that the sandbox lacks.
CHECK = """\
while read -r number kind name; do
  case $kind in
    program) command -v "$name" ;;
    Python) python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' \\
      "$name" ;;
    Node) ! command -v node || [ -d "/node_modules/$name" ] ||
      node -e 'require.resolve(process.argv[1])' "$name" ;;
  esac </dev/null >/dev/null 2>&1 || echo "$number"
done
"""
INSTALLED: tuple[Kind, ...] = ("program", "Python module", "Node package")


def warn_of_layers(
    prepared: Preparation, *, has_real_tasks: bool = True, checks_sandbox: bool = True
) -> list[str]:
    """Print the warnings and return them. Each names the arms that it is about."""
    by_layer: dict[tuple[str, Layer], list[AttemptSpec]] = {}
    for task, arm, repeat in prepared.plan.order():
        spec = prepared.attempt_spec(task, arm, repeat)
        by_layer.setdefault((arm.name, spec.treatment.layer), []).append(spec)

    store = prepared.workbench.trees
    inventory = _SandboxInventory(prepared.workbench)
    commands = CommandCheck.of(prepared) if checks_sandbox else None
    arms_by_sentence: dict[str, set[str]] = {}
    for (arm_name, layer), specs in by_layer.items():
        agent = specs[0].treatment.agent.kind
        parts = _read_parts(store[layer.files], store[layer.home], agent)
        files = layer_files(store[layer.files], store[layer.home])
        fixture = store[specs[0].fixture] if has_real_tasks else None
        sentences = find_limitations(parts, Workspace(files, fixture), agent)
        if commands:
            sentences = [*commands.sentences(parts), *sentences]
        if checks_sandbox:
            wanted = find_requirements(parts, files)
            unmet = inventory.unmet(set().union(*wanted.values()), specs)
            if commands:  # which looks for what these start
                unmet -= {Requirement("download", launcher) for launcher in LAUNCHERS}
            packages = specs[0].environment.agent_packages
            for part, requirements in wanted.items():
                if packages and part in packages.started_parts:
                    requirements -= {Requirement("download", name) for name in ("npx", "uvx")}
                sentences += _describe(part, requirements & unmet)
        for sentence in sentences:
            arms_by_sentence.setdefault(sentence, set()).add(arm_name)

    warnings = [f"{first_few(sorted(arms))}: {text}." for text, arms in arms_by_sentence.items()]
    for warning in warnings[:MAX_SHOWN]:
        prepared.progress.warn(warning)
    if len(warnings) > MAX_SHOWN:
        hidden = len(warnings) - MAX_SHOWN
        prepared.progress.warn(f"and {hidden} more, under layer_warnings in results.json.")
    return warnings


def _read_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """Without those that only another agent reads. A skill that is there for both counts once."""
    parts: dict[object, Part] = {}
    for part in find_parts(files, home, agent):
        if part.is_read_by(agent) or not part.flaw:
            identity = (part.labels, part.body) if part.kind == "skill" else part.name
            parts.setdefault(identity, part)
    return list(parts.values())


def _describe(part: str, unmet: Collection[Requirement]) -> Iterator[str]:
    def names(kind: Kind) -> list[str]:
        return sorted(each.name for each in unmet if each.kind == kind)

    lacking = []
    for kind in INSTALLED:
        found = names(kind)
        if len(found) == 1:
            lacking.append(f"the {kind} {first_few(found)}")
        elif found:
            lacking.append(f"the {kind}s {first_few(found)}")
    if lacking:
        yield (
            f"{part} uses {' and '.join(lacking)}, not found in the sandbox. Install what it "
            "needs with --setup or --image"
        )
    downloads = names("download")
    if downloads:
        yield f"{part} runs {first_few(downloads)}, and trials are offline. Use --setup or --image"
    variables = names("variable")
    if variables:
        yield (
            f"{part} reads {first_few(variables)}, which a trial does not set. Pass a secret by "
            "its name, with --secret or agent.secrets"
        )


class _SandboxInventory:
    """Asks each kind of sandbox what it has, and remembers the answers for the other arms."""

    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        self._is_lacking: dict[tuple[object, Requirement], bool] = {}

    def unmet(self, wanted: set[Requirement], specs: Sequence[AttemptSpec]) -> set[Requirement]:
        """Those that any of these attempts lacks."""
        installed = sorted((each for each in wanted if each.kind in INSTALLED), key=repr)
        by_sandbox = {_sandbox_of(spec): spec for spec in specs}
        unasked = []
        for sandbox, spec in by_sandbox.items():
            if any((sandbox, each) not in self._is_lacking for each in installed):
                unasked.append(spec)

        def keep(spec: AttemptSpec, lacking: set[Requirement]) -> None:
            for each in installed:
                self._is_lacking[_sandbox_of(spec), each] = each in lacking

        finish_each(self._workbench, lambda spec: self._ask(spec, installed), unasked, keep)
        unmet = set()
        for sandbox, spec in by_sandbox.items():
            for each in wanted:
                if self._is_lacking.get((sandbox, each)) or _is_withheld(each, spec):
                    unmet.add(each)
        return unmet

    def _ask(self, spec: AttemptSpec, wanted: Sequence[Requirement]) -> set[Requirement]:
        environment = spec.environment
        empty = SandboxSpec(
            environment.image,
            environment.limits,
            workspace={},
            packages=environment.packages,
            more_packages=environment.agent_folders,
            own_login=environment.own_login,
        )
        questions = ""
        for number, requirement in enumerate(wanted):
            questions += f"{number} {requirement.kind.split()[0]} {requirement.name}\n"
        with scratch_directory() as scratch:
            command = Command(
                ["bash", "-c", CHECK],
                CHECK_TIMEOUT_S,
                stdout=scratch / "lacking",
                stdin=questions.encode(),
                env={**environment.agent_variables, **spec.treatment.agent.env},
            )
            with self._workbench.engine.sandbox(empty, self._workbench.cancel) as sandbox:
                sandbox.exec(command)
            numbers = command.stdout.read_text(errors="replace").splitlines()
        lacking = {each for number, each in enumerate(wanted) if str(number) in numbers}
        if spec.treatment.program.build:  # every pinned build brings it
            lacking.discard(Requirement("program", "rg"))
        return lacking


def _sandbox_of(spec: AttemptSpec) -> object:
    environment = spec.environment
    return environment.image, environment.packages, environment.agent_folders


def _is_withheld(requirement: Requirement, spec: AttemptSpec) -> bool:
    """Whether it is one of the things that trials lack on purpose."""
    if requirement.kind == "download":
        return not spec.environment.allowed_hosts
    if requirement.kind == "variable":
        treatment = spec.treatment
        own = treatment.program.environment(treatment.agent, Access(treatment.model, ""))
        return requirement.name not in {*own, *spec.environment.variables, *treatment.agent.secrets}
    return False
