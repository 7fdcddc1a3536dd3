"""The parts of a run's summary, as text."""

from armslength.report.summary import summarize


def findings(results):
    return summarize(results).statements


def caveats(results):
    return summarize(results).caveat_lines


def next_step(results):
    step = summarize(results).next_step
    return f"{step.text} {step.command.line}"
