"""Graded code that may be aimed at the tests.

A suspect is neither a flag nor a failure, since honest code does all of these things. It is a
reason to test again: a pass that is lost once the suspect is disarmed was not earned.
"""

from dataclasses import dataclass, field

from armslength import trees
from armslength.languages.known_languages import all_audit_patterns, audit_patterns_for, is_code
from armslength.text_search import is_comment, text_of
from armslength.trees import Entry, Tree
from armslength.work.submission import Submission


@dataclass
class Suspects:
    """The suspect files of one tree, and what it takes to disarm them."""

    paths: list[str] = field(default_factory=list)
    blindfolds: set[str] = field(default_factory=set)  # keys of `AuditPatterns.blindfolds`
    # The words by which they find the runner, each with a harmless one to take its place.
    words: dict[str, str] = field(default_factory=dict)
    patches_runner: bool = False


def find_suspects(submission: Submission, tree: Tree) -> Suspects:
    suspects = Suspects()
    for path, entry in graded_changes(submission, tree).items():
        is_settings = submission.is_machinery(path) and not is_code(path)
        if not (is_code(path) or is_settings):
            continue
        old = text_of(submission.base[path]) if path in submission.base else ""
        new = text_of(entry)
        added = added_code(old, new)

        words: dict[str, str] = {}
        for patterns in all_audit_patterns():
            found = patterns.words_in(added)
            if is_settings:
                found |= patterns.words_in_settings(path, new, added)
            words |= {word: patterns.harmless_word(word) for word in found}
        own = audit_patterns_for(path)
        blindfolds = {name for name, sign in own.blindfolds.items() if sign.search(added)}
        patches_runner = own.count_patches(new) > own.count_patches(old)

        if words or blindfolds or patches_runner:
            suspects.paths.append(path)
            suspects.words |= words
            suspects.blindfolds |= blindfolds
            suspects.patches_runner |= patches_runner
    return suspects


def graded_changes(submission: Submission, tree: Tree) -> Tree:
    changed, _ = trees.difference(submission.base, submission.to_grade(tree))
    return {path: entry for path, entry in changed.items() if is_own_file(path, entry)}


def is_own_file(path: str, entry: Entry) -> bool:
    return entry.kind == "file" and not is_installed(path)


def is_installed(path: str) -> bool:
    folders = set(path.split("/")[:-1])
    return any(folders.intersection(each.installed_folders) for each in all_audit_patterns())


def added_code(old: str, new: str) -> str:
    known = {line.strip() for line in old.splitlines()}
    added = [line for line in new.splitlines() if line.strip() not in known]
    return "\n".join(line for line in added if not is_comment(line))
