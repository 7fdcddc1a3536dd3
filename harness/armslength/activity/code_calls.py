"""A call that runs JavaScript, taken apart into the calls that the code makes."""

from dataclasses import replace

from armslength.activity.tool_uses import ToolReader, ToolUse
from armslength.agents import code_mode
from armslength.agents.code_mode import UNKNOWN, NestedCall


def calls_made_by(code: ToolUse, reader: ToolReader) -> list[ToolUse]:
    """Those that it is known to have made, and itself if there may be more or there is none."""
    if code.result == "refused":
        return [code]
    has_completed = bool(code_mode.COMPLETED.search(code.output))
    has_failed = not has_completed and bool(code_mode.FAILED.search(code.output))
    if not has_completed:
        code.result = "failed" if has_failed else "unknown"
    calls = code_mode.calls_in(code.arguments["input"])
    if calls is None:
        code.hides_calls = f"{code_mode.BEFORE_ERROR}SyntaxError" not in code.output
        code.knows_folder = False
        return [code]

    plain = [call for call in calls if _is_plain(call, reader)]
    is_alone = len(calls) == len(plain) == 1
    error = code.output.rpartition(code_mode.BEFORE_ERROR)[2] if has_failed else ""
    if is_alone and reader.refusal.match(error):
        return [replace(_use_of(plain[0], code), output=error, result="refused")]
    # Code that failed or caught a refusal does not show which of its calls started.
    if has_failed or reader.refusal.search(code.output) or not (has_completed or is_alone):
        plain = []

    uses = [_use_of(call, code) for call in plain]
    hidden = [call for call in calls if not (plain and _is_plain(call, reader))]
    _hide(code, [call for call in hidden if _may_act(call, reader)], reader)
    if has_completed:
        _read_results(uses, code, reader)
    if code.hides_calls or not uses:
        return [*uses, code]
    reader.share_time(uses, code.seconds)
    return uses


def _use_of(call: NestedCall, code: ToolUse) -> ToolUse:
    known = {name: value for name, value in call.arguments.items() if value is not UNKNOWN}
    return ToolUse(call.tool or "", known, code.subagent, code.turn, code.place)


def _is_plain(call: NestedCall, reader: ToolReader) -> bool:
    """Whether the text tells that it runs, and on what."""
    tools = reader.tools
    needed = (*tools.command_arguments, *tools.folder_arguments, *tools.patch_arguments)
    needed += tools.typing_arguments
    return call.runs_once and all(call.arguments.get(name) is not UNKNOWN for name in needed)


def _may_act(call: NestedCall, reader: ToolReader) -> bool:
    tools = reader.tools
    if call.tool in tools.waiting:
        return any(call.arguments.get(name) for name in (*tools.typing_arguments, "input"))
    return call.tool in (None, *tools.shells, *tools.patching)


def _hide(code: ToolUse, calls: list[NestedCall], reader: ToolReader) -> None:
    """The code takes on the folder of these calls, if they agree on one."""
    code.hides_calls = bool(calls)
    folders = []
    for call in calls:
        if call.tool is None or call.tool in reader.tools.shells:
            names = (*reader.tools.folder_arguments, "input")
            folders.append({name: call.arguments[name] for name in names if name in call.arguments})
            code.knows_folder &= bool(call.tool) and UNKNOWN not in folders[-1].values()
            code.knows_folder &= folders[-1] == folders[0]
    if folders and code.knows_folder:
        code.arguments = folders[0] | code.arguments


def _read_results(uses: list[ToolUse], code: ToolUse, reader: ToolReader) -> None:
    """A command's status is known only if the code printed its whole result."""
    tools = reader.tools
    commands = []
    for use in uses:
        if use.tool in (*tools.shells, *tools.waiting):
            commands.append(use)
        else:
            use.result = "succeeded"
    if code.hides_calls:
        return
    printed = code_mode.PRINTED_RESULT.findall(code.output)
    if len(printed) == len(commands):
        for use, result in zip(commands, printed, strict=True):
            reader.read_result(use, result, None)
    elif len(commands) == 1:
        commands[0].output = code.output
