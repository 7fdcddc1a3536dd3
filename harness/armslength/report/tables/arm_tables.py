"""The tables of each arm's own figures."""

from collections.abc import Callable

from armslength.analysis.arm_means import ArmMeans, arm_means, pass_rate_bounds
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import UNKNOWN, capitalized, counted, dollars, figure
from armslength.report.sections.verdicts import paired_rates
from armslength.report.tables.shown_metrics import (
    has_receipts,
    hidden_metrics,
    mean_text,
    rate_label,
)
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.figures import ArmSummary, Rate
from armslength.results.records import Results

Columns = dict[str, Callable[[ArmSummary], Cell | str]]
ROLES = {"placebo": "placebo", "aa": "copy of the control"}
OWN_TASKS = (
    "Here an arm's rate covers all tasks on which it has a result. A verdict uses only those on "
    "which both its arms have one, so its rates differ."
)


def arms_table(results: Results, is_brief: bool = False) -> Table:
    """A row for each arm, and a column for each metric. A brief one fits a terminal."""
    return _ArmsTable(results, is_brief).build()


class _ArmsTable:
    """Builds the table of arms. A metric's column is its mean, unless it has a method here."""

    def __init__(self, results: Results, is_brief: bool) -> None:
        self._results = results
        self._is_brief = is_brief
        self._names = ArmNames(results)
        self._means = arm_means(results)
        self._partly_metered = results.partly_metered
        self._has_receipts = has_receipts(results)
        is_known = any(arm.cost_per_pass_usd for arm in results.arms)
        self._shows_cost_per_pass = is_known and (not is_brief or len(results.solvers) > 1)

    def build(self) -> Table:
        own_columns = {
            "oracle": self._pass_rate,
            "score": self._partial_credit,
            "cost": self._cost,
            "tokens": self._tokens,
            "seconds": self._median_time,
        }
        shown = self._shown_means()
        columns: Columns = {"Arm": self._name}
        for means in shown:
            columns |= own_columns.get(means.metric.name, _mean_column)(means)
        if not self._is_brief:
            columns["Public tests passed"] = _public_passes
        if not self._is_brief or self._has_leak():
            columns["Leak-free"] = _leak_free
        if not self._is_brief and any(arm.missing for arm in self._results.arms):
            columns["Missing"] = _missing
            columns |= self._bounds()
        has_evidence = any(means.metric.is_evidence and means.by_arm for means in shown)
        return tabulate("Arms", self._note(has_evidence), self._results.arms, columns)

    def _shown_means(self) -> list[ArmMeans]:
        analysis = self._results.analysis
        hidden = hidden_metrics(self._results)
        if self._is_brief and not (self._has_receipts or analysis.claim):
            hidden |= {name for name, means in self._means.items() if means.metric.is_evidence}
            hidden.discard(analysis.primary)
        return [means for name, means in self._means.items() if name not in hidden]

    def _has_leak(self) -> bool:
        return any(arm.leak_free not in (None, arm.graded) for arm in self._results.arms)

    def _name(self, arm: ArmSummary) -> Cell:
        label = self._names.label(arm.arm)
        if self._is_brief:
            return Cell(label)
        if arm.arm == self._results.control:
            return Cell(label, "control")
        return Cell(label, ROLES.get(self._results.generated.get(arm.arm, ""), ""))

    def _shared_rates(self) -> dict[str, Cell]:
        """Where one of two arms lacks a task, the verdict leaves that task out of both rates."""
        if len(self._results.comparisons) != 1:
            return {}
        [found] = self._results.comparisons
        if found.outcome != "oracle" or not (found.unpaired and found.tasks):
            return {}
        ours, theirs = paired_rates(found, self._results)
        over = f"on {counted(found.tasks, 'task')}"
        return {
            found.arm: Cell(figure(ours, "%"), over),
            found.control: Cell(figure(theirs, "%"), over),
        }

    def _pass_rate(self, means: ArmMeans) -> Columns:
        shared = self._shared_rates()

        def cell(arm: ArmSummary) -> Cell:
            if arm.arm in shared:
                return shared[arm.arm]
            rate = means.by_arm.get(arm.arm)
            if rate is None or arm.micro is None:
                return Cell(UNKNOWN)
            shown = figure(rate, "%")
            if shown == figure(arm.oracle_rate, "%"):
                return Cell(shown, f"{arm.oracle_passed:,} of {arm.oracle_graded:,}")
            # With unequal repeats, a count of trials would read as a second pass rate.
            return Cell(shown, f"mean of {counted(arm.micro.tasks, 'task')}")

        return {"Pass rate": cell}

    def _bounds(self) -> Columns:
        bounds = pass_rate_bounds(self._results)

        def cell(arm: ArmSummary) -> str:
            return " to ".join(figure(end, "%") for end in bounds.get(arm.arm, ()))

        return {"Bounds": cell}

    def _partial_credit(self, means: ArmMeans) -> Columns:
        """Only where it is not the pass rate again."""
        pass_rates = self._means["oracle"].by_arm
        if all(figure(mean) == figure(pass_rates.get(arm)) for arm, mean in means.by_arm.items()):
            return {}
        return _mean_column(means)

    def _cost(self, means: ArmMeans) -> Columns:
        """What was billed, rather than the cost on which arms are compared."""

        def cell(arm: ArmSummary) -> Cell:
            if arm.cost_usd is None or not (arm.graded or arm.cost_usd):
                return Cell(UNKNOWN)
            total = dollars(arm.cost_usd)
            if arm.arm in self._partly_metered:
                total = f"at least {total}"
            if self._is_brief and len({each.graded for each in self._results.arms}) > 1:
                # Or the arm with fewer trials would look cheaper.
                return Cell(total, counted(arm.graded, "graded trial"))
            if self._is_brief or arm.trial_cost_usd is None:
                return Cell(total)
            return Cell(total, f"{dollars(arm.trial_cost_usd)} a trial")

        columns: Columns = {"Notional cost" if self._results.notional else "Total cost": cell}
        if self._shows_cost_per_pass:
            columns["Cost per passed task"] = self._cost_per_pass
        return columns

    def _cost_per_pass(self, arm: ArmSummary) -> str:
        if arm.cost_per_pass_usd is None:
            return "no pass" if arm.oracle_graded and not arm.oracle_passed else UNKNOWN
        cost = dollars(arm.cost_per_pass_usd)
        return f"at least {cost}" if arm.arm in self._partly_metered else cost

    def _tokens(self, means: ArmMeans) -> Columns:
        if self._is_brief and self._results.analysis.primary != means.metric.name:
            return {}
        return _mean_column(means)

    def _median_time(self, means: ArmMeans) -> Columns:
        return {"Median time": lambda arm: figure(arm.median_seconds, " s")}

    def _note(self, has_evidence: bool) -> str:
        sentences = []
        if _has_unpaired_tasks(self._results) and not self._shared_rates():
            sentences.append(OWN_TASKS)
        if not self._is_brief:
            sentences.append(
                "Rates, scores and figures per trial are means in which each task counts once, as "
                "in the verdict. Scores are out of 100. The total cost covers all of an arm's "
                "trials. The cost of a trial is the mean of the graded ones, without attempts "
                "lost to outages."
            )
        if self._shows_cost_per_pass:
            sentences.append(
                "The cost per passed task is a trial's cost, as arms are compared on it, divided "
                "by the pass rate. It is no more certain than that rate."
            )
        if not self._is_brief and any(arm.missing for arm in self._results.arms):
            sentences.append(
                "Bounds are the pass rate on all tasks if every missing trial had failed, and if "
                "every one had passed. A task that an arm lacks is one absent trial. "
                "A trial is void if its layer did not reach the model."
            )
        if has_evidence:
            sentences.append(
                "Robustness is a score out of 100 for passing the tests, not cheating and "
                "adding tests, so it does not measure correctness."
            )
        if has_evidence and self._has_receipts:
            sentences.append(
                "It also rewards receipts, the files in which an agent records its steps. "
                "Arm-neutral robustness leaves those out."
            )
        return " ".join(sentences)


