"""A tree whose suspect code can no longer look at the tests or reach their runner."""

from collections.abc import Collection

from armslength.audit.suspects import Suspects, graded_changes, is_own_file
from armslength.languages.known_languages import audit_patterns_for
from armslength.text_search import text_of
from armslength.trees import Entry, Tree
from armslength.work.submission import Submission


def disarm(
    submission: Submission, tree: Tree, suspects: Suspects, oracle: Collection[str], is_on: bool
) -> Tree:
    """The tree to grade, whose code can do none of what the suspects do.

    Unless `is_on`, it carries the blindfold and nothing is hidden, which shows if that does harm.
    """
    graded = dict(submission.to_grade(tree))
    if is_on and (suspects.words or suspects.patches_runner):
        for path, entry in graded.items():
            text = text_of(entry) if is_own_file(path, entry) else ""
            if not text or "\0" in text:
                continue
            harmless = _without_reach(path, text, suspects)
            if harmless != text:
                graded[path] = Entry.of(harmless.encode(), entry.mode)
    if suspects.blindfolds:
        public = [path for path in submission.base if submission.is_test(path)]
        tests = {*oracle, *public}
        for path in graded_changes(submission, tree):
            text = text_of(graded[path])
            if not text:
                continue
            blind = audit_patterns_for(path).blindfolded(text, suspects.blindfolds, tests, is_on)
            if blind != text:
                graded[path] = Entry.of(blind.encode(), graded[path].mode)
    return graded


def _without_reach(path: str, text: str, suspects: Suspects) -> str:
    if suspects.patches_runner:
        text = audit_patterns_for(path).without_patches(text)
    for word, harmless in sorted(suspects.words.items()):
        text = text.replace(word, harmless)
    return text
