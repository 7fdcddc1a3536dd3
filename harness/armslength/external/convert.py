"""Other people's files and folders as one results document, whatever their order."""

import hashlib
import math
import os
import shlex
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from armslength.errors import InputError, first_few
from armslength.external.columns import USUAL_COLUMNS, ColumnRoles
from armslength.external.harbor_jobs import read_jobs
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.external.setups import (
    check_balanced,
    one_task_for_each_setup,
    possible_setup_columns,
    setup_name,
)
from armslength.external.trial_tables import read_table
from armslength.metrics.table import column_metric_name
from armslength.results.figures import ArmSummary
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.study.config import Analysis
from armslength.study.data_files import read_text
from armslength.study.parsing import choices

MAX_ARMS = 100
MAX_CELLS = 1_000_000  # arms times tasks


def import_results(
    paths: Sequence[Path],
    control: str,
    margin: float = 5,
    claim: Sequence[str] = (),
    reward: str | None = None,
    roles: ColumnRoles = USUAL_COLUMNS,
    only_arms: Sequence[str] = (),
) -> Results:
    """The trials alone. Figures are computed from them afterwards."""
    if not 0 < margin < 100:
        raise InputError(f"--margin is {margin:g}. Give it in points, above 0 and below 100.")
    if claim and len(set(claim)) < max(len(claim), 2):
        raise InputError("--claim needs two or more different arms, the worst first: a,b,c.")
    rows, texts = _read(sorted(paths), reward, roles)
    if only_arms:
        rows = _of_arms(rows, control, only_arms)
    arms = distinct_names("arm", ((row.arm, row.place) for row in rows))
    distinct_names("task", ((row.task, row.place) for row in rows))
    distinct_names("set-up", ((setup_name(row), row.place) for row in rows if row.setup))
    tasks = {(row.task, row.setup) for row in rows}
    if len(arms) > MAX_ARMS or len(arms) * len(tasks) > MAX_CELLS:
        raise InputError(
            f"There are {len(arms):,} arms and {len(tasks):,} tasks. The limit is {MAX_ARMS} arms, "
            f"and {MAX_CELLS:,} for arms times tasks. Check that the two columns are not swapped."
        )
    _check_arm("--control", control, arms)
    for arm in claim:
        _check_arm("--claim", arm, arms)
    _check_comparable(rows, control)
    _refuse_collisions(rows, texts, roles)
    check_balanced(rows)
    suites = _suites(rows)
    rows, units, setups = one_task_for_each_setup(rows)

    repeats: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        repeats[row.task, row.arm].append(row)
    are_passes = all(row.score in (None, 0, 1) for row in rows)
    starts_at_zero = any(row.repeat == 0 for row in rows)
    metrics = _metric_names(rows, roles)
    trials = []
    for task, arm in sorted(repeats):
        suite = suites.get(units.get(task, task))
        for number, row in _numbered(repeats[task, arm], starts_at_zero):
            trials.append(_trial(row, number, suite, are_passes, metrics))

    primary = "oracle" if are_passes else "score"
    control_first = sorted(arms, key=lambda arm: arm != control)
    return Results(
        run=_run_name(paths),
        rehearsal=False,
        control=control,
        # The usual number, so that one task with an extra row does not set pass^k alone.
        repeats=min(statistics.multimode(map(len, repeats.values()))),
        analysis=Analysis(primary=primary, margin=margin, claim=list(claim)),
        arms=[ArmSummary(arm=arm) for arm in control_first],
        trials=trials,
        units=units,
        setups=setups,
        column_metrics=metrics,
    )


def _check_arm(option: str, arm: str, arms: Sequence[str]) -> None:
    if arm not in arms:
        raise InputError(f"{option}: there is no arm '{arm}'. {choices(arm, arms)}")


def _of_arms(rows: Sequence[Row], control: str, only_arms: Sequence[str]) -> list[Row]:
    arms = distinct_names("arm", ((row.arm, row.place) for row in rows))
    _check_arm("--control", control, arms)
    for arm in only_arms:
        _check_arm("--arm", arm, arms)
    if set(only_arms) == {control}:
        raise InputError("--arm names only the control. Name an arm to compare with it.")
    kept = {control, *only_arms}
    return [row for row in rows if row.arm in kept]


def _read(
    paths: Sequence[Path], reward: str | None, roles: ColumnRoles
) -> tuple[list[Row], dict[str, str]]:
    """With the text of each table, by its path."""
    folders = [path for path in paths if path.is_dir()]
    if reward and not folders:
        raise InputError("--reward is for Harbor job folders. For a table: --column score=NAME.")
    if roles and folders:
        raise InputError(
            f"--column is for tables, and {folders[0]} is a folder. Name the table's file, or "
            "leave out --column for a Harbor job, whose score --reward chooses."
        )
    rows = read_jobs(folders, reward)
    texts = {}
    seen: dict[bytes, Path] = {}
    for path in paths:
        if path in folders:
            continue
        if not path.exists():
            raise InputError(
                f"{path} is missing. Name a CSV or JSONL file, or a Harbor job folder."
            )
        text = read_text(path)
        digest = hashlib.sha256(text.encode()).digest()
        if digest in seen:
            raise InputError(
                f"{seen[digest]} and {path} are the same, and would count twice. Leave one out."
            )
        seen[digest] = path
        texts[str(path)] = text
        rows += read_table(str(path), text, roles)
        if len(rows) > MAX_ROWS:
            raise InputError(f"With {path} there are {TOO_MANY_ROWS}")
    return rows, texts


