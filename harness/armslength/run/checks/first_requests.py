"""The start of a paid run: a tiny request for each model, so that a bad set-up buys no trial."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from armslength.errors import Abort, InputError
from armslength.gateway.asking import DirectClient, ModelClient
from armslength.gateway.first_request import FirstAnswer, send_first_request
from armslength.gateway.money import Budget
from armslength.gateway.prices import cost_of
from armslength.gateway.upstream import Call, Provider
from armslength.gateway.wire import PROVIDERS, WIRE_FORMATS
from armslength.results.usage import Tokens, Usage
from armslength.run.checks.agent_requests import usual_request
from armslength.run.planning.solvers import Solver
from armslength.run.progress import Progress
from armslength.study.config import StudyConfig
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import POLL_S, Workbench

SKIP_VARIABLE = "ARMSLENGTH_SKIP_FIRST_REQUEST"
NO_COUNTS_REMEDY = "Have the server or proxy pass on the provider's usage, in streams too"
Try = tuple[ModelClient, Call]


@dataclass
class FirstRequests:
    """Tries each model once. It stops a run only for what no wait would mend."""

    workbench: Workbench
    config: StudyConfig
    progress: Progress
    budget: Budget
    is_capped: bool  # by any limit in dollars
    on_usage: Callable[[Usage], None]
    agent_variables: Mapping[str, str] = field(default_factory=dict)
    connect: Callable[[str, Sequence[Provider]], ModelClient] = DirectClient

    def check(self, solver: Solver, environment: Environment) -> dict[str, str]:
        """The name under which it answered, by the one asked for. It raises Abort to stop a run.

        It is empty if no answer came, and the trials are then left to find out.
        """
        if os.environ.get(SKIP_VARIABLE, "0") not in ("", "0") or self.budget.used_up:
            return {}
        tries = self._tries(solver, environment)
        if not tries:
            return {}
        for client, call in tries:
            first = self._send(client, call)
            if not first.found_nothing:
                break
        name = f"the first request for {client.model}"
        if first.is_final:
            raise Abort("refused_key", f"{name} failed: {first.failure}{_remedy(first, client)}")
        if first.failure:
            self._warn_of_failure(name, first, client)
            return {}
        answer = first.response.answer
        if answer.tokens:
            self.progress.notify(f"{client.model} answered a first request, with token counts.")
        else:
            self._without_counts(name)
        return {client.model: answer.model or client.model}

    def _tries(self, solver: Solver, environment: Environment) -> list[Try]:
        """Those that the agent may use, the likeliest first."""
        clients = self._clients(solver.route.model, solver.route.providers)
        if not clients:  # the run's checks have seen to it that there is an account
            self.progress.notify(
                f"No first request tries {solver.model}: that needs an API key, and a "
                "subscription's token is for the agent alone."
            )
            return []
        if not solver.program.is_known:
            return self._guessed_tries(clients)
        request = usual_request(self.workbench, solver, environment, self.agent_variables)
        self._stop_if_interrupted()
        if not request:
            return []
        call = request.tiny_call()
        return [(client, call) for client in self._clients(request.model, [call.provider])]

    def _clients(self, model: str, providers: Sequence[Provider]) -> list[ModelClient]:
        clients = []
        for provider in providers:
            with suppress(InputError):  # it has no account, or a subscription's
                clients.append(self.connect(model, [provider]))
        return clients

    def _guessed_tries(self, clients: list[ModelClient]) -> list[Try]:
        """For a user's own agent, which may speak any API, and may take a prefix off the name."""
        model = clients[0].model
        name = model.partition("/")[2] or model
        if len(clients) > 1:
            clients = [client for client in clients if _has_model(client.provider, name)]
        if len(clients) != 1:
            self.progress.notify(
                f"No first request tries {model}: several providers are set up, and it is not "
                "known which of them the agent will ask."
            )
            return []
        provider = clients[0].provider
        if name != model:
            clients += self._clients(name, [provider])
        formats = [each for each in reversed(WIRE_FORMATS) if each.provider.name == provider]
        tries = []
        for client in clients:
            for wire_format in formats:
                tries.append((client, wire_format.tiny_call(client.model, is_streamed=False)))
        return tries

    def _send(self, client: ModelClient, call: Call) -> FirstAnswer:
        async def send_until_interrupted() -> FirstAnswer | None:
            sending = asyncio.create_task(
                send_first_request(client, call, self.config, self.budget, self.on_usage)
            )
            while not sending.done():
                if self.workbench.cancel.is_set():
                    sending.cancel()
                await asyncio.wait([sending], timeout=POLL_S)
            return None if sending.cancelled() else sending.result()

        first = self.workbench.gateway.wait_for(send_until_interrupted())
        self._stop_if_interrupted()
        assert first
        return first

    def _stop_if_interrupted(self) -> None:
        if self.workbench.cancel.is_set():
            raise Abort("interrupted", "it was interrupted")

    def _warn_of_failure(self, name: str, first: FirstAnswer, client: ModelClient) -> None:
        provider = PROVIDERS[client.provider]
        advice = f"If the trials fail too, check {provider.base_url_variable} and your network"
        if first.response.status == 400:
            advice = provider.setup.proxy_advice or advice
        self.progress.warn(f"{name} got no answer, and the run goes on: {first.failure}. {advice}")

    def _without_counts(self, name: str) -> None:
        if self.is_capped:
            raise Abort(
                "unpriced",
                f"{name} was answered with no token counts, so a limit in dollars cannot be kept. "
                f"{NO_COUNTS_REMEDY}. Or set {SKIP_VARIABLE}=1 to have limits go by an estimate",
            )
        self.progress.warn(
            f"{name} was answered with no token counts, so costs will be unknown. "
            f"{NO_COUNTS_REMEDY}"
        )
        if not self.progress.ask("Go on all the same?"):
            raise Abort("unpriced", f"{name} was answered with no token counts")


def _has_model(provider: Provider, model: str) -> bool:
    is_listed = cost_of(Tokens(), provider, model, prices={}) is not None
    return is_listed or model.startswith(PROVIDERS[provider].model_prefixes)


def _remedy(first: FirstAnswer, client: ModelClient) -> str:
    if not first.response.was_sent:  # a certificate's error has its own
        return ""
    provider = PROVIDERS[client.provider]
    key = f"the key in {client.key_variable}" if client.key_variable else "the key"
    if first.found_nothing:
        remedy = (
            f"Check the model's name, that {key} may use it, and any {provider.base_url_variable}"
        )
    else:
        remedy = f"Check {key} and its credit"
    if first.found_nothing or first.response.status == 403:
        remedy += f". If that server answers only your agent, set {SKIP_VARIABLE}=1"
    return f". {remedy}"
