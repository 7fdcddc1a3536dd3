"""The rules, and the named commands and paths, of runs that are pooled."""

from collections.abc import Sequence

from armslength.results.habit_records import NamedInLayers
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.study.rules_file import Rule


def join_rules(whole: Results, runs: Sequence[Results]) -> None:
    """The newest version of each rule stands. What an older version found becomes unknown."""
    rules: dict[str, Rule] = {}
    late: set[str] = set()
    files = []
    for run in reversed(runs):
        if not run.rules_file:
            continue
        files.append(run.rules_file)
        late.update(run.late_rules)
        for rule in run.rules_file.rule:
            if rules.setdefault(rule.name, rule) != rule:
                _forget(rule.name, run.trials)
                late.add(rule.name)
    if not files:
        return
    drafted_by = next((file.drafted_by for file in files if file.drafted_by), None)
    joined = {"rule": list(rules.values()), "drafted_by": drafted_by}
    whole.rules_file = files[0].model_copy(update=joined)
    whole.late_rules = sorted(late)


def _forget(rule: str, trials: Sequence[Trial]) -> None:
    for trial in trials:
        trial.rules = {name: kept for name, kept in trial.rules.items() if name != rule}
        trial.unknown_rules = [name for name in trial.unknown_rules if name != rule]
        trial.asked = {name: outcome for name, outcome in trial.asked.items() if name != rule}


def join_named(whole: Results, runs: Sequence[Results]) -> None:
    """A trial was watched only for what its own run's layers name. The rest is unknown in it."""
    commands: set[str] = set()
    paths: set[str] = set()
    for run in runs:
        if run.named:
            commands.update(run.named.commands)
            paths.update(run.named.paths)
    if not commands and not paths:
        return
    for run in runs:
        own = run.named or NamedInLayers()
        unwatched = commands.difference(own.commands) | paths.difference(own.paths)
        for trial in run.trials:
            if trial.habits:
                trial.habits.unwatched = sorted(unwatched.union(trial.habits.unwatched))
    whole.named = NamedInLayers(commands=sorted(commands), paths=sorted(paths))
