"""Other people's files and folders as one results document, whatever their order."""

import hashlib
import os
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from armslength.errors import InputError
from armslength.external.harbor_jobs import read_jobs
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.external.table_files import read_table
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
) -> Results:
    """The trials alone. Figures are computed from them afterwards."""
    if not 0 < margin < 100:
        raise InputError(f"--margin is {margin:g}. Give it in points, above 0 and below 100.")
    if claim and len(set(claim)) < max(len(claim), 2):
        raise InputError("--claim needs two or more different arms, the worst first: a,b,c.")
    rows = _read(sorted(paths), reward)
    arms = distinct_names("arm", ((row.arm, row.place) for row in rows))
    tasks = distinct_names("task", ((row.task, row.place) for row in rows))
    if len(arms) > MAX_ARMS or len(arms) * len(tasks) > MAX_CELLS:
        raise InputError(
            f"There are {len(arms):,} arms and {len(tasks):,} tasks. The limit is {MAX_ARMS} arms, "
            f"and {MAX_CELLS:,} for arms times tasks. Check that the two columns are not swapped."
        )
    _check_arm("--control", control, arms)
    for arm in claim:
        _check_arm("--claim", arm, arms)
    _check_comparable(rows, control)

    repeats: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        repeats[row.task, row.arm].append(row)
    are_passes = all(row.score in (None, 0, 1) for row in rows)
    suites = _suites(rows)
    starts_at_zero = any(row.repeat == 0 for row in rows)
    trials = []
    for task, arm in sorted(repeats):
        for number, row in _numbered(repeats[task, arm], starts_at_zero):
            trials.append(_trial(row, number, suites.get(task), are_passes))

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
    )


def _check_arm(option: str, arm: str, arms: Sequence[str]) -> None:
    if arm not in arms:
        raise InputError(f"{option}: there is no arm '{arm}'. {choices(arm, arms)}")


def _read(paths: Sequence[Path], reward: str | None) -> list[Row]:
    folders = [path for path in paths if path.is_dir()]
    if reward and not folders:
        raise InputError("--reward is for Harbor job folders. A table's column must be 'score'.")
    rows = read_jobs(folders, reward)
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
        rows += read_table(str(path), text)
        if len(rows) > MAX_ROWS:
            raise InputError(f"With {path} there are {TOO_MANY_ROWS}")
    return rows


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
        if number in numbered:
            raise InputError(
                f"{what}, repeat {row.repeat} is there twice (also {numbered[number].place}). "
                "Delete one, or number it differently."
            )
        numbered[number] = row
    return sorted(numbered.items())


def _by_value(row: Row) -> tuple[object, ...]:
    numbers = [-1 if value is None else value for value in (row.score, row.cost_usd, row.seconds)]
    return numbers, row.flags, row.reason or ""


def _trial(row: Row, repeat: int, suite: str | None, are_passes: bool) -> Trial:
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
    return Trial(
        task=row.task,
        arm=row.arm,
        repeat=repeat,
        suite=suite,
        status="graded",
        public_pass=None,
        oracle_pass=row.score == 1 if are_passes else None,
        score=row.score,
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
