"""The settings of a plugin's eval case: those that its task keeps, and those that it cannot."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from armslength.agents.claude import LAYER_TOOLS
from armslength.errors import InputError


def _as_list(tools: object) -> object:
    return [tool.strip() for tool in tools.split(",")] if isinstance(tools, str) else tools


ToolNames = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_as_list)]


class CaseSettings(BaseModel):
    """As the case writes them."""

    max_turns: int | None = Field(default=None, ge=1)
    timeout_seconds: float | None = Field(default=None, gt=0)
    allowed_tools: ToolNames | None = None
    disallowed_tools: ToolNames | None = None
    model: str | None = None
    runs: int | None = None


@dataclass(frozen=True)
class CaseLimits:
    """What comes of them."""

    task_settings: dict[str, Any] = field(default_factory=dict)  # for task.toml
    not_kept: tuple[str, ...] = ()  # each is a warning, which is given once for all cases


def read_case_limits(folder: Path, case: dict[str, Any], has_weights: bool) -> CaseLimits:
    try:
        given = CaseSettings.model_validate(case)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(f"{folder}: '{error['loc'][0]}': {error['msg']}. Correct it.") from None
    allowed = given.allowed_tools or []
    denied = given.disallowed_tools or []
    limits: dict[str, Any] = {"turns": given.max_turns, "denied_tools": denied}
    if allowed:
        built_in = [tool.partition("(")[0] for tool in allowed if not tool.startswith("mcp__")]
        limits["tools"] = list(dict.fromkeys(built_in)) or list(LAYER_TOOLS)

    not_kept = []
    if given.model:
        not_kept.append("'model' is not used: --model names the model for all")
    if given.runs:
        not_kept.append("'runs' is not used: --repeat says how often each is run")
    if has_weights:
        not_kept.append("a grader's 'weight' is not used: all expectations count alike")
    if any("(" in tool for tool in allowed):
        not_kept.append("a tool that 'allowed_tools' allows only in part is allowed whole")
    if not {"WebSearch", "WebFetch"}.isdisjoint(limits.get("tools", ())):
        not_kept.append("the web tools in 'allowed_tools' are off, since trials are offline")
    if not set(LAYER_TOOLS).isdisjoint(denied):
        not_kept.append("Skill and Agent cannot be disallowed, since a layer is used through them")
    settings = {
        "timeout_s": given.timeout_seconds,
        "agent_limits": {key: value for key, value in limits.items() if value},
    }
    return CaseLimits(settings, tuple(not_kept))
