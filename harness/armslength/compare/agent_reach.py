"""Which parts of a repository's layer reach which agent: one free rehearsal with each."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength.agents import known_agents
from armslength.audit.delivery_report import ARRIVED
from armslength.compare.recording_progress import RecordingProgress
from armslength.compare.repository_arms import layer_contest
from armslength.compare.repository_setup import CompareOptions, check_layers
from armslength.compare.setup_task import SetupProject
from armslength.errors import InputError, SetupError, first_few
from armslength.layers.parts import find_parts
from armslength.loading.plugin_copies import PluginCopies
from armslength.loading.secret_rule import with_secrets
from armslength.mining.add_tasks import open_history, working_layer
from armslength.report.tabular import Table, tabulate
from armslength.results.trial_records import PartDelivery, PartState
from armslength.run.progress import Progress
from armslength.storage import default_place
from armslength.trees import Tree

WORDS: dict[PartState, str] = {
    "cut": "cut",
    "missing": "NO",
    "not_exercised": "if used",
    "unobserved": "unknown",
}
LEGEND = {
    "yes": "It reached the model, or ran. For a skill or a subagent, that is its description.",
    "cut": "Only some of it did.",
    "NO": "It did not.",
    "if used": "It is loaded only when the work calls for it, which this check did not.",
    "-": "It is for another agent, and this one has a file of its own in its place.",
    "unknown": "The check could not tell.",
}


class AgentReach(BaseModel):
    """What the requests of each agent showed of the layer. `--json` prints it."""

    format: Literal[1] = 1
    parts: dict[str, list[PartDelivery]] = {}  # by agent
    failures: dict[str, str] = {}  # why an agent could not be checked

    def table(self) -> Table:
        names: set[str] = set()
        for parts in self.parts.values():
            names.update(part.name for part in parts if part.kind != "file")
        columns = {agent: partial(self._word, agent) for agent in self.parts}
        table = tabulate("", "", sorted(names), {"Part": _short_name, **columns})
        used = {cell.text for row in table.rows for cell in row[1:]}
        legend = [f"{word}: {meaning}" for word, meaning in LEGEND.items() if word in used]
        return replace(table, note="\n".join(legend))

    def _word(self, agent: str, name: str) -> str:
        for part in self.parts[agent]:
            if part.name == name:
                return WORDS.get(part.state, "yes")
        return "-"

    def sizes(self) -> str:
        counts = []
        for agent, parts in self.parts.items():
            tokens = sum(part.tokens for part in parts if part.state in ARRIVED)
            counts.append(f"{agent} {tokens:,}")
        return f"Tokens in each request, about: {', '.join(counts)}."

    def problems(self) -> list[str]:
        """Each with its cause and remedy."""
        lines = [f"{agent} could not be checked: {why}" for agent, why in self.failures.items()]
        for agent, parts in self.parts.items():
            by_fate: dict[str, list[str]] = {}
            for part in parts:
                if part.problem:
                    by_fate.setdefault(part.problem.removeprefix(part.name), []).append(part.name)
            for fate, names in by_fate.items():
                lines.append(f"{agent}: {first_few(names, 2)}{fate}.")
        return lines


def _short_name(part: str) -> str:
    return part.removesuffix("/SKILL.md")


class _TableProgress(RecordingProgress):
    """It leaves out what the table and its list of problems will say."""

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def layer_proved(self, arm: str, parts: list[PartDelivery]) -> None:
        pass

    def begin(self, stage: str, steps: int) -> None:
        pass

    def advance(self) -> None:
        pass


def check_all_agents(options: CompareOptions, progress: Progress) -> AgentReach:
    """An agent that the layer keeps from starting does not hide the others."""
    reach = AgentReach()
    agents = known_agents()
    with open_history(Path.cwd(), options.rules) as history:
        layer = working_layer(history, progress)
        copies = PluginCopies(options.plugins, progress.warn, progress.notify, history.root)
        arm = layer_contest(history, layer, copies, part=None, revision=None).arm
        root = default_place(history.root)
        project = partial(SetupProject.at_head, history)
        progress.begin("Agents to rehearse with", len(agents))
        for agent in agents:
            own = replace(options, choices=replace(options.choices, agent=agent.kind))
            settings, inputs = own.shared_by_arms(history.root)
            settings = with_secrets(settings, options.secrets)
            quiet = _TableProgress(progress)
            try:
                found = check_layers(root, settings, inputs, [arm], own, quiet, project)
                reach.parts[agent.kind] = _with_unloadable(found[arm.name], layer, agent.kind)
            except (InputError, SetupError) as error:
                reach.failures[agent.kind] = str(error)
            progress.advance()
    if not reach.parts:
        raise SetupError("\n".join(reach.problems()))
    return reach


def _with_unloadable(found: list[PartDelivery], layer: Tree, agent: str) -> list[PartDelivery]:
    """A part that waits to be called stops no run, even where this agent could never load it."""
    flaws = {part.name: part.flaw for part in find_parts(layer, {}, agent)}
    for part in found:
        if part.state == "not_exercised" and flaws.get(part.name):
            part.state = "missing"
            part.problem = f"{part.name} did not reach the model: {flaws[part.name]}"
    return found
