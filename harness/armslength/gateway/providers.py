"""The real upstreams: where each provider is, and the key that it gets."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

import aiohttp
from yarl import URL

from armslength.errors import InputError
from armslength.gateway.certificates import trusted_context, untrusted_certificate
from armslength.gateway.custom_headers import CustomHeader, read_headers
from armslength.gateway.outer_proxy import proxy_for
from armslength.gateway.own_agent import OwnAgent
from armslength.gateway.upstream import (
    Call,
    NotConnected,
    Provider,
    Reply,
    Untrusted,
    UpstreamUnreachable,
)
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.model_provider import ModelProvider

KEY_VARIABLES = {name: provider.key_variables for name, provider in PROVIDERS.items()}
SHORTEST_KEY = 8  # a placeholder such as "x" is no secret


@dataclass(frozen=True)
class Account:
    """Where a provider's requests go, and the key and the headers that they carry."""

    base_url: URL
    variable: str | None  # the one that the key came from; a local server may need none
    key: str = field(repr=False)
    headers: tuple[CustomHeader, ...] = ()
    is_direct: bool = False  # the provider itself answers, and no other server
    agent_variables: Mapping[str, str] = field(default_factory=dict)  # which fit it to a proxy
    not_passed_on: tuple[str, ...] = ()  # of what the user's own agent would send

    @property
    def origin(self) -> str:
        return str(self.base_url.origin())

    def describe(self) -> str:
        key = f"the key in {self.variable}" if self.variable else "no key"
        text = f"{self.origin}, with {key}"
        if self.headers:
            variables = dict.fromkeys(header.variable for header in self.headers)
            text += f" and the headers in {', '.join(variables)}"
        if self.agent_variables:
            text += f". The agent gets {', '.join(self.agent_variables)}"
        if self.not_passed_on:
            text += f". Not passed on: {', '.join(self.not_passed_on)}"
        return text

    @property
    def secrets(self) -> set[bytes]:
        """The key, and any other credential among the headers."""
        others = [header.private_part for header in self.headers if header.is_credential]
        return _spellings([self.key, *others])

    @property
    def private_texts(self) -> set[bytes]:
        """Those and the other headers' values, which may be words that a model also writes."""
        return self.secrets | _spellings(header.private_part for header in self.headers)


def _spellings(texts: Iterable[str]) -> set[bytes]:
    """Each plain, and as JSON has it."""
    spellings = set()
    for text in texts:
        if len(text) >= SHORTEST_KEY:
            quoted = json.dumps(text)[1:-1]
            spellings |= {text.encode(), quoted.encode(), quoted.replace("/", "\\/").encode()}
    return spellings


def _redact(text: bytes, secrets: set[bytes]) -> bytes:
    for secret in sorted(secrets, key=len, reverse=True):  # one may hold another
        text = text.replace(secret, b"[key]")
    return text


def find_accounts(
    providers: Sequence[Provider], environment: Mapping[str, str]
) -> dict[Provider, Account]:
    """Those of the providers for which the environment has a key or an address."""
    accounts = {}
    for name in providers:
        provider = PROVIDERS[name]
        variable, key = _find_key(provider, environment)
        address = environment.get(provider.base_url_variable, "").strip()
        if variable or address:
            base_url = _parse_url(provider.base_url_variable, address or provider.default_base_url)
            headers = read_headers(provider.setup, environment)
            is_direct = base_url.host == URL(provider.default_base_url).host
            accounts[name] = Account(base_url, variable, key, headers, is_direct)
    return accounts


def require_accounts(
    providers: Sequence[Provider], environment: Mapping[str, str], takes_subscription: bool = True
) -> dict[Provider, Account]:
    """Those that may be sent requests. It raises if none may, or one is not the user's route."""
    accounts = find_accounts(providers, environment)
    for name, account in accounts.items():
        own_agent = OwnAgent(PROVIDERS[name], environment)
        own_agent.refuse_other_route(account.base_url)
        accounts[name] = replace(
            account,
            agent_variables={} if account.is_direct else own_agent.for_proxy(),
            not_passed_on=tuple(own_agent.not_passed_on(account.is_direct)),
        )
    if accounts:
        return accounts
    refuse_other_routes(providers, environment)
    raise InputError(_how_to_set_a_key(providers, takes_subscription))


def _how_to_set_a_key(providers: Sequence[Provider], takes_subscription: bool) -> str:
    variables: list[str] = []
    advice = ""
    for provider in (PROVIDERS[name] for name in providers):
        variables += provider.key_variables
        if provider.subscription and not takes_subscription:
            variables.remove(provider.subscription.variable)
        elif provider.setup.sign_in_advice:
            advice += f"\n{provider.setup.sign_in_advice}"
    choice = f"one of {', '.join(variables)}" if len(variables) > 1 else variables[0]
    return f"--model needs a key. Set {choice}.{advice}"


