"""A stored attempt for a model to read, without what would tell it the arm."""

import shlex
from dataclasses import replace

from armslength import trees
from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.errors import SandboxError
from armslength.layers.layer_signs import LayerSigns
from armslength.layers.part import Part
from armslength.layers.parts import find_parts
from armslength.rules.file_rules import own_files
from armslength.rules.findings import Undecidable
from armslength.rules.work_view import MAX_VIEW_CHARACTERS, TOO_LARGE, WorkView
from armslength.shell.shell_command import ShellCommand
from armslength.text_search import without_middle
from armslength.trial.changed_lines import files_at
from armslength.trial.stored_attempt import StoredAttempt
from armslength.workbench.git_repository import readable_diff

MAX_MASKED_OUTPUT = 6000  # characters. More would be cut from the view in any case


def blind_view(stored: StoredAttempt, activity: Activity) -> WorkView:
    """It raises Undecidable if the work cannot be shown whole."""
    signs = _signs_of_layers(stored)
    if len(activity.answer) > MAX_VIEW_CHARACTERS:
        raise Undecidable(TOO_LARGE)
    steps = None
    if activity.steps is not None:
        steps = list(filter(None, (blind_step(step, signs) for step in activity.steps)))
    answer = signs.cleaned_prose(activity.answer)
    return WorkView.of(stored.spec.task.issue, steps, _patch(stored, activity, signs), answer)


def _signs_of_layers(stored: StoredAttempt) -> LayerSigns:
    """Of every arm. A file that the task has too, such as a README that is imported, is no sign."""
    spec = stored.spec
    store = stored.store
    fixture = store[spec.task.base]
    agent = spec.attempt.treatment.program.kind
    parts = []
    paths = set(stored.layer_paths)
    for arm in (spec.arm, *spec.other_arms):
        parts.append(Part("prompt", "preamble", arm.preamble))
        for part in find_parts(store[arm.files], store[arm.home], agent):
            if part.kind != "file" or part.name not in fixture:
                parts.append(part)
        paths.update(trees.files(store[arm.home]))
        paths.update(receipt.path for receipt in arm.receipts)
    return LayerSigns(parts, sorted(paths - fixture.keys(), reverse=True), spec.task.issue)


def blind_step(step: Step, signs: LayerSigns) -> Step | None:
    """None if it only uses the layer."""
    files = (*step.read, *step.edited)
    if step.commands:
        if signs.names_file(step.text) or any(map(signs.names_file, files)):
            return _other_commands(step, signs)
        text = signs.renamed(step.text)
    elif files:
        if all(map(signs.names_file, files)):
            return None
        text = signs.renamed(step.text)
    elif signs.names_file(step.text) or signs.names_definition(step.text):
        return None
    else:
        text = signs.cleaned_prose(step.text[:MAX_MASKED_OUTPUT])
    return replace(step, text=text, output=_blind_output(step, signs))


def _blind_output(step: Step, signs: LayerSigns) -> str:
    if step.result == "refused" or (step.read and not step.commands):
        return ""  # the words of a layer's hook; a file, to which an agent may add a layer's
    return signs.cleaned_output(without_middle(step.output, MAX_MASKED_OUTPUT))


def _other_commands(step: Step, signs: LayerSigns) -> Step | None:
    """What else a script does that uses the layer. Its output may hold any of the layer."""
    commands = []
    for command in step.commands:
        if not _is_about_layer(command, signs):
            words = [word for word in command.words if not signs.names_file(word)]
            commands.append(ShellCommand(tuple(map(signs.renamed, words))))
    if not commands:
        return None
    text = "; ".join(shlex.join(command.words) for command in commands)
    if step.is_unclear:
        text += "; [cut]"
    return replace(step, text=text, commands=tuple(commands), output="[not recorded]")


def _is_about_layer(command: ShellCommand, signs: LayerSigns) -> bool:
    files = (*command.read, *command.written)
    if files:
        return all(map(signs.names_file, files))
    operands = [word for word in command.forms[-1] if not word.startswith("-")]
    return any(map(signs.names_file, operands[:2]))  # a program, or the script that it runs


def _patch(stored: StoredAttempt, activity: Activity, signs: LayerSigns) -> str:
    paths = []
    for change in own_files(activity, []):
        if change.is_unread:
            raise Undecidable(TOO_LARGE)
        if not signs.names_file(change.path):
            paths.append(change.path)
    before = files_at(paths, stored.changes.before)
    after = files_at(paths, stored.changes.after)
    try:
        patch = readable_diff(before, after).decode(errors="replace")
    except SandboxError:
        raise Undecidable("Git cannot describe its changes, so no model can see them.") from None
    if len(patch) > MAX_VIEW_CHARACTERS:
        raise Undecidable(TOO_LARGE)
    return signs.renamed(patch)
