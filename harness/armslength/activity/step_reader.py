"""An attempt's tool calls as steps."""

from collections.abc import Sequence

from armslength.activity.step import Step
from armslength.agents.agent import Tools
from armslength.gateway.conversation import Action
from armslength.results.step_records import StepResult
from armslength.shell.script_parser import commands_in

RESULTS: dict[bool | None, StepResult] = {True: "failed", False: "succeeded", None: "unknown"}


def read_steps(actions: Sequence[Action], tools: Tools, root: str) -> list[Step]:
    steps = []
    for number, action in enumerate(actions, 1):
        script = _argument(action, tools.command_arguments)
        commands = tuple(commands_in(script))
        read = [path for command in commands for path in command.read]
        edited = [path for command in commands for path in command.written]
        path = _argument(action, tools.path_arguments).removeprefix(f"{root}/")
        if path:
            (read if action.tool in tools.read_only else edited).append(path)
        steps.append(
            Step(
                number=number,
                turn=number,
                tool=action.tool,
                text=script or path or action.text,
                result=RESULTS[action.failed],
                output=action.output,
                commands=commands,
                read=tuple(read),
                edited=tuple(edited),
                by_subagent=bool(action.subagent),
            )
        )
    return steps


def _argument(action: Action, names: Sequence[str]) -> str:
    for name in names:
        if action.arguments.get(name):
            return str(action.arguments[name])
    return ""
