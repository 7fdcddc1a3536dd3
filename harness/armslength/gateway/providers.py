"""The real upstreams: where each provider is, and the key that it gets."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from armslength.errors import InputError
from armslength.gateway.wire import Call, Provider, Reply, UpstreamUnreachable, error_body

# In the order of precedence that each maker's agent gives them.
KEY_VARIABLES: dict[Provider, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    "openai": ("CODEX_API_KEY", "OPENAI_API_KEY"),
}
BASE_URLS: dict[Provider, tuple[str, str]] = {
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
}
MAX_ERROR_BYTES = 1 << 20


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

    def redact(self, text: bytes) -> bytes:
        # A placeholder such as "x" is no secret, and replacing it would garble the text.
        return text.replace(self.key.encode(), b"[key]") if len(self.key) >= 8 else text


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
            async with self._session.request(
                call.method,
                url,
                data=call.body or None,
                headers={**call.headers, **account.credential(), "accept-encoding": "identity"},
                allow_redirects=False,  # a redirect could take the key elsewhere
                proxy=None if direct else urllib.request.getproxies().get(url.scheme),
            ) as response:
                chunks = _chunks(response, account)
                yield Reply(response.status, response.headers, chunks)
        except (aiohttp.ClientConnectorError, aiohttp.ServerConnectionError) as error:
            raise UpstreamUnreachable(f"{account.origin}: {error}") from None
        except (aiohttp.ClientOSError, aiohttp.ClientResponseError) as error:
            raise UpstreamUnreachable(f"{account.origin}: {type(error).__name__}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _chunks(response: aiohttp.ClientResponse, account: Account) -> AsyncIterator[bytes]:
    try:
        if response.status < 300:
            async for chunk in response.content.iter_any():
                yield chunk
            return
        try:
            body = await response.content.readexactly(MAX_ERROR_BYTES)
        except asyncio.IncompleteReadError as short:
            body = short.partial
        yield account.redact(body)  # providers quote a key that they refuse
    except aiohttp.ClientError:
        raise UpstreamUnreachable(f"{account.origin}: the response was cut off") from None


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body
