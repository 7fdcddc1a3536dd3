"""The paper's tables of what was run, on what, and what the audits saw."""

from collections import Counter
from datetime import UTC, datetime

from armslength.errors import first_few
from armslength.report.numbers import UNKNOWN, dollars
from armslength.report.paper.checklist import ANSWERS, NOT_RECORDED
from armslength.report.tabular import Table
from armslength.results.records import Results
from armslength.sandbox.engine import has_images

FLAGS = {
    "leak": "Leak",
    "tamper": "Tampering",
    "out_of_scope": "Out of scope",
    "web_tool": "Web tool refused",
}


def moment(when: datetime | None) -> str:
    if not when:
        return NOT_RECORDED
    if when.tzinfo:
        return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{when:%Y-%m-%d %H:%M:%S}"


def _facts(facts: dict[str, object]) -> Table:
    return Table.of({"Item": name, "Value": value} for name, value in facts.items())


def setup(results: Results) -> Table:
    shared = results.setup
    if not shared:
        return Table.of([])
    limits = (
        f"{name} {value:.12g}" for name, value in shared.limits if isinstance(value, int | float)
    )
    models = [each.model or "none named" for each in results.solvers]
    first = " (first run)" if len(results.runs) > 1 else ""  # pooled runs need not agree in these
    return _facts(
        {
            "Agent": ", ".join(dict.fromkeys(each.program for each in results.solvers)),
            "Model": "a script" if results.rehearsal else ", ".join(dict.fromkeys(models)),
            f"Sandbox{first}": f"{shared.engine}, {shared.architecture}",
            "Limits": ", ".join(limits),
            f"Seed of the order{first}": shared.seed,
            f"Harness{first}": f"armslength {shared.armslength}",
        }
    )


def preregistration(results: Results) -> Table:
    plan = results.preregistration
    if not plan:
        return Table.of([])
    tasks = f"{len(plan.hashes.tasks)}: {first_few(sorted(plan.hashes.tasks), 20)}"
    sample = f"of {plan.sampled_from} tasks, with seed {plan.seed}" if plan.sampled_from else "no"
    return _facts(
        {
            "Registered (self-reported)": moment(plan.registered),
            "Arms": ", ".join(plan.hashes.arms),
            "Control": plan.control,
            "Tasks": tasks,
            "A seeded sample": sample,
            "Repeats": plan.repeats,
            "Size": "open to early stopping" if plan.until_decided else "fixed",
            "Primary outcome": plan.analysis.primary,
            "Margin": f"{plan.analysis.margin:g}",
            "Claimed order": " < ".join(plan.analysis.claim) or "none",
            "Weights": ", ".join(f"{name} {points:g}" for name, points in plan.weights),
        }
    )


def isolation(results: Results) -> Table:
    """Of all trials that were audited, excluded or not."""
    if not results.setup:
        return Table.of([])
    records = []
    for arm in results.arms:
        trials = [t for t in results.trials if t.arm == arm.arm and t.status != "error"]
        states = Counter(trial.delivery for trial in trials)
        delivery = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        searched = sum(trial.status == "graded" for trial in trials)
        record = {"Arm": arm.arm, "Delivery": delivery or UNKNOWN, "Searched": searched}
        for flag, heading in FLAGS.items():
            record[heading] = sum(flag in trial.flags for trial in trials) if searched else UNKNOWN
        records.append(record)
    return Table.of(records)


def runs(results: Results) -> Table:
    excluded = {entry.run for entry in results.excluded}
    return Table.of(
        {
            "Run": entry.run,
            "Started": moment(entry.started),
            "Frozen": ANSWERS[entry.frozen if results.setup else None],
            "Trials": entry.trials,
            "Graded": entry.graded,
            "Cost": dollars(entry.cost_usd if entry.trials else None),
            "Counts": ANSWERS[entry.run not in excluded],
        }
        for entry in results.runs
    )


def history(results: Results) -> Table:
    """Exclusions, earlier tries, edits of layers, and regrades."""
    events = []
    for entry in results.excluded:
        event = "task excluded" if entry.task else "run excluded"
        events.append((event, entry.task or entry.run, entry.reason))
    for earlier in results.earlier_runs:
        tried = f"tried {earlier.tasks} of these tasks; started {moment(earlier.started)}"
        events.append(("earlier run", earlier.run, tried))
        for arm in earlier.edited:
            events.append(("layer edited", arm, f"since run {earlier.run}"))
    for regrade in results.regrades:
        events.append(("regrade", results.run, regrade))
    return Table.of({"Event": event, "Of": of, "Detail": detail} for event, of, detail in events)


def ledger(results: Results, results_sha256: str) -> Table:
    """The hash of each input."""
    shared = results.setup
    hashes = results.hashes
    entries: list[tuple[str, str, str | None]] = [("data", "data/results.json", results_sha256)]
    if shared:
        builds = {each.program: each.agent_sha256 for each in results.solvers}
        entries += [("agent", program, sha256) for program, sha256 in builds.items()]
        entries.append(("agent", "its settings and files", hashes.agent))
        images: dict[str, list[str]] = {}
        for task, image in sorted(shared.images.items()):
            images.setdefault(image, []).append(task)
        kind = "image" if has_images(shared.sandbox) else "toolchain"
        for image, tasks in images.items():
            entries.append((kind, f"for {first_few(tasks, 2)}", image))
    for arm in results.arms:
        kind = "generated arm" if arm.arm in results.generated else "arm"
        entries.append((kind, arm.arm, hashes.arms.get(arm.arm)))
    for task in sorted(hashes.tasks.keys() | {trial.task for trial in results.trials}):
        entries.append(("task", task, hashes.tasks.get(task)))
    return Table.of(
        {"Kind": kind, "Source": name, "SHA-256 or id": sha256 or NOT_RECORDED}
        for kind, name, sha256 in entries
    )
