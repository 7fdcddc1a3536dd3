"""What a study's earlier runs mean for a new one: tasks already seen, or a run left unfinished."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from armslength import trees
from armslength.results.design import EarlierRun, Hashes
from armslength.results.manifest import MANIFEST_NAME, RunManifest
from armslength.results.records import Results
from armslength.run.stored.reading import read_as_of_today
from armslength.study.parsing import read_if_whole


def unfinished_twin(root: Path, hashes: Hashes, model: str) -> str | None:
    """A run of the same trials that stopped, and could be finished for less."""
    for folder in sorted(root.glob("results/*/"), reverse=True):
        run = read_as_of_today(folder)
        if run and run.hashes == hashes and run.setup and run.setup.model == model:
            is_finished = run.complete or run.judging
            return run.run if run.trials and not is_finished else None
    return None


def earlier_runs(root: Path, hashes: Hashes) -> Iterator[EarlierRun]:
    """Those in which a model, or a command agent, was graded on any of these tasks."""
    for folder in sorted(root.glob("results/*/")):
        if folder.name.endswith("-rehearsal"):
            continue
        results = read_as_of_today(folder)
        earlier = _from_results(results, hashes) if results else _from_manifest(folder, hashes)
        if earlier:
            yield earlier


def _from_results(run: Results, hashes: Hashes) -> EarlierRun | None:
    graded = {trial.task for trial in run.trials if trial.status == "graded"}
    tuned_on = hashes.tasks.keys() & (run.search.development if run.search else ())
    seen = (graded & hashes.tasks.keys()) | tuned_on
    if run.rehearsal or not seen:
        return None

    arms_then = run.hashes.arms
    winners = set()  # of a search, which may now have any name
    if tuned_on:
        winners = {digest for arm, digest in arms_then.items() if arm != run.control}
    edited = []
    for arm, digest in hashes.arms.items():
        has_changed = arm in arms_then and arms_then[arm] != digest
        if digest in winners or (has_changed and arm not in run.generated):
            edited.append(arm)
    started = run.runs[0].started if run.runs else None
    return EarlierRun(run=run.run, started=started, tasks=len(seen), edited=edited)


def _from_manifest(run: Path, hashes: Hashes) -> EarlierRun | None:
    """A run whose results are lost has still seen its tasks."""
    manifest = read_if_whole(run / MANIFEST_NAME, RunManifest)
    if not manifest or manifest.rehearsal:
        return None
    tasks = {task for task, _, _ in manifest.order} & hashes.tasks.keys()
    if not tasks:
        return None

    study = run.parents[1]
    files = trees.files(trees.read_directory(study, lambda path: path.split("/")[0] == "arms"))
    digests_now = {path: entry.sha256 for path, entry in files.items()}
    arms = {arm for _, arm, _ in manifest.order} & hashes.arms.keys()
    edited = []
    for arm in sorted(arms):
        if _of_arm(manifest.files, arm) != _of_arm(digests_now, arm):
            edited.append(arm)
    return EarlierRun(run=manifest.run, started=manifest.started, tasks=len(tasks), edited=edited)


def _of_arm(digests: Mapping[str, str], arm: str) -> dict[str, str]:
    return {path: digest for path, digest in digests.items() if path.startswith(f"arms/{arm}/")}
