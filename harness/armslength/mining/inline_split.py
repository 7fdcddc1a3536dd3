"""A commit in which each change to inline tests is a change to a file of its own.

So the rest of mining needs no special case: a source file's diff is only the fix, and the diff of
its test part is only the tests.
"""

from dataclasses import replace

from armslength.languages.inline_tests import InlineTests, part_path
from armslength.languages.known_languages import LANGUAGES
from armslength.mining.commit_trees import CommitTrees
from armslength.mining.history import Blob, Change
from armslength.study.config import TaskConfig
from armslength.work.submission import TEST_DATA, Submission


def with_tests_apart(change: Change) -> Change:
    files = CommitTrees(change)
    for name, language in LANGUAGES.items():
        inline = language.inline_tests
        if not inline:
            continue
        paths = [path for path in files.project_paths if path.endswith(inline.suffixes)]
        if not paths:
            continue
        rules = Submission(TaskConfig(language=name), base={}, solution={})
        for path in paths:
            if not rules.may_have_inline_tests(path) or TEST_DATA.fullmatch(path):
                continue
            split = _split(change, path, inline) if path in change.after else None
            if split and not inline.is_only_for_tests(path, files.after):
                change = split
    return change


def _split(change: Change, path: str, inline: InlineTests) -> Change | None:
    """The file keeps its old tests. None if the commit leaves those as they are."""
    history = change.history
    blob = change.after[path]
    new = history.entry(blob)
    if not inline.can_split(path, new):
        return None
    earlier = change.before
    original = next(filter(earlier.get, [path, *inline.other_names(path)]), None)
    old_code = history.entry(earlier[original]).read() if original else b""
    old_tests = inline.tests_in(old_code)
    if old_tests == inline.tests_in(new.read()):
        return None

    def blob_of(content: bytes) -> Blob:
        return history.made_up(content, blob.mode)

    before = dict(earlier)
    after = {**change.after, part_path(path): blob_of(inline.hidden_tests_in(new.read()))}
    if old_tests:
        before[part_path(path)] = blob_of(old_tests)
    fixed = inline.with_tests(new.read(), old_tests)
    after[path] = blob_of(fixed)
    old_source = inline.with_tests(old_code, b"")
    if original == path and old_source.split() == inline.with_tests(fixed, b"").split():
        del before[path], after[path]  # only its tests change
    return replace(change, before=before, after=after)
