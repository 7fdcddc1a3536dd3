"""What a trial ran, read and changed, and which commands its turns and its time went on."""

import posixpath
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from pathspec import GitIgnoreSpec

from armslength.activity.moments import CommandRun, runs_in
from armslength.activity.step import Step
from armslength.metrics.evidence import TrialEvidence
from armslength.results.habit_records import TOGETHER, Habits, NamedInLayers
from armslength.shell.arguments import program_name
from armslength.shell.first_words import command_name, work_name
from armslength.shell.script_parser import first_words_of
from armslength.shell.shell_command import ShellCommand

Amount = TypeVar("Amount", int, float)
MAX_PROGRAMS = 40
MAX_COSTLY = 8  # commands whose turns and seconds are kept
MAX_TOGETHER = 3  # commands of one step that can share its time
LONGEST_PATH = 1000  # a longer one is no real file, and could make matching slow
SHORTEST_S = 0.1


def measure_habits(
    evidence: TrialEvidence, named: NamedInLayers, asked: Sequence[str] = ()
) -> Habits | None:
    """`asked` has the commands that rules ask for."""
    steps = evidence.activity.whole_steps
    changes = evidence.activity.changes
    habits = Habits()
    if changes is not None:
        changed = {change.path for change in changes}
        habits.changed = _matched(named.paths, changed - evidence.layer_paths)
    if steps is not None:
        read = {path for step in steps for path in step.read if not path.startswith("/")}
        habits.read = _matched(named.paths, read - evidence.layer_paths)
        _note_commands(habits, steps, named.commands, evidence.layer_paths)
        habits.not_found = _never_found(steps, [*named.commands, *asked])
        habits.turns_after = _turns_after(steps)
        habits.seconds_in = _seconds_in(steps)
    return None if habits == Habits() else habits


def _matched(patterns: Sequence[str], paths: Collection[str]) -> list[str]:
    """A layer may name a path from any folder."""
    paths = [path for path in paths if len(path) <= LONGEST_PATH]
    matched = []
    for pattern in patterns:
        spec = GitIgnoreSpec.from_lines([f"**/{pattern}"])
        if any(map(spec.match_file, paths)):
            matched.append(pattern)
    return matched


def _note_commands(
    habits: Habits, steps: Sequence[Step], named: Sequence[str], layer_paths: Collection[str]
) -> None:
    layer_names = {posixpath.basename(path) for path in layer_paths}
    programs: Counter[str] = Counter()
    outcomes: dict[str, set[bool | None]] = {}  # by named command
    doubtful: Counter[str] = Counter()
    by_program: dict[str, list[str]] = {}
    for name in named:
        by_program.setdefault(program_name(name.split()[0]), []).append(name)
    for run in runs_in(steps):
        command = run.command
        if command.only_asks_for_help or _uses_only_the_layer(command, layer_names):
            continue
        for form in command.forms:
            counts = doubtful if command.is_doubtful else programs
            counts.update(filter(None, [command_name(form[:1])]))
            for name in by_program.get(program_name(form[0]), ()):
                if not command.starts_with(tuple(name.split())):
                    continue
                if command.is_doubtful:
                    doubtful[name] += 1
                else:
                    outcomes.setdefault(name, set()).add(run.succeeded)

    habits.ran = sorted({*_largest(programs, MAX_PROGRAMS), *outcomes})
    habits.succeeded = sorted(name for name, ends in outcomes.items() if True in ends)
    maybe = {name for name, ends in outcomes.items() if None in ends}
    maybe.update(doubtful.keys() & outcomes.keys())
    habits.unsure = sorted(maybe.difference(habits.succeeded))
    habits.maybe_ran = sorted(_largest(doubtful, MAX_PROGRAMS).keys() - habits.ran)


def _never_found(steps: Sequence[Step], asked: Sequence[str]) -> dict[str, int]:
    commands = [command for step in steps for command in step.commands if not command.is_doubtful]
    tries: Counter[str] = Counter()
    for command in commands:
        if command.missing and any(command.starts_with(first_words_of(each)) for each in asked):
            tries.update(filter(None, [command_name((command.missing,))]))
    if tries:
        for command in commands:
            if not command.missing:
                for form in command.forms:
                    del tries[program_name(form[0])]
    return _largest(tries)


def _uses_only_the_layer(command: ShellCommand, layer_names: Collection[str]) -> bool:
    """As `cat CLAUDE.md` does, or a skill's script. The other arms could not have run it."""
    if command.read and all(posixpath.basename(path) in layer_names for path in command.read):
        return True
    return command.program in layer_names


def _working_runs(step: Step) -> dict[str, CommandRun]:
    """The last of each command, without those that only look around."""
    by_name = {}
    for run in runs_in([step]):
        name = work_name(run.command.forms[-1])
        if name and not run.command.is_doubtful:
            by_name[name] = run
    return by_name


def _turns_after(steps: Sequence[Step]) -> dict[str, int]:
    """The turns that ran each command, and those from a run that may have failed to the next."""
    turns: dict[str, set[int]] = {}
    unsettled: dict[str, int] = {}  # by command: the turn of its last run
    for step in steps:
        for name, run in _working_runs(step).items():
            since = unsettled.pop(name, step.turn)
            turns.setdefault(name, set()).update([*range(since, step.turn), step.turn])
            if not run.succeeded:
                unsettled[name] = step.turn
    return _largest({name: len(numbers) for name, numbers in turns.items()})


def _seconds_in(steps: Sequence[Step]) -> dict[str, float] | None:
    """The commands of one step share a clock, and so an entry. Other steps are under ''."""
    seconds: dict[str, float] = {}
    for step in steps:
        if step.seconds is None or not step.commands:
            continue
        names = sorted(_working_runs(step))
        key = TOGETHER.join(names) if len(names) <= MAX_TOGETHER else ""
        seconds[key] = seconds.get(key, 0) + step.seconds
    if not seconds and any(step.commands for step in steps):
        return None
    kept = _largest({key: each for key, each in seconds.items() if key and each >= SHORTEST_S})
    kept[""] = sum(seconds.values()) - sum(kept.values())
    return {key: round(each, 2) for key, each in kept.items()}


def _largest(amounts: Mapping[str, Amount], most: int = MAX_COSTLY) -> dict[str, Amount]:
    return dict(sorted(amounts.items(), key=lambda item: -item[1])[:most])
