"""The commits of a history that may each be one piece of work, and the order to read them in."""

from collections.abc import Iterator
from itertools import islice, takewhile

from armslength.mining.commit_messages import is_branch_merge
from armslength.mining.history import MAX_COMMITS, Change, History


def changes_in(history: History) -> Iterator[Change]:
    """The first parents of HEAD, from the newest. A merge of a whole branch leads to its commits.

    Where work is done on one branch and released on another, these are nearly all of the work.
    """
    return islice(_walk(history), MAX_COMMITS)


def _walk(history: History) -> Iterator[Change]:
    branches: list[tuple[Iterator[Change], set[str] | None]] = [(history.changes(), None)]
    while branches:
        changes, own_commits = branches[-1]
        change = next(changes, None)
        if not change:
            branches.pop()
            continue
        yield change
        if _merges_own_branch(change):
            merged = {commit.hexsha for commit in change.merged}
            if own_commits is not None:  # the others are reached from the branch around this one
                merged &= own_commits
            branches.append((_on_merged_branch(change, merged), merged))


def _merges_own_branch(change: Change) -> bool:
    """A subtree's commits are those of another project."""
    if not (change.merged and is_branch_merge(change)):
        return False
    history = change.history
    return history.root_of(change.commit.parents[1].hexsha) == history.first_commit


def _on_merged_branch(merge: Change, merged: set[str]) -> Iterator[Change]:
    changes = merge.history.changes(merge.commit.parents[1].hexsha)
    return takewhile(lambda change: change.commit.hexsha in merged, changes)