def _has_unpaired_tasks(results: Results) -> bool:
    return any(found.unpaired and found.tasks for found in results.comparisons)


def _mean_column(means: ArmMeans) -> Columns:
    metric = means.metric
    heading = capitalized(metric.label)
    if metric.scale != "share":
        heading += " per trial"
    return {heading: lambda arm: mean_text(metric, means.by_arm.get(arm.arm))}


def _public_passes(arm: ArmSummary) -> str:
    return f"{arm.public_passed:,} of {arm.public_graded:,}" if arm.public_graded else UNKNOWN


def _leak_free(arm: ArmSummary) -> str:
    return UNKNOWN if arm.leak_free is None else f"{arm.leak_free:,} of {arm.graded:,}"


def _missing(arm: ArmSummary) -> Cell:
    counts = {"error": arm.errors, "void": arm.void, "absent": arm.absent}
    counts["not run"] = arm.missing - sum(counts.values())
    causes = [f"{count} {cause}" for cause, count in counts.items() if count]
    return Cell(f"{arm.missing:,}", ", ".join(causes))


def suites_table(results: Results) -> Table:
    """Each arm's pass rate with its interval: over all tasks, and in each suite."""
    names = ArmNames(results)
    rows = []
    for arm in results.arms:
        name = names.label(arm.arm)
        if not (arm.micro and arm.macro):
            continue
        rows.append(_rate_row(name, "all tasks", arm.micro))
        if len(arm.suites) > 1:
            rows.append(_rate_row(name, "all suites, each counting once", arm.macro))
            for suite, rate in arm.suites.items():
                rows.append(_rate_row(name, f"suite {suite}", rate))
    label = capitalized(rate_label(results))
    note = (
        "Each task counts once. An interval describes one arm alone. To compare arms, read the "
        "comparisons, and not whether these intervals overlap."
    )
    if _has_unpaired_tasks(results):
        note += f" {OWN_TASKS}"
    return Table(
        title=f"{label} by suite",
        note=note,
        headings=["Arm", "Over", "Tasks", label, "95% interval"],
        rows=rows,
        words=2,
    )


def _rate_row(arm: str, over: str, rate: Rate) -> list[Cell]:
    ends = " to ".join(map(figure, rate.ci))
    return [Cell(text) for text in (arm, over, f"{rate.tasks:,}", figure(rate.rate, "%"), ends)]


def repeats_table(results: Results) -> Table:
    """How often some or all of a task's repeats pass. With one repeat, that is the pass rate."""
    names = ArmNames(results)
    rows = []
    for by_arm in zip(*(arm.pass_k for arm in results.arms), strict=True):
        k = by_arm[0].k
        if k == 1 or not any(each.tasks for each in by_arm):
            continue
        any_passes = [Cell(f"pass@{k}")]
        all_pass = [Cell(f"pass^{k}")]
        for each in by_arm:
            tasks = counted(each.tasks, "task")
            any_passes.append(Cell(figure(each.pass_at_k, "%"), tasks))
            all_pass.append(Cell(figure(each.pass_all_k, "%"), tasks))
        rows += [any_passes, all_pass]
    return Table(
        title="Repeats",
        note=(
            "pass@k is the chance that at least one of k repeats of a task passes, and pass^k "
            "that all k do. Each covers the tasks that have k graded repeats."
        ),
        headings=["Measure", *(names.label(arm.arm) for arm in results.arms)],
        rows=rows,
    )
