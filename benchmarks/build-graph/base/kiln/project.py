"""A folder with a kiln.json."""

from .actions import BUILT_IN
from .graph import Graph
from .manifest import load_steps
from .planner import make_plan
from .runner import run_plan
from .workspace import STATE_FILE, State, Workspace


class Project:
    def __init__(self, root, actions=None):
        self._workspace = Workspace(root)
        self._actions = {**BUILT_IN, **(actions or {})}

    def _graph(self):
        return Graph(load_steps(self._workspace, self._actions), self._workspace.files())

    def explain(self, targets=None):
        """Map each step that would run to the reason."""
        return make_plan(self._graph(), self._workspace, State(self._workspace), targets)

    def plan(self, targets=None):
        return list(self.explain(targets))

    def build(self, targets=None):
        graph = self._graph()
        state = State(self._workspace)
        state.keep_only(graph.steps)
        plan = make_plan(graph, self._workspace, state, targets)
        report = run_plan(plan, graph, self._workspace, state, self._actions)
        state.save()
        return report

    def clean(self):
        for step in self._graph().steps.values():
            for path in step.outputs:
                self._workspace.remove(path)
        self._workspace.remove(STATE_FILE)
