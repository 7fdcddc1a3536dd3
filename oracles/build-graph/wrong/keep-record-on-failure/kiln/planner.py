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
    digests = workspace.digests(inputs)
    for path in last["inputs"]:
        if path not in digests:
            return f"{path} was removed"
    for path, digest in digests.items():
        if last["inputs"].get(path) != digest:
            return f"{path} changed"
    return None


def make_plan(graph, workspace, state, targets=None):
    """Map each step that has to run to the reason, in build order."""
    plan = {}
    for name in graph.order(targets):
        reason = _why_outdated(graph.steps[name], graph.inputs(name), workspace, state)
        causes = [dependency for dependency in graph.dependencies(name) if dependency in plan]
        if reason is not None:
            plan[name] = reason
        elif causes:
            plan[name] = f"{causes[0]} will run"
    return plan
