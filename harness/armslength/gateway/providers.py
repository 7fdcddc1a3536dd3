"""The real upstreams: where each provider is, and the key that it gets."""

import json
import urllib.request
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from armslength.errors import InputError
from armslength.gateway.untrusted_json import error_body
from armslength.gateway.upstream import Call, NotConnected, Provider, Reply, UpstreamUnreachable

# In the order of precedence that each maker's agent gives them.
KEY_VARIABLES: dict[Provider, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    "openai": ("CODEX_API_KEY", "OPENAI_API_KEY"),
}
BASE_URLS: dict[Provider, tuple[str, str]] = {
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
}


@dataclass(frozen=True)
class Account:
    base_url: URL
    variable: str | None  # the one that the key came from; a local server may need none
    key: str = field(repr=False)

    @property
    def origin(self) -> str:
        return str(self.base_url.origin())

    def describe(self) -> str:
        return f"{self.origin}, with " + (
            f"the key in {self.variable}" if self.variable else "no key"
        )

    def credential(self) -> dict[str, str]:
        if self.variable == "ANTHROPIC_API_KEY":
            return {"x-api-key": self.key}
        return {"authorization": f"Bearer {self.key}"} if self.variable else {}

    @property
    def secrets(self) -> set[bytes]:
        """The key, plain and as JSON has it. A placeholder such as "x" is no secret."""
        quoted = json.dumps(self.key)[1:-1]
        forms = (self.key, quoted, quoted.replace("/", "\\/")) if len(self.key) >= 8 else ()
        return {form.encode() for form in forms}

    def redact(self, text: bytes) -> bytes:
        for secret in self.secrets:
            text = text.replace(secret, b"[key]")
        return text


def find_accounts(
    providers: Sequence[Provider], environment: Mapping[str, str]
) -> dict[Provider, Account]:
    """Those of the providers for which the environment has a key or an address."""
    accounts = {}
    for provider in providers:
        url_variable, default_url = BASE_URLS[provider]
        address = environment.get(url_variable, "").strip()
        given = (name for name in KEY_VARIABLES[provider] if environment.get(name, "").strip())
        variable = next(given, None)
        key = environment[variable].strip() if variable else ""
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} has a character that no key has. Copy the key again.")
        if variable or address:
            accounts[provider] = Account(_url(url_variable, address or default_url), variable, key)
    return accounts


def require_accounts(
    providers: Sequence[Provider], environment: Mapping[str, str]
) -> dict[Provider, Account]:
    if not (accounts := find_accounts(providers, environment)):
        variables = [name for provider in providers for name in KEY_VARIABLES[provider]]
        raise InputError(f"--model needs a key. Set one of {', '.join(variables)}.")
    return accounts


def _url(variable: str, address: str) -> URL:
    try:
        url = URL(address)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise InputError(
            f"{variable} is no base URL. Write it as https://HOST or http://HOST:PORT."
        )
    return url


class Providers:
    """Forwards each call to its provider. It lives on the gateway's event loop."""

    def __init__(self, accounts: Mapping[Provider, Account]) -> None:
        self.accounts = accounts
        self._session: aiohttp.ClientSession | None = None

    @property
    def subscription(self) -> bool:
        return any(a.variable == "CLAUDE_CODE_OAUTH_TOKEN" for a in self.accounts.values())

    @property
    def direct(self) -> frozenset[Provider]:
        """The providers that are reached at their own address, and not through another server."""
        own = []
        for provider, account in self.accounts.items():
            if account.base_url.host == URL(BASE_URLS[provider][1]).host:
                own.append(provider)
        return frozenset(own)

    @asynccontextmanager
    async def send(self, call: Call) -> AsyncIterator[Reply]:
        if not (account := self.accounts.get(call.provider)):
            remedy = f"Set {' or '.join(KEY_VARIABLES[call.provider])}."
            yield Reply(401, {}, _once(error_body("authentication_error", f"No key. {remedy}")))
            return
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # a jar would be shared by trials
            timeout=aiohttp.ClientTimeout(sock_connect=30),
        )
        # By convention OpenAI's base URL ends in /v1, and Anthropic's does not.
        target = URL(call.target.removeprefix("/v1") if call.provider == "openai" else call.target)
        url = account.base_url.with_path(account.base_url.path.rstrip("/") + target.path)
        url = url.with_query([*account.base_url.query.items(), *target.query.items()])
        # Not trust_env: that would also send credentials from ~/.netrc.
        direct = url.host in ("localhost", "127.0.0.1", "::1")
        direct = direct or bool(urllib.request.proxy_bypass(url.host or ""))
        try:
            response = await self._session.request(
                call.method,
                url,
                data=call.body or None,
                headers={**call.headers, **account.credential(), "accept-encoding": "identity"},
                allow_redirects=False,  # a redirect could take the key elsewhere
                proxy=None if direct else urllib.request.getproxies().get(url.scheme),
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotConnected(f"{account.origin}: {error}") from None
        except aiohttp.ClientError as error:
            raise UpstreamUnreachable(f"{account.origin}: {type(error).__name__}") from None
        async with response:
            headers = {
                name.lower(): account.redact(value.encode(errors="replace")).decode()
                for name, value in response.headers.items()
            }
            yield Reply(response.status, headers, _redacted(response, account))

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _redacted(response: aiohttp.ClientResponse, account: Account) -> AsyncIterator[bytes]:
    """Upstreams quote keys. Only an end that could be the start of one waits for the next chunk."""
    starts = {secret[:n] for secret in account.secrets for n in range(1, len(secret))}
    held = b""
    try:
        async for chunk in response.content.iter_any():
            text = account.redact(held + chunk)
            held = max(filter(text.endswith, starts), key=len, default=b"")
            yield text.removesuffix(held)
    except aiohttp.ClientError:
        raise UpstreamUnreachable(f"{account.origin}: the response was cut off") from None
    yield held


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body
