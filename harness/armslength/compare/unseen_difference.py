"""Two arms whose files differ may still be alike to the agent that is tested."""

import posixpath
from collections.abc import Mapping

from armslength.agents import AGENTS, all_places
from armslength.agents.agent import Agent
from armslength.compare.repository_arms import Contest
from armslength.compare.repository_setup import all_parts
from armslength.errors import first_few
from armslength.run.checks.delivery_check import Layers
from armslength.trees import Tree


def unseen_difference(contest: Contest, delivery: Layers, agent: str) -> str:
    """What to say if the arms differ only in files that this agent does not load. Else empty."""
    if not delivery:  # a command agent's is not checked beforehand
        return ""
    layers = (contest.control.layer, contest.arm.layer)
    changed = _changed_paths(*layers)
    is_loaded: dict[str, bool] = {}  # in either arm
    for part in all_parts(delivery):
        is_loaded[part.name] = is_loaded.get(part.name, False) or part.state != "missing"
    names = {posixpath.basename(path).encode() for path in changed}
    for layer in layers:
        in_use = [path for path in layer if not _is_ignored(path, layer, AGENTS[agent], is_loaded)]
        if not changed.isdisjoint(in_use):
            return ""
        for path in in_use:
            content = layer[path].read()
            if any(name in content for name in names):  # a hook or the model may open it
                return ""
    if not changed:
        return ""
    return (
        f"The arms differ only in {first_few(sorted(changed))}, which {agent} does not load here. "
        "`armslength compare --all-agents` shows which agents do."
    )


def _is_ignored(path: str, layer: Tree, agent: Agent, is_loaded: Mapping[str, bool]) -> bool:
    """Whether it failed to arrive, or is there for other agents alone."""
    if path in is_loaded:
        return not is_loaded[path]
    if not all_places().kind_of(path):
        return False
    return not agent.places.kind_of(path) or agent.reader.passes_over(path, layer)


def _changed_paths(before: Tree, after: Tree) -> set[str]:
    changed = before.keys() ^ after.keys()
    for path in before.keys() & after.keys():
        if (before[path].read(), before[path].mode) != (after[path].read(), after[path].mode):
            changed.add(path)
    return changed
