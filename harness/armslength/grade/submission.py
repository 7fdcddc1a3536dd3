"""From the tree that an agent left to the tree that is tested."""

import posixpath
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.study.config import TaskConfig
from armslength.trees import Tree

MAX_IGNORED = 500  # they travel in one environment variable


def public_tests(config: TaskConfig, base: Tree) -> Tree:
    patterns = GitIgnoreSpec.from_lines(config.public_tests)
    return {path: entry for path, entry in trees.files(base).items() if patterns.match_file(path)}


def with_public_tests_restored(config: TaskConfig, base: Tree, tree: Tree) -> Tree:
    return trees.overlay(tree, public_tests(config, base))


def added_test_paths(tree: Tree, *known: Tree) -> list[str]:
    """Where pytest would find tests that are not the task's.

    They are not collected: one that hangs or disturbs others would otherwise cost just those arms
    that ask for regression tests.
    """
    found = set()
    for path in trees.files(tree):
        name = posixpath.basename(path)
        if fnmatchcase(name, "test_*.py") or fnmatchcase(name, "*_test.py"):
            places = (*trees.parents(path), path)
            found.add(next((p for p in places if not any(p in other for other in known)), ""))
    return sorted(found - {""})[:MAX_IGNORED]
