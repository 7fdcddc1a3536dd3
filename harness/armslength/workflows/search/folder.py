"""A search on disk. Its last run is results/NAME, and all before that is in search/ there."""

from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.gateway.money import read_ledger
from armslength.run.store import IGNORED_BY_GIT
from armslength.study.parsing import read_document, write_document
from armslength.study.search import Ledger, SearchAttempt
from armslength.trees import Tree

LEDGER = "search/search.json"


class SearchFolder:
    def __init__(self, run: Path, ledger: Ledger) -> None:
        self.run, self.own, self.ledger = run, run / "search", ledger

    @classmethod
    def create(cls, run: Path, ledger: Ledger, study: Tree, author: Tree) -> "SearchFolder":
        (made := cls(run, ledger)).own.mkdir(parents=True)
        (run / ".gitignore").write_text(IGNORED_BY_GIT)
        made.keep("study", study)
        made.keep("author", author)
        made.save()  # last, since it marks a search
        return made

    @classmethod
    def all(cls, root: Path) -> list["SearchFolder"]:
        """The oldest first."""
        paths = sorted(root.glob(f"results/*/{LEDGER}"))
        return [cls(p.parents[1], read_document(p, Ledger)) for p in paths]

    @classmethod
    def find(cls, root: Path, name: Path | None) -> "SearchFolder":
        if not (found := [f for f in cls.all(root) if not name or f.run.name == name.name]):
            raise InputError(
                f"{root / 'results'} has no search{f' {name}' if name else ''}. Name one of its "
                "folders, or start one with `armslength search`."
            )
        return found[-1]

    def save(self) -> None:
        write_document(self.run / LEDGER, self.ledger)

    def keep(self, name: str, tree: Tree) -> None:
        trees.write_archive(tree, self.own / f"{name}.tar")

    def kept(self, name: str) -> Tree:
        return trees.read_archive(self.own / f"{name}.tar")

    @property
    def attempts(self) -> list[SearchAttempt]:
        """By number, the starting layer's too."""
        return [self.ledger.search.baseline, *self.ledger.attempts]

    @property
    def scored(self) -> list[SearchAttempt]:
        return [attempt for attempt in self.ledger.attempts if attempt.status == "scored"]

    def run_of(self, attempt: SearchAttempt) -> Path:
        return self.own / "results" / f"attempt-{attempt.attempt}"

    @property
    def starts(self) -> list[Path]:
        """Each start of the author."""
        return sorted(self.own.glob("author/*/"), key=lambda path: int(path.name))

    @property
    def author_cost(self) -> float:
        return sum(read_ledger(folder).charged_usd for folder in self.starts)

    def cost_of(self, attempt: SearchAttempt) -> float:
        """From the gateway's own ledgers, which outlive a crash."""
        folders = self.run_of(attempt).glob("trials/*/*/*/attempt-*")
        return round(sum(read_ledger(folder).charged_usd for folder in folders), 10)
