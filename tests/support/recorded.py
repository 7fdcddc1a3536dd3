"""The requests that an agent would send as it works, and the steps that are read from them."""

from dataclasses import dataclass

from armslength.activity.step_reader import read_steps
from armslength.agents import AGENTS
from armslength.gateway.conversation import Conversation, RequestFacts


@dataclass
class Call:
    tool: str
    arguments: object
    output: str = ""
    failed: bool | None = None
    id: str = ""


def bash(command, output="", failed=False, id=""):
    return Call("Bash", {"command": command}, output, failed, id)


class Sender:
    """One agent's side of a conversation. The model takes a second, and so does each turn."""

    def __init__(self, conversation, subagent=None, history=()):
        self.conversation, self.subagent, self.history = conversation, subagent, list(history)
        self.send()

    def send(self, answered=True):
        headers = {"x-claude-code-agent-id": self.subagent} if self.subagent else {}
        body = {"messages": list(self.history), "tools": [{"name": "Bash"}]}
        now = 2.0 * self.conversation.requests
        self.conversation.add(headers, body, RequestFacts(answered, now, now + 1))

    def turn(self, *calls, answered=True):
        uses, results = [], []
        for call in calls:
            name = call.id or f"{self.subagent}-{self.conversation.requests}-{len(uses)}"
            uses.append(
                {"type": "tool_use", "id": name, "name": call.tool, "input": call.arguments}
            )
            result = {"type": "tool_result", "tool_use_id": name, "content": call.output}
            results.append(result | {"is_error": call.failed})
        self.history += [{"role": "assistant", "content": uses}, {"content": results}]
        self.send(answered)


def steps_in(conversation, agent="claude", events=(), root="/workspace", stopped=False):
    program = AGENTS[agent]
    return read_steps(program, conversation, program.read_events(events), root, stopped)


def steps_of(turns, agent="claude", **options):
    sender = Sender(Conversation())
    for calls in turns:
        sender.turn(*calls)
    return steps_in(sender.conversation, agent, **options)
