"""All that differs between arms that do not share an agent and a model."""

from armslength.report.arm_names import ArmNames, ArmPair
from armslength.report.numbers import and_list
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.records import Results
from armslength.results.run_setup import SolverSetup
from armslength.study.config import AgentKind


def what_differs(pair: ArmPair, results: Results) -> str:
    """Sentences. Empty if the two arms have one agent and one model, as most do."""
    setup = results.setup
    if not setup or results.share_solver(pair.arm, pair.control):
        return ""
    ours = setup.solver(pair.arm)
    theirs = setup.solver(pair.control)
    differences = []
    if ours.program != theirs.program:
        differences.append(f"the agent ({ours.program} against {theirs.program})")
    if _arguments(ours.agent, results) != _arguments(theirs.agent, results):
        differences.append(f"the arguments that only {setup.agent} gets")
    if ours.model != theirs.model:
        differences.append(f"the model ({_model(ours)} against {_model(theirs)})")
    if not _share_layer(pair.arm, pair.control, results):
        differences.append("the layer")
    if len(differences) == 1:
        return f"The two differ only in {differences[0]}."
    return (
        f"The two differ in {and_list(differences)}, so this does not tell what any one of those "
        "does."
    )


def differences_table(results: Results) -> Table:
    """Empty if the arms differ only in their layers."""
    setup = results.setup
    if not setup or len(results.solvers) < 2:
        return Table.of([])
    names = ArmNames(results)

    def agent(arm: str) -> Cell:
        solver = setup.solver(arm)
        return Cell(solver.program, " ".join(_arguments(solver.agent, results)))

    return tabulate(
        title="What differs between the arms",
        note="A script stood in for each model." if results.rehearsal else "",
        items=[arm.arm for arm in results.arms],
        columns={
            "Arm": names.label,
            "Agent": agent,
            "Model": lambda arm: _model(setup.solver(arm)),
            "Layer": lambda arm: _layer(arm, results, names),
        },
        words=4,
    )


def _model(solver: SolverSetup) -> str:
    return solver.model or "the run's default"


def _arguments(agent: AgentKind, results: Results) -> list[str]:
    setup = results.setup
    return setup.agent_args if setup and agent == setup.agent else []


def _share_layer(arm: str, other: str, results: Results) -> bool:
    return results.hashes.arms.get(arm) == results.hashes.arms.get(other)


def _layer(arm: str, results: Results, names: ArmNames) -> str:
    if results.hashes.is_bare(arm):
        return "none"
    first = next(each.arm for each in results.arms if _share_layer(arm, each.arm, results))
    if first != arm:
        return f"the same as {names.label(first)}"
    return "its own"
