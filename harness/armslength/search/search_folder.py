"""A search on disk. Its last run is results/NAME, and all before that is in search/ there."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

from armslength import trees
from armslength.errors import InputError
from armslength.results.search_records import SearchAttempt, SearchState
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.journal import Journal
from armslength.run.stored.recovery import account_of, charged_usd, settle_charges
from armslength.run.stored.store import IGNORED_BY_GIT, read_results
from armslength.study.parsing import read_document, read_if_whole, write_document
from armslength.trees import Tree

STATE_FILE = "search/search.json"
STUDY = "study.tar"
AUTHOR_FILES = "author.tar"


def _search_runs(root: Path) -> list[Path]:
    """The oldest first, even those that have lost their state."""
    runs = {path.parents[1] for path in root.glob(f"results/*/{STATE_FILE}")}
    runs.update(root.glob("results/*-search/"), root.glob("results/*-search-rehearsal/"))
    return sorted(runs)


def tuned_on(root: Path, tasks: Collection[str]) -> list[str]:
    """The searches, rehearsals apart, that had any of these tasks for development."""
    names = []
    for run in _search_runs(root):
        if run.name.endswith("-rehearsal"):
            continue
        stored = read_if_whole(run / STATE_FILE, SearchState) or read_results(run)
        if stored and stored.search:
            development = set(stored.search.development)
        else:
            development = {path.name for path in run.glob("search/results/*/trials/*/")}
        if not development.isdisjoint(tasks):
            names.append(run.name)
    return names


class SearchFolder:
    """A search's state, with its stored inputs, layers and runs."""

    def __init__(self, run: Path, state: SearchState) -> None:
        self.run = run  # the final evaluation's folder
        self.own = run / "search"
        self.state = state

    @classmethod
    def create(cls, run: Path, state: SearchState, study: Tree, author_files: Tree) -> Self:
        folder = cls(run, state)
        folder.own.mkdir(parents=True)
        (run / ".gitignore").write_text(IGNORED_BY_GIT)
        trees.write_archive(study, folder.own / STUDY)
        trees.write_archive(author_files, folder.own / AUTHOR_FILES)
        folder.save()  # last, since it marks a search
        return folder

    @classmethod
    def find(cls, root: Path, name: Path | None) -> Self:
        """The search of that name, or else the latest."""
        runs = _search_runs(root)
        wanted = "search"
        if name:
            runs = [run for run in runs if run.name == name.name]
            wanted += f" {name}"
        if not runs:
            raise InputError(
                f"{root / 'results'} has no {wanted}. Name one of its folders, or start a search "
                "with `armslength search`."
            )
        run = runs[-1]
        if not (run / STATE_FILE).exists():
            raise InputError(
                f"{run / STATE_FILE} is missing, so that search cannot go on. Restore the file, or "
                "start another search."
            )
        return cls(run, read_document(run / STATE_FILE, SearchState))

    def save(self) -> None:
        write_document(self.run / STATE_FILE, self.state)

    @property
    def study_inputs(self) -> Tree:
        return read_whole_archive(self.own / STUDY)

    @property
    def author_files(self) -> Tree:
        """What the author finds at /agent."""
        return read_whole_archive(self.own / AUTHOR_FILES)

    def layer(self, number: int) -> Tree:
        return read_whole_archive(self.own / f"layer-{number}.tar")

    def save_layer(self, number: int, layer: Tree) -> None:
        trees.write_archive(layer, self.own / f"layer-{number}.tar")

    @property
    def baseline(self) -> SearchAttempt:
        """The starting layer's attempt."""
        return self.state.search.baseline

    @property
    def attempts(self) -> list[SearchAttempt]:
        """By number, the starting layer's too."""
        return [self.baseline, *self.state.attempts]

    @property
    def scored(self) -> list[SearchAttempt]:
        return [attempt for attempt in self.state.attempts if attempt.status == "scored"]

    def attempt_with(self, layer_digest: str) -> SearchAttempt | None:
        for attempt in self.state.attempts:
            if attempt.layer == layer_digest:
                return attempt
        return None

    def run_of(self, attempt: SearchAttempt) -> Path:
        return self.own / "results" / f"attempt-{attempt.attempt}"

    @property
    def author_starts(self) -> list[Path]:
        """The folder of each start of the author, even one that is gone."""
        journaled = Journal(self.own).folders(within=self.own / "author")
        names = [path.name for path in (*self.own.glob("author/*/"), *journaled)]
        count = max((int(name) for name in names if name.isdecimal()), default=0)
        return [self.own / f"author/{number}" for number in range(1, count + 1)]

    @property
    def author_cost(self) -> float:
        journal = Journal(self.own)
        charged = settle_charges([account_of(start, journal) for start in self.author_starts])
        search = self.state.search
        return max(charged + search.first_requests_usd, search.author_cost_usd)

    def cost_of(self, attempt: SearchAttempt) -> float:
        """From what its run has stored, which outlives a crash. It never falls."""
        return max(charged_usd(self.run_of(attempt)), attempt.cost_usd)