def refuse_other_routes(providers: Iterable[Provider], environment: Mapping[str, str]) -> None:
    """For a user with no account, who must not be told to get a key from the wrong place."""
    for name in providers:
        provider = PROVIDERS[name]
        OwnAgent(provider, environment).refuse_other_route(URL(provider.default_base_url))


def _find_key(provider: ModelProvider, environment: Mapping[str, str]) -> tuple[str | None, str]:
    """The first of its variables that is set, and the key in it."""
    for variable in provider.key_variables:
        key = environment.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} has a character that no key has. Copy the key again.")
        if key:
            return variable, key
    return None, ""


def _parse_url(variable: str, address: str) -> URL:
    try:
        url = URL(address)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise InputError(
            f"{variable} is not a base URL. Write it as https://HOST or http://HOST:PORT."
        )
    return url


class Providers:
    """Forwards each call to its provider. It lives on the gateway's event loop."""

    def __init__(self, accounts: Mapping[Provider, Account]) -> None:
        self.accounts = accounts
        self._session: aiohttp.ClientSession | None = None

    @property
    def subscription(self) -> bool:
        """Whether a subscription pays, so that dollars are notional."""
        for name, account in self.accounts.items():
            plan = PROVIDERS[name].subscription
            if plan and account.variable == plan.variable:
                return True
        return False

    @property
    def direct(self) -> frozenset[Provider]:
        """The providers that are reached at their own address, and not through another server."""
        return frozenset(name for name, account in self.accounts.items() if account.is_direct)

    @property
    def agent_variables(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for account in self.accounts.values():
            variables |= account.agent_variables
        return variables

    @property
    def other_hosts(self) -> dict[Provider, str | None]:
        """The servers that stand in for providers. One may serve any model under any name."""
        hosts = {name: account.base_url.host for name, account in self.accounts.items()}
        return {name: host for name, host in hosts.items() if name not in self.direct}

    @asynccontextmanager
    async def send(self, call: Call) -> AsyncIterator[Reply]:
        provider = PROVIDERS[call.provider]
        account = self.accounts.get(call.provider)
        if not account:
            message = f"No key. Set {' or '.join(provider.key_variables)}."
            yield Reply.in_one_chunk(401, {}, provider.error_body("authentication_error", message))
            return
        async with await self._request(call, provider, account) as response:
            headers = _redacted_headers(response, account)
            yield Reply(response.status, headers, _redacted_chunks(response, account))

    async def _request(
        self, call: Call, provider: ModelProvider, account: Account
    ) -> aiohttp.ClientResponse:
        # Not trust_env: that would also send credentials from ~/.netrc.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trusted_context()),
            cookie_jar=aiohttp.DummyCookieJar(),  # a jar would be shared by trials
            timeout=aiohttp.ClientTimeout(sock_connect=30),
        )
        url = _join(account.base_url, call.target.removeprefix(provider.base_url_suffix))
        headers = dict(call.headers)
        if account.variable:
            headers |= provider.credential(account.variable, account.key)
        for header in account.headers:
            header.add_to(headers)
        headers["accept-encoding"] = "identity"
        try:
            return await self._session.request(
                call.method,
                url,
                data=call.body or None,
                headers=headers,
                allow_redirects=False,  # a redirect could take the key elsewhere
                proxy=proxy_for(url),
            )
        except aiohttp.ClientConnectorCertificateError as error:
            raise Untrusted(
                untrusted_certificate(account.origin, error.certificate_error)
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotConnected(f"{account.origin}: {error}") from None
        except aiohttp.ClientError as error:
            raise UpstreamUnreachable(f"{account.origin}: {type(error).__name__}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _join(base_url: URL, target: str) -> URL:
    """The base URL's path and query, each followed by the target's."""
    relative = URL(target)
    url = base_url.with_path(base_url.path.rstrip("/") + relative.path)
    return url.with_query([*base_url.query.items(), *relative.query.items()])


def _redacted_headers(response: aiohttp.ClientResponse, account: Account) -> dict[str, str]:
    """Upstreams send the organisation and the project back."""
    custom = {header.name for header in account.headers}
    private = account.private_texts
    headers = {}
    for given_name, value in response.headers.items():
        name = given_name.lower()
        if name == "content-type":
            headers[name] = value
        elif name not in custom:
            headers[name] = _redact(value.encode(errors="replace"), private).decode()
    return headers


async def _redacted_chunks(
    response: aiohttp.ClientResponse, account: Account
) -> AsyncIterator[bytes]:
    """Upstreams quote keys. Only an end that could be the start of one waits for the next chunk."""
    secrets = account.secrets if response.status < 300 else account.private_texts
    starts: set[bytes] = set()
    for secret in secrets:
        starts.update(secret[:length] for length in range(1, len(secret)))
    held = b""
    try:
        async for chunk in response.content.iter_any():
            text = _redact(held + chunk, secrets)
            held = max(filter(text.endswith, starts), key=len, default=b"")
            yield text.removesuffix(held)
    except aiohttp.ClientError:
        raise UpstreamUnreachable(f"{account.origin}: the response was cut off") from None
    yield held
