"""An attempt's steps, from its recorded requests and the agent's own output."""

from itertools import groupby

from armslength.activity.code_calls import calls_made_by
from armslength.activity.reported_calls import RunMatcher, with_reported_calls
from armslength.activity.step import Step
from armslength.activity.step_builder import StepBuilder
from armslength.activity.tool_uses import ToolReader, ToolUse
from armslength.agents import all_tools
from armslength.agents.agent import Agent, Events
from armslength.gateway.conversation import Action, Conversation


def read_steps(
    agent: Agent, conversation: Conversation, events: Events, root: str, was_stopped: bool = False
) -> list[Step] | None:
    """None if nothing shows the agent's tools. `root` is the project's folder in the sandbox."""
    reader = ToolReader(agent.tools if agent.is_known else all_tools())
    uses = _uses_in_requests(conversation.actions, reader)
    if events.calls is not None:
        uses = with_reported_calls(uses, events.calls, conversation)
    reader.join_waits(uses)
    uses = _with_code_taken_apart(uses, reader)
    reader.join_waits(uses)
    if events.main_agents_runs is not None:
        uses = RunMatcher(uses, reader, conversation).with_runs(events.main_agents_runs)
    uses.sort(key=lambda use: use.place)

    lacks_last_calls = was_stopped and not _reports_all_calls(conversation, events)
    if not uses:
        offers_tools = any(thread.offers_tools for thread in conversation.threads.values())
        shows_none = (agent.is_known or offers_tools) and not lacks_last_calls
        return [] if shows_none else None
    uses[-1].hides_calls |= lacks_last_calls
    builder = StepBuilder(reader, root, knows_all_tools=agent.is_known)
    return [builder.step(number, use) for number, use in enumerate(uses, start=1)]


def _uses_in_requests(actions: list[Action], reader: ToolReader) -> list[ToolUse]:
    uses = []
    for (subagent, turn), grouped in groupby(actions, lambda each: (each.subagent, each.turn)):
        together = list(grouped)
        of_turn = []
        has_delegated = False
        for action in together:
            use = ToolUse(action.tool, action.arguments, subagent, turn, turn, action.id)
            if action.output is not None:
                reader.read_result(use, action.output, action.failed)
            if action.tool in reader.tools.delegating:
                has_delegated = True
            elif has_delegated:
                use.place = max(action.ended_after_turn, turn) + 0.5
            of_turn.append(use)
        reader.share_time(of_turn, together[0].turn_seconds)
        uses += of_turn
    return uses


def _with_code_taken_apart(uses: list[ToolUse], reader: ToolReader) -> list[ToolUse]:
    parts = []
    for use in uses:
        parts += calls_made_by(use, reader) if reader.is_code(use) else [use]
    return parts


def _reports_all_calls(conversation: Conversation, events: Events) -> bool:
    if events.calls is not None:
        return not (events.omits_subagents_calls and any(conversation.threads))
    return events.main_agents_runs is not None and not any(conversation.threads)
