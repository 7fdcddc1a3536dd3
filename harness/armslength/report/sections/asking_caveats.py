"""What a reader must know about rules that a model decided."""

from collections import Counter
from collections.abc import Iterator

from armslength.errors import first_few
from armslength.report.numbers import counted
from armslength.results.records import Results


def asking_caveats(results: Results) -> Iterator[str]:
    outcomes: Counter[str] = Counter()
    rules: set[str] = set()
    for trial in results.counted:
        outcomes.update(trial.asked.values())
        for rule, outcome in trial.asked.items():
            if outcome in ("agreed", "disagreed"):
                rules.add(rule)
    names = first_few(sorted(rules), 3)
    twice = outcomes["agreed"] + outcomes["disagreed"]
    if twice:
        yield (
            f"Model-labelled: {results.asked_model} decided {counted(len(rules), 'rule')} "
            f"({names}), and was not told the arm. Each question was asked twice. The two answers "
            f"differed in {outcomes['disagreed']} of {counted(twice, 'case')} "
            f"({outcomes['disagreed'] / twice:.0%}), and such a case counts as unknown."
        )
    if outcomes["undecided"]:
        yield (
            f"In {counted(outcomes['undecided'], 'case')}, a rule that asks a model is unknown, "
            "since the work was too large to show or the model gave no usable answer."
        )
    if outcomes["unanswered"]:
        run = results.run if len(results.runs) < 2 else "RUN"
        yield (
            f"In {counted(outcomes['unanswered'], 'case')}, a rule is unknown because no model has "
            f"answered its question yet. To pay for the answers: armslength regrade {run} "
            f"--model {results.asked_model or 'ID'} --budget USD"
        )
