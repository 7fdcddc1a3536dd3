"""The proxy that this machine's own programs go through, as in a company's network."""

import asyncio
import base64
import urllib.request

from yarl import URL

from armslength.gateway.certificates import trusted_context

LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ProxyRefused(Exception):
    """It has the status that the proxy answered with."""


def proxy_for(url: URL) -> str | None:
    if url.host in LOCAL_HOSTS or urllib.request.proxy_bypass(url.host or ""):
        return None
    return urllib.request.getproxies().get(url.scheme)


class OuterProxy:
    """Its login stays in this process."""

    def __init__(self, address: str) -> None:
        self._url = URL(address if "://" in address else f"http://{address}")

    @property
    def login_header(self) -> bytes:
        if not self._url.user:
            return b""
        login = f"{self._url.user}:{self._url.password or ''}".encode()
        return b"Proxy-Authorization: Basic %b\r\n" % base64.b64encode(login)

    async def connect(self) -> Streams:
        url = self._url
        trust = trusted_context() if url.scheme == "https" else None
        return await asyncio.open_connection(url.host, url.port, ssl=trust)

    async def tunnel(self, host: str, port: int) -> Streams:
        reader, writer = await self.connect()
        place = f"{host}:{port}".encode()
        writer.write(
            b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (place, place, self.login_header)
        )
        try:
            first_line = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0]
            status = first_line.partition(b" ")[2].decode("ascii", "ignore")
            if not status.startswith("2"):
                raise ProxyRefused(status)
        except BaseException:
            writer.close()
            raise
        return reader, writer
