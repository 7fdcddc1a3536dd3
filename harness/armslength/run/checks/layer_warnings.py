"""Before a run: what in each arm's layer will not work in a trial, and why."""

from collections.abc import Collection, Iterator, Sequence

from armslength.agents import AGENTS
from armslength.agents.agent import Access
from armslength.layers.limitations import Workspace, find_limitations, named
from armslength.layers.parts import Part, find_parts, layer_files
from armslength.layers.requirements import Kind, Requirement, find_requirements
from armslength.run.progress import Progress
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory
from armslength.trees import Tree
from armslength.trial.spec import TrialSpec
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
    Node) ! command -v node || node -e 'require.resolve(process.argv[1])' "$name" ;;
  esac </dev/null >/dev/null 2>&1 || echo "$number"
done
"""
INSTALLED: tuple[Kind, ...] = ("program", "Python module", "Node package")


def warn_of_layers(
    workbench: Workbench,
    specs: Sequence[TrialSpec],
    progress: Progress,
    *,
    has_real_tasks: bool = True,
    checks_sandbox: bool = True,
) -> list[str]:
    """Print the warnings and return them. Each names the arms that it is about."""
    by_layer: dict[object, list[TrialSpec]] = {}
    for spec in specs:
        by_layer.setdefault((spec.arm.name, spec.arm.files, spec.arm.home), []).append(spec)
    sandboxes = _Sandboxes(workbench)
    arms_by_sentence: dict[str, set[str]] = {}
    for own in by_layer.values():
        arm, agent = own[0].arm, own[0].agent.kind
        files, home = workbench.trees[arm.files], workbench.trees[arm.home]
        parts, layer = _read_parts(files, home, agent), layer_files(files, home)
        fixture = workbench.trees[own[0].task.base] if has_real_tasks else None
        sentences = find_limitations(parts, Workspace(layer, fixture), agent)
        wanted = find_requirements(parts, layer, agent) if checks_sandbox else {}
        unmet = sandboxes.unmet(set().union(*wanted.values()), own)
        for part, requirements in wanted.items():
            sentences += _describe(part, requirements & unmet)
        for sentence in sentences:
            arms_by_sentence.setdefault(sentence, set()).add(arm.name)
    warnings = [f"{named(sorted(arms))}: {text}." for text, arms in arms_by_sentence.items()]
    for warning in warnings[:MAX_SHOWN]:
        progress.warn(warning)
    if warnings[MAX_SHOWN:]:
        progress.warn(f"and {len(warnings) - MAX_SHOWN} more, in the results' layer_warnings.")
    return warnings


def _read_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """Without those that only another agent reads. A skill that is there for both counts once."""
    parts: dict[object, Part] = {}
    for part in find_parts(files, home, agent):
        if part.reader in (None, agent) or not part.flaw:
            identity = (part.labels, part.body) if part.kind == "skill" else part.name
            parts.setdefault(identity, part)
    return list(parts.values())


def _describe(part: str, unmet: Collection[Requirement]) -> Iterator[str]:
    def names(kind: Kind) -> list[str]:
        return sorted(each.name for each in unmet if each.kind == kind)

    lacking = []
    for kind in INSTALLED:
        if found := names(kind):
            lacking.append(f"the {kind}{'s' if found[1:] else ''} {named(found)}")
    if lacking:
        yield (
            f"{part} uses {' and '.join(lacking)}, not found in the sandbox. Install what it "
            "needs with --setup or --image"
        )
    if downloads := names("download"):
        yield f"{part} runs {named(downloads)}, and trials are offline. Use --setup or --image"
    if variables := names("variable"):
        yield (
            f"{part} reads {named(variables)}, which a trial does not set. Pass a secret by its "
            "name, with --secret or agent.secrets"
        )


class _Sandboxes:
    """Asks each kind of sandbox what it has, and remembers the answers for the other arms."""

    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        self._is_lacking: dict[tuple[object, Requirement], bool] = {}

    def unmet(self, wanted: set[Requirement], specs: Sequence[TrialSpec]) -> set[Requirement]:
        """Those that any of these trials lacks."""
        installed = sorted((each for each in wanted if each.kind in INSTALLED), key=repr)
        by_sandbox = {_sandbox_of(spec): spec for spec in specs}
        unasked = [
            spec
            for sandbox, spec in by_sandbox.items()
            if any((sandbox, each) not in self._is_lacking for each in installed)
        ]

        def keep(spec: TrialSpec, lacking: set[Requirement]) -> None:
            for each in installed:
                self._is_lacking[_sandbox_of(spec), each] = each in lacking

        finish_each(self._workbench, lambda spec: self._ask(spec, installed), unasked, keep)
        unmet = set()
        for sandbox, spec in by_sandbox.items():
            unmet |= {each for each in installed if self._is_lacking[sandbox, each]}
            unmet |= {each for each in wanted if _is_withheld(each, spec)}
        return unmet

    def _ask(self, spec: TrialSpec, wanted: Sequence[Requirement]) -> set[Requirement]:
        environment = spec.environment
        empty = SandboxSpec(
            environment.image,
            environment.limits,
            workspace={},
            packages=environment.packages,
            own_login=environment.own_login,
        )
        lines = [f"{n} {each.kind.split()[0]} {each.name}\n" for n, each in enumerate(wanted)]
        with scratch_directory() as scratch:
            command = Command(
                ["bash", "-c", CHECK],
                CHECK_TIMEOUT_S,
                stdout=scratch / "lacking",
                stdin="".join(lines).encode(),
                env={**environment.variables, **spec.agent.env},
            )
            with self._workbench.engine.sandbox(empty, self._workbench.cancel) as sandbox:
                sandbox.exec(command)
            numbers = command.stdout.read_text(errors="replace").splitlines()
        lacking = {each for n, each in enumerate(wanted) if str(n) in numbers}
        if AGENTS[spec.agent.kind].build:  # both agents bring it
            lacking.discard(Requirement("program", "rg"))
        return lacking


def _sandbox_of(spec: TrialSpec) -> object:
    return spec.environment.image, spec.environment.packages


def _is_withheld(requirement: Requirement, spec: TrialSpec) -> bool:
    if requirement.kind == "download":
        return not spec.environment.allowed_hosts
    if requirement.kind == "variable":
        own = AGENTS[spec.agent.kind].environment(spec.agent, Access(spec.model, ""))
        return requirement.name not in {*own, *spec.environment.variables, *spec.agent.secrets}
    return False
