"""Stored results, read as the study sees them today: with its exclusions and its arms' names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged, rename_arms
from armslength.analysis.tiers import are_tiers, as_tier, is_same_study, tier_of
from armslength.errors import InputError
from armslength.loading.load import check_exclusions, present_names
from armslength.results.design import EarlierRun, Hashes
from armslength.results.manifest import MANIFEST_NAME, RunManifest
from armslength.results.records import Results, Trial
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
from armslength.study.parsing import parse_toml, read_document, read_if_whole


@dataclass(frozen=True)
class StoredResults:
    results: Results
    folders: Mapping[str, Path]  # by run; git keeps no trial, so a folder may have none

    def trial_folder(self, trial: Trial) -> Path | None:
        run, arm, repeat = trial.origin or (self.results.run, trial.arm, trial.repeat)
        if self.results.is_blind:  # a trial's files would show whose an output is
            return None
        if run not in self.folders or any("/" in n or n == ".." for n in (trial.task, arm)):
            return None
        return trial_folder(self.folders[run], trial.task, arm, repeat)


def open_results(given: Sequence[Path], root: Path) -> StoredResults:
    """Runs, each named by its file or its folder, pooled and analysed. With none, the newest."""
    paths = [_find(name, root) for name in given or [latest_of(root)]]
    runs = [_read(path) for path in paths]
    folders = {run.run: _folder(run, path) for run, path in zip(runs, paths, strict=True)}
    if not any(trial.skill for trial in runs[0].trials) or not are_tiers(runs):
        return StoredResults(analysed(merged(runs)), folders)
    newest = max(runs, key=lambda run: run.run)
    if len(runs) == 1 and paths[0].name in (RESULTS, LATEST):
        beside = _readable(sorted(folders[newest.run].parent.glob("*/")))
        alike = (run for run in beside if is_same_study(run, newest))
        runs = list({tier_of(run): run for run in (*alike, newest)}.values())
    results = analysed(newest)
    results.tiers = [as_tier(analysed(run)) for run in runs] if len(runs) > 1 else []
    return StoredResults(results, folders)


def _find(given: Path, root: Path) -> Path:
    places = (given, root / "results" / given, (study_of(given, None) or root) / "results" / given)
    if (path := next(filter(Path.exists, places), given)).is_dir():
        path /= next((n for n in (LATEST, f"results/{LATEST}") if (path / n).exists()), RESULTS)
    if path.name == LATEST and not path.exists():
        path = _newest_results(path.parent) or path
    if path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
        raise InputError(f"{path} is no results document. For a table, use `armslength analyze`.")
    if not path.is_file() and (search := max(root.glob("results/*/search/"), default=None)):
        if path.name == LATEST or path.parent.name == search.parent.name:
            raise InputError(
                f"{search.parent.name} is unfinished. Run `armslength search --resume`."
            )
    if not (path.is_file() or (path.name == RESULTS and is_run(path.parent))):
        raise InputError(
            f"{path} is missing. Name a run or a results file, or run `armslength run`."
        )
    return path


def _newest_results(results_folder: Path) -> Path | None:
    """Even if they are lost: an older run's must not pass for them."""
    runs = [run for run in results_folder.glob("*/") if is_run(run) or (run / RESULTS).exists()]
    return max(runs) / RESULTS if runs else None


def _folder(results: Results, path: Path) -> Path:
    return path.parent / Path(results.run).name if path.name == LATEST else path.parent


def _read(path: Path) -> Results:
    """results.json and latest.json are copies, so either stands in for the other."""
    try:
        results = read_document(path, Results)
    except (InputError, FileNotFoundError) as error:
        original = _newest_results(path.parent) if path.name == LATEST else path
        if not (original and original.name == RESULTS and is_run(original.parent)):
            raise
        if not (copy := read_results(original.parent)):
            problem = error if isinstance(error, InputError) else f"{path} is missing."
            raise InputError(
                f"{problem} `armslength run --resume {original.parent.name}` writes it again "
                "from the run's trials."
            ) from None
        results = copy
    return _as_of_today(results, path)


