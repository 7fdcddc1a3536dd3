"""The tables of what was run: the runs, and each arm's layer."""

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import dollars
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.design import RunEntry
from armslength.results.records import Results
from armslength.results.trial_records import PartDelivery


def layer_tables(results: Results) -> list[Table]:
    names = ArmNames(results)
    return [_layer_table(names.label(arm), parts) for arm, parts in results.layers.items()]


def _layer_table(arm: str, parts: list[PartDelivery]) -> Table:
    total = sum(part.tokens for part in parts)
    return tabulate(
        title=arm,
        note=f"about {total:,} tokens in each request" if parts else "no layer",
        items=sorted(parts, key=lambda part: (not part.problem, -part.tokens, part.name)),
        columns={
            "Part": lambda part: Cell(part.name, part.problem or ""),
            "Kind": lambda part: part.kind,
            "State": _state_cell,
            "Tokens": lambda part: f"{part.tokens:,}",
        },
        words=3,
    )


def _state_cell(part: PartDelivery) -> Cell:
    return Cell(part.state.replace("_", " "), "accepted" if part.accepted else "")


def delivery_table(results: Results) -> Table:
    """All arms' layers in one table, without the files that the agent does not load by itself."""
    names = ArmNames(results)
    records = []
    for arm, parts in results.layers.items():
        for part in parts:
            if part.kind == "file":
                continue
            records.append(
                {
                    "Arm": names.label(arm),
                    "Part": part.name,
                    "Reached the model": _state_cell(part).text,
                    "Tokens in each request": f"{part.tokens:,}",
                }
            )
    return Table.of(records)


def runs_table(results: Results) -> Table:
    return tabulate(
        title="Runs",
        note="",
        items=results.runs,
        columns={
            "Run": lambda entry: entry.run,
            "Started": lambda entry: f"{entry.started:%Y-%m-%d %H:%M %Z}" if entry.started else "",
            "Study": _frozen,
            "Graded": lambda entry: f"{entry.graded:,} of {entry.trials:,}",
            "Notional cost" if results.notional else "Cost": lambda entry: dollars(entry.cost_usd),
        },
    )


def _frozen(entry: RunEntry) -> str:
    if not entry.started:
        return ""
    return "frozen" if entry.frozen else "not frozen"
