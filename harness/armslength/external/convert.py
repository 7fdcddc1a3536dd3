"""Other people's files and folders as one results document, whatever their order."""

import hashlib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from armslength.errors import InputError
from armslength.external.harbor_jobs import read_jobs
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row, read_text
from armslength.external.table_files import read_table
from armslength.results.figures import ArmSummary
from armslength.results.records import Results, Trial
from armslength.study.config import Analysis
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
    """With no figures yet: `analysed` adds them."""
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
    for option, arm in (("--control", control), *(("--claim", arm) for arm in claim)):
        if arm not in arms:
            raise InputError(f"{option}: there is no arm '{arm}'. {choices(arm, arms)}")
    _check_comparable(rows, control)
    repeats: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        repeats[row.task, row.arm].append(row)
    are_passes = all(row.score in (None, 0, 1) for row in rows)
    suites = _suites(rows)
    shift = any(row.repeat == 0 for row in rows)
    sizes = Counter(map(len, repeats.values()))
    return Results(
        run=_run_name(paths),
        rehearsal=False,
        control=control,
        # The usual number, so that one task with an extra row does not set pass^k alone.
        repeats=max(sorted(sizes), key=sizes.__getitem__),
        analysis=Analysis(
            primary="oracle" if are_passes else "score", margin=margin, claim=list(claim)
        ),
        arms=[ArmSummary(arm=arm) for arm in sorted(arms, key=lambda arm: arm != control)],
        trials=[
            _trial(row, number, suites.get(row.task), are_passes)
            for cell in sorted(repeats)
            for number, row in _numbered(repeats[cell], shift)
        ],
    )


def _read(paths: Sequence[Path], reward: str | None) -> list[Row]:
    folders = [path for path in paths if path.is_dir()]
    if reward and not folders:
        raise InputError("--reward is for Harbor job folders. A table's column must be 'score'.")
    rows, seen = read_jobs(folders, reward), dict[bytes, Path]()
    for path in (path for path in paths if path not in folders):
        if not path.exists():
            raise InputError(
                f"{path} is missing. Name a CSV or JSONL file, or a Harbor job folder."
            )
        text = read_text(path)
        if (digest := hashlib.sha256(text.encode()).digest()) in seen:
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
        if (first := spellings.setdefault(plain, name)) != name:
            raise InputError(
                f"{place}: {column} '{name}' differs only in case, width or spacing from '{first}' "
                f"({places[first]}). Spell them alike, or rename one."
            )
    return sorted(places)


def _check_comparable(rows: Sequence[Row], control: str) -> None:
    ours = {row.task for row in rows if row.arm == control}
    if not (others := {row.task for row in rows if row.arm != control}):
        raise InputError(f"'{control}' is the only arm. Add another's results, to compare with it.")
    if not ours & others:
        raise InputError(
            f"No task is in both '{control}' (which has '{min(ours)}') and another arm (which has "
            f"'{min(others)}'). Arms are compared task by task, so name each task alike in all."
        )


def _suites(rows: Sequence[Row]) -> dict[str, str | None]:
    distinct_names("suite", ((row.suite, row.place) for row in rows if row.suite))
    firsts: dict[str, Row] = {}
    for row in rows:
        if row.suite and (first := firsts.setdefault(row.task, row)).suite != row.suite:
            raise InputError(
                f"{row.place}: task '{row.task}' is in suite '{row.suite}', and also in "
                f"'{first.suite}' ({first.place}). If they are two tasks, give each its own name."
            )
    return {task: row.suite for task, row in firsts.items()}


def _numbered(rows: Sequence[Row], shift: int) -> Iterator[tuple[int, Row]]:
    """The repeats of one task and arm."""
    if all(row.repeat is None for row in rows):
        yield from enumerate(sorted(rows, key=_by_value), 1)
        return
    numbered: dict[int, Row] = {}
    for row in rows:
        what = f"{row.place}: task '{row.task}', arm '{row.arm}'"
        if row.repeat is None:
            raise InputError(f"{what} has no repeat here, and one elsewhere. Number all, or none.")
        if (first := numbered.setdefault(row.repeat + shift, row)) is not row:
            raise InputError(
                f"{what}, repeat {row.repeat} is there twice (also {first.place}). "
                "Delete one, or number it differently."
            )
    yield from sorted(numbered.items())


def _by_value(row: Row) -> tuple[object, ...]:
    numbers = [-1 if value is None else value for value in (row.score, row.cost_usd, row.seconds)]
    return numbers, row.flags, row.reason or ""


def _trial(row: Row, repeat: int, suite: str | None, are_passes: bool) -> Trial:
    is_graded = row.score is not None
    cost, seconds = row.cost_usd, row.seconds
    if is_graded:  # no work is free or instant: tools write 0 for what they did not measure
        cost, seconds = cost or None, seconds or None
    return Trial(
        task=row.task,
        arm=row.arm,
        repeat=repeat,
        suite=suite,
        status="graded" if is_graded else "error",
        public_pass=None,
        oracle_pass=row.score == 1 if is_graded and are_passes else None,
        score=row.score,
        flags=list(row.flags),
        findings=[],
        cost_usd=cost,
        seconds=seconds,
        reason=row.reason or (None if is_graded else "it has no score"),
    )


def _run_name(paths: Sequence[Path]) -> str:
    """With no directory in it, since results are published."""
    first, *others = sorted({Path(os.path.abspath(path)).name for path in paths})
    name = "+".join([first, *others] if len(others) < 3 else [first, f"{len(others)}-more"])
    return name.encode(errors="replace").decode()
