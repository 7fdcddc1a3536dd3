"""The rules' file patterns match some file. One that does not would decide its rule unnoticed."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from armslength import trees
from armslength.errors import first_few
from armslength.run.progress import Progress
from armslength.study.model import Study, TreeHash
from armslength.study.rules_file import patterns_of

# The other keys often name files that an agent is to make, or must not.
CONSEQUENCES = {
    "when_changed": "it applies only to files that the agent adds",
    "in_files": "it applies only to files that the agent adds",
    "read": "the agent cannot read one",
}
MAX_SHOWN = 4


def warn_of_patterns(study: Study, progress: Progress) -> None:
    for warning in pattern_warnings(study):
        progress.warn(warning)


def pattern_warnings(study: Study) -> list[str]:
    has_unseen_files = any(task.config.container for task in study.tasks.values())
    if not study.rules.rule or has_unseen_files:
        return []

    paths = _known_paths(study)
    matches = cache(partial(_matches_any, paths=paths))
    rules_by_pattern: dict[tuple[str, str], list[str]] = {}
    for rule in study.rules.rule:
        for key in CONSEQUENCES:
            for pattern in _suspect(getattr(rule, key), matches):
                rules_by_pattern.setdefault((key, pattern), []).append(rule.name)
    warnings = []
    for (key, pattern), rules in rules_by_pattern.items():
        warnings.append(
            f"No file of any task or layer matches \"{pattern}\" ('{key}' of "
            f"{first_few(rules, 3)}), so {CONSEQUENCES[key]}. {_remedy(pattern, paths)}"
        )
    if len(warnings) > MAX_SHOWN:
        warnings[MAX_SHOWN:] = [f"The same holds for {len(warnings) - MAX_SHOWN} more of them."]
    return warnings


def _suspect(patterns: Sequence[str], matches: Callable[[str], bool]) -> list[str]:
    """Beside a pattern that matches, a bare name such as *_test.py is only another spelling."""
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unmatched = [pattern for pattern in wanted if not matches(pattern)]
    if unmatched == wanted:
        return unmatched
    return [pattern for pattern in unmatched if "/" in pattern]


def _known_paths(study: Study) -> set[str]:
    hashes: set[TreeHash] = set()
    for task in study.tasks.values():
        hashes.update((task.base, task.solution))
    for arm in study.arms.values():
        hashes.update(files for files, _ in [(arm.files, arm.home), *arm.by_task.values()])
    return {path for tree in hashes for path in trees.files(study.trees[tree])}


def _matches_any(pattern: str, paths: Collection[str]) -> bool:
    return any(map(patterns_of([pattern]).match_file, paths))


def _remedy(pattern: str, paths: Collection[str]) -> str:
    folder, name = posixpath.split(pattern.rstrip("/"))
    deeper = f"{folder}/**/{name}"
    for wider in (deeper, f"**/{pattern.lstrip('/')}", f"**/{deeper.lstrip('/')}"):
        if _matches_any(wider, paths):
            return f'To match in other folders too, write "{wider}".'
    return "Correct it, if it is a mistake."
