"""What an agent did, from a few scripts and files, through the real parser and diff."""

from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.shell.script_parser import commands_in
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from armslength.trial.changed_lines import file_changes
from armslength.work.changes import Changes
from armslength.work.submission import Submission


def tree_of(files):
    tree = {}
    for path, content in files.items():
        if content is not None:
            tree[path] = Entry.of(content.encode() if isinstance(content, str) else content)
    return tree


def changes_of(before, changed, layer=(), receipts=()):
    """In `changed`, None deletes a file."""
    old = tree_of(before)
    changes = Changes(old, tree_of(before | changed), receipts)
    return file_changes(changes, Submission(TaskConfig(), old, {}), set(layer))


def step_of(number, script):
    """`Edit PATH` and `Read PATH` are tools. A script succeeds, unless it ends in `# failed`."""
    tool, _, path = script.partition(" ")
    ending = script.rpartition("# ")[2]
    result = ending if ending in ("failed", "refused", "unknown") else "succeeded"
    if tool in ("Edit", "Read"):
        paths = {"edited" if tool == "Edit" else "read": (path.split(" #")[0],)}
        return Step(number, number, tool, path, result, **paths)
    step = Step(number, number, "Bash", script, result, is_unclear=ending == "unclear")
    return step.with_commands(tuple(commands_in(script)))


def did(*scripts, files=None, before=None, answer="", **others):
    """With no `files`, each that a step edits gets a line."""
    steps = [step_of(number, script) for number, script in enumerate(scripts, 1)]
    if files is None:
        files = {path: "new\n" for step in steps for path in step.edited if path[0] != "/"}
    return Activity(steps, changes_of(before or {}, files, **others), answer)