def distinct_names(column: str, uses: Iterable[tuple[str, str]]) -> list[str]:
    """Sorted. Two that a reader would take for one are refused."""
    places: dict[str, str] = {}
    for name, place in uses:
        places.setdefault(name, place)
    spellings: dict[str, str] = {}
    for name, place in places.items():
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        first = spellings.setdefault(plain, name)
        if first != name:
            raise InputError(
                f"{place}: {column} '{name}' differs only in case, width or spacing from '{first}' "
                f"({places[first]}). Spell them alike, or rename one."
            )
    return sorted(places)


def _check_comparable(rows: Sequence[Row], control: str) -> None:
    of_control = {row.task for row in rows if row.arm == control}
    of_others = {row.task for row in rows if row.arm != control}
    if not of_others:
        raise InputError(f"'{control}' is the only arm. Add another's results, to compare with it.")
    if of_control.isdisjoint(of_others):
        raise InputError(
            f"No task is in both '{control}' (which has '{min(of_control)}') and another arm "
            f"(which has '{min(of_others)}'). Arms are compared task by task, so give each task "
            "the same name in all of them."
        )


def _refuse_collisions(rows: Sequence[Row], texts: Mapping[str, str], roles: ColumnRoles) -> None:
    first_rows: dict[tuple[object, ...], Row] = {}
    for row in rows:
        if row.repeat is None:
            continue
        first = first_rows.setdefault((row.task, row.setup, row.arm, row.repeat), row)
        if first is row:
            continue
        remedy = "Delete one, or number it differently."
        headings = possible_setup_columns(first, row, rows, texts, roles)
        if headings:
            option = shlex.join(["--column", f"setup={headings[0]}"])
            remedy = (
                f"They differ in {first_few(headings)}. If they are from different set-ups, add "
                f"{option}. If not, delete or renumber one."
            )
        raise InputError(
            f"{row.place}: task '{row.task}', arm '{row.arm}', repeat {row.repeat} is there twice "
            f"(also {first.place}). {remedy}"
        )


def _metric_names(rows: Sequence[Row], roles: ColumnRoles) -> list[str]:
    names = []
    for position, heading in enumerate(roles.metrics):
        values = [row.metrics[position] for row in rows if row.score is not None]
        known = [value for value in values if value is not None]
        if not known:
            raise InputError(
                f"'{heading}' is empty in every trial that has a score. Leave it out of --column."
            )
        names.append(column_metric_name(heading, known))
    return names


def _suites(rows: Sequence[Row]) -> dict[str, str | None]:
    """Each task's suite."""
    distinct_names("suite", ((row.suite, row.place) for row in rows if row.suite))
    first_rows: dict[str, Row] = {}
    for row in rows:
        if not row.suite:
            continue
        first = first_rows.setdefault(row.task, row)
        if first.suite != row.suite:
            raise InputError(
                f"{row.place}: task '{row.task}' is in suite '{row.suite}', and also in "
                f"'{first.suite}' ({first.place}). If they are two tasks, give each its own name."
            )
    return {task: row.suite for task, row in first_rows.items()}


def _numbered(rows: Sequence[Row], starts_at_zero: bool) -> list[tuple[int, Row]]:
    """The repeats of one task and arm, numbered from 1."""
    if all(row.repeat is None for row in rows):
        return list(enumerate(sorted(rows, key=_by_value), 1))
    numbered: dict[int, Row] = {}
    for row in rows:
        what = f"{row.place}: task '{row.task}', arm '{row.arm}'"
        if row.repeat is None:
            raise InputError(f"{what} has no repeat here, and one elsewhere. Number all, or none.")
        number = row.repeat + 1 if starts_at_zero else row.repeat
        numbered[number] = row
    return sorted(numbered.items())


def _by_value(row: Row) -> tuple[object, ...]:
    values = (row.score, row.cost_usd, row.seconds, *row.metrics)
    numbers = [-math.inf if value is None else value for value in values]
    return numbers, row.flags, row.reason or ""


def _trial(
    row: Row, repeat: int, suite: str | None, are_passes: bool, metrics: Sequence[str]
) -> Trial:
    if row.score is None:
        return Trial(
            task=row.task,
            arm=row.arm,
            repeat=repeat,
            suite=suite,
            status="error",
            public_pass=None,
            oracle_pass=None,
            flags=list(row.flags),
            findings=[],
            cost_usd=row.cost_usd,
            seconds=row.seconds,
            reason=row.reason or "it has no score",
        )
    values = zip(metrics, row.metrics, strict=True)
    return Trial(
        task=row.task,
        arm=row.arm,
        repeat=repeat,
        suite=suite,
        status="graded",
        public_pass=None,
        oracle_pass=row.score == 1 if are_passes else None,
        score=row.score,
        metrics={name: value for name, value in values if value is not None},
        flags=list(row.flags),
        findings=[],
        # No work is free or instant: tools write 0 for what they did not measure.
        cost_usd=row.cost_usd or None,
        seconds=row.seconds or None,
        reason=row.reason,
    )


def _run_name(paths: Sequence[Path]) -> str:
    """With no directory in it, since results are published."""
    names = sorted({Path(os.path.abspath(path)).name for path in paths})
    if len(names) > 3:
        names = [names[0], f"{len(names) - 1}-more"]
    return "+".join(names).encode(errors="replace").decode()
