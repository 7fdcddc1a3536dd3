"""How an agent asks its model: in which API, under which name, and with which betas.

A free rehearsal shows that, since an agent may turn an alias or a prefix into another name.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel

from armslength.agents.agent import Access, Rehearsable
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.custom_headers import LIST_NAME
from armslength.gateway.request_log import REQUESTS
from armslength.gateway.request_reading import requested_model
from armslength.gateway.untrusted_json import json_lines, table
from armslength.gateway.upstream import Call
from armslength.gateway.wire import format_for
from armslength.run.planning.solvers import Solver
from armslength.storage import cache_entry, scratch_directory
from armslength.study.config import Limits
from armslength.study.parsing import read_if_whole, write_document
from armslength.trial.attempt import run_attempt
from armslength.trial.attempt_spec import AttemptSpec, Layer, Treatment
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

LIMITS = Limits(turns=4, timeout_s=300)


class AgentRequest(BaseModel, frozen=True):
    """What the requests of an agent's main conversation have in common."""

    path: str
    model: str
    betas: tuple[tuple[str, str], ...]  # headers

    def tiny_call(self) -> Call:
        wire_format = format_for("POST", self.path, {})
        assert wire_format
        call = wire_format.tiny_call(self.model, is_streamed=True)
        return replace(call, headers={**call.headers, **dict(self.betas)})


def usual_request(
    workbench: Workbench, solver: Solver, environment: Environment, variables: Mapping[str, str]
) -> AgentRequest | None:
    """None if the agent made no request. `variables` are those that it gets behind a proxy."""
    agent = solver.program
    assert isinstance(agent, Rehearsable)
    access = Access(solver.model, token="")
    start = agent.argv(solver.agent, access), agent.environment(solver.agent, access), variables
    cached = cache_entry("agent-requests", agent.build, start)
    request = read_if_whole(cached, AgentRequest)
    if request:
        return request

    nothing = workbench.trees.add({})
    bare = Environment(
        environment.image,
        LIMITS,
        variables={**environment.variables, **variables},
        own_login=environment.own_login,
    )
    treatment = Treatment(solver.agent, nothing, solver.model, Layer(nothing, nothing))
    spec = AttemptSpec(treatment, "Say hello.", nothing, bare)
    script = [[[agent.shell("true")]]]  # two requests, which outnumber any call on the side
    seen: Counter[AgentRequest] = Counter()
    with scratch_directory() as scratch:
        run_attempt(spec, workbench, GatewaySettings(), scratch / "attempt", script=script)
        log = scratch / "attempt" / REQUESTS
        if log.exists():
            seen.update(filter(None, map(_read_line, json_lines(log))))
    if not seen:
        return None
    [(request, count)] = seen.most_common(1)
    if count > 1:  # or it was cut short
        write_document(cached, request)
    return request


def _read_line(line: Mapping[str, object]) -> AgentRequest | None:
    path = str(line.get("path")).partition("?")[0]
    wire_format = format_for("POST", path, {})
    if not wire_format:
        return None
    call = Call(wire_format.provider.name, "POST", path, {}, b"")
    headers = table(line, "headers")
    betas = tuple((name, value) for name, value in headers.items() if LIST_NAME.fullmatch(name))
    return AgentRequest(path=path, model=requested_model(call, table(line, "body")), betas=betas)