def _readable(runs: Sequence[Path]) -> Iterator[Results]:
    for run in runs:
        if results := read_results(run):
            yield _as_of_today(results, run / RESULTS)


def _as_of_today(results: Results, path: Path) -> Results:
    results.is_blind |= (_folder(results, path) / KEY).exists() and not results.judging
    for above in path.resolve().parents[:2]:
        if above.name == "results" and (settings := above.with_name("study.toml")).is_file():
            results.excluded = parse_toml("study.toml", settings.read_bytes(), StudyConfig).exclude
            known = {task.name for task in above.parent.glob("benchmarks/*/")}
            check_exclusions(results.excluded, known | {trial.task for trial in results.trials})
            rename_arms(results, _present_names(above.parent))
    return results


def _present_names(root: Path) -> dict[str, str]:
    former = {}
    for folder in sorted(root.glob("arms/*/")):
        content = path.read_bytes() if (path := folder / "arm.toml").is_file() else b""
        config = parse_toml(f"arms/{folder.name}/arm.toml", content, ArmConfig)
        former[folder.name] = config.former_names
    return present_names(former)


def unfinished_twin(root: Path, hashes: Hashes, model: str) -> str | None:
    """A run of the same trials that stopped, and could be finished for less."""
    runs = _readable(sorted(root.glob("results/*/"), reverse=True))
    twin = next(
        (r for r in runs if r.hashes == hashes and r.setup and r.setup.model == model), None
    )
    return twin.run if twin and twin.trials and not (twin.complete or twin.judging) else None


def earlier_runs(root: Path, hashes: Hashes) -> Iterator[EarlierRun]:
    """Those in which a model, or a command agent, was graded on any of these tasks."""
    for folder in sorted(root.glob("results/*/")):
        if folder.name.endswith("-rehearsal"):
            continue
        run = next(_readable([folder]), None)
        if not run:
            if earlier := _earlier_by_manifest(folder, hashes):
                yield earlier
            continue
        tried = [t for t in run.trials if t.status == "graded" and t.task in hashes.tasks]
        tuned_on = hashes.tasks.keys() & (run.search.development if run.search else ())
        if (tried or tuned_on) and not run.rehearsal:
            then = run.hashes.arms
            found = {arm: sha for arm, sha in then.items() if tuned_on and arm != run.control}
            yield EarlierRun(
                run=run.run,
                started=run.runs[0].started if run.runs else None,
                tasks=len({*(trial.task for trial in tried), *tuned_on}),
                edited=[
                    arm
                    for arm, sha in hashes.arms.items()
                    if sha in found.values()  # a search's winner, under any name
                    or (then.get(arm, sha) != sha and arm not in run.generated)
                ],
            )


def _earlier_by_manifest(run: Path, hashes: Hashes) -> EarlierRun | None:
    """A run whose results are lost has still seen its tasks."""
    manifest = read_if_whole(run / MANIFEST_NAME, RunManifest)
    if not manifest or manifest.rehearsal:
        return None
    tasks = {task for task, _, _ in manifest.order if task in hashes.tasks}
    if not tasks:
        return None
    now = trees.files(trees.read_directory(run.parents[1], lambda p: p.split("/")[0] == "arms"))
    edited = []
    for arm in sorted({arm for _, arm, _ in manifest.order if arm in hashes.arms}):
        prefix = f"arms/{arm}/"
        had = {path: sha for path, sha in manifest.files.items() if path.startswith(prefix)}
        has = {path: entry.sha256 for path, entry in now.items() if path.startswith(prefix)}
        if had != has:
            edited.append(arm)
    return EarlierRun(run=manifest.run, started=manifest.started, tasks=len(tasks), edited=edited)
