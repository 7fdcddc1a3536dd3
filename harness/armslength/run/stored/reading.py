"""Stored results, read as the study sees them today: with its exclusions and its arms' names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged
from armslength.analysis.renaming import rename_arms
from armslength.analysis.tiers import are_tiers, as_tier, is_same_study, tier_of
from armslength.errors import InputError
from armslength.loading.load import check_exclusions, present_names
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.run.stored.store import (
    KEY,
    LATEST,
    RESULTS,
    is_run,
    latest_of,
    read_results,
    study_of,
    trial_folder,
)
from armslength.study.config import ArmConfig, StudyConfig
from armslength.study.parsing import parse_toml, read_document


@dataclass(frozen=True)
class StoredResults:
    """Results, and the folders of the runs that they came from."""

    results: Results
    folders: Mapping[str, Path]  # by run; git keeps no trial, so a folder may have none

    def trial_folder(self, trial: Trial) -> Path | None:
        if self.results.is_blind:  # a trial's files would show whose an output is
            return None
        run, arm, repeat = trial.origin or (self.results.run, trial.arm, trial.repeat)
        if run not in self.folders:
            return None
        if any("/" in name or name == ".." for name in (trial.task, arm)):
            return None
        return trial_folder(self.folders[run], trial.task, arm, repeat)


def open_results(given: Sequence[Path], root: Path) -> StoredResults:
    """Runs, each named by its file or its folder, pooled and analysed. With none, the newest."""
    paths = [_find(name, root) for name in given or [latest_of(root)]]
    runs = [_read(path) for path in paths]
    folders = {run.run: _folder(run, path) for run, path in zip(runs, paths, strict=True)}
    tests_a_skill = any(trial.skill for trial in runs[0].trials)
    if not (tests_a_skill and are_tiers(runs)):
        return StoredResults(analysed(merged(runs)), folders)

    newest = max(runs, key=lambda run: run.run)
    if len(runs) == 1 and paths[0].name in (RESULTS, LATEST):
        runs = _newest_for_each_model(newest, folders[newest.run].parent)
    results = analysed(newest)
    results.tiers = []
    if len(runs) > 1:
        results.tiers = [as_tier(analysed(run)) for run in runs]
    return StoredResults(results, folders)


def _newest_for_each_model(newest: Results, results_folder: Path) -> list[Results]:
    """Runs of one study under different models are shown side by side."""
    by_model = {}
    for folder in sorted(results_folder.glob("*/")):
        run = read_as_of_today(folder)
        if run and is_same_study(run, newest):
            by_model[tier_of(run)] = run
    by_model[tier_of(newest)] = newest
    return list(by_model.values())


def _find(given: Path, root: Path) -> Path:
    path = _results_file(_locate(given, root))
    if path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
        raise InputError(
            f"{path} is not a results document. For a table, use `armslength analyze`."
        )
    if path.is_file():
        return path
    search = max(root.glob("results/*/search/"), default=None)
    if search and (path.name == LATEST or path.parent.name == search.parent.name):
        raise InputError(f"{search.parent.name} is unfinished. Run `armslength search --resume`.")
    if path.name == RESULTS and is_run(path.parent):
        return path  # its copy may stand in
    raise InputError(f"{path} is missing. Name a run or a results file, or run `armslength run`.")


def _locate(given: Path, root: Path) -> Path:
    """A path as it is given, or a run's name in this study or in one that `compare` built."""
    its_study = study_of(given, None) or root
    for place in (given, root / "results" / given, its_study / "results" / given):
        if place.exists():
            return place
    return given


def _results_file(path: Path) -> Path:
    if path.is_dir():
        for latest in (path / LATEST, path / "results" / LATEST):
            if latest.exists():
                return latest
        return path / RESULTS
    if path.name == LATEST and not path.exists():
        return _newest_results(path.parent) or path
    return path


def _newest_results(results_folder: Path) -> Path | None:
    """Even if they are lost: an older run's must not pass for them."""
    runs = [run for run in results_folder.glob("*/") if is_run(run) or (run / RESULTS).exists()]
    return max(runs) / RESULTS if runs else None


def _folder(results: Results, path: Path) -> Path:
    if path.name == LATEST:
        return path.parent / Path(results.run).name
    return path.parent


def _read(path: Path) -> Results:
    """results.json and latest.json are copies, so either stands in for the other."""
    try:
        results = read_document(path, Results)
    except (InputError, FileNotFoundError) as error:
        original = _newest_results(path.parent) if path.name == LATEST else path
        if not (original and original.name == RESULTS and is_run(original.parent)):
            raise
        copy = read_results(original.parent)
        if not copy:
            problem = error if isinstance(error, InputError) else f"{path} is missing."
            raise InputError(
                f"{problem} `armslength run --resume {original.parent.name}` writes it again "
                "from the run's trials."
            ) from None
        results = copy
    return _as_of_today(results, path)


def read_as_of_today(run: Path) -> Results | None:
    """One run's results, not analysed again. None if they are lost."""
    results = read_results(run)
    if not results:
        return None
    return _as_of_today(results, run / RESULTS)


def _as_of_today(results: Results, path: Path) -> Results:
    if (_folder(results, path) / KEY).exists() and not results.judging:
        results.is_blind = True
    for above in path.resolve().parents[:2]:
        settings = above.parent / "study.toml"
        if above.name != "results" or not settings.is_file():
            continue
        results.excluded = parse_toml("study.toml", settings.read_bytes(), StudyConfig).exclude
        known_tasks = {task.name for task in above.parent.glob("benchmarks/*/")}
        known_tasks.update(trial.task for trial in results.trials)
        check_exclusions(results.excluded, known_tasks)
        rename_arms(results, _present_names(above.parent))
    return results


def _present_names(root: Path) -> dict[str, str]:
    former = {}
    for folder in sorted(root.glob("arms/*/")):
        path = folder / "arm.toml"
        content = path.read_bytes() if path.is_file() else b""
        config = parse_toml(f"arms/{folder.name}/arm.toml", content, ArmConfig)
        former[folder.name] = config.former_names
    return present_names(former)
