"""Carrying out a plan."""

from dataclasses import dataclass, field

from .actions import Job


@dataclass
class Report:
    built: list = field(default_factory=list)
    failed: dict = field(default_factory=dict)
    skipped: list = field(default_factory=list)

    @property
    def ok(self):
        return not self.failed

    def __str__(self):
        lines = [f"built {name}" for name in self.built]
        lines += [f"FAILED {name}: {message}" for name, message in self.failed.items()]
        lines += [f"skipped {name}" for name in self.skipped]
        return "\n".join(lines) or "everything is up to date"


def _require(workspace, paths, kind):
    for path in paths:
        if not workspace.exists(path):
            raise FileNotFoundError(f"missing {kind}: {path}")


def run_plan(plan, graph, workspace, state, actions):
    report = Report()
    for name in plan:
        if any(dependency in report.failed for dependency in graph.dependencies(name)):
            report.skipped.append(name)
            continue
        step, inputs = graph.steps[name], graph.inputs(name)
        state.record(step, workspace.digests(inputs))
        try:
            _require(workspace, inputs, "input")
            actions[step.action](Job(step, inputs, workspace))
            _require(workspace, step.outputs, "output")
        except Exception as error:
            report.failed[name] = str(error) or type(error).__name__
        else:
            report.built.append(name)
    return report
