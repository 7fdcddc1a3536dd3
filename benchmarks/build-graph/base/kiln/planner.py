"""Deciding what has to run."""


def _why_outdated(step, inputs, workspace, state):
    last = state.get(step.name)
    if last is None:
        return "not built yet"
    if last["recipe"] != step.recipe:
        return "its definition changed"
    for path in step.outputs:
        if not workspace.exists(path):
            return f"{path} is missing"
    for path, digest in workspace.digests(inputs).items():
        if last["inputs"].get(path) != digest:
            return f"{path} changed"
    return None


def make_plan(graph, workspace, state, targets=None):
    """Map each step that has to run to the reason, in build order."""
    order = graph.order(targets)
    outdated = {}
    for name in order:
        reason = _why_outdated(graph.steps[name], graph.inputs(name), workspace, state)
        if reason is not None:
            outdated[name] = reason

    plan = {}
    for name in order:
        causes = [dependency for dependency in graph.dependencies(name) if dependency in outdated]
        if name in outdated:
            plan[name] = outdated[name]
        elif causes:
            plan[name] = f"{causes[0]} will run"
    return plan
