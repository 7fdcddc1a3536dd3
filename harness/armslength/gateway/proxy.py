"""A logging HTTP proxy to the hosts that a study allows. It shares the gateway's port."""

import asyncio
import ipaddress
import json
import re
import socket
from collections.abc import Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from armslength.study.config import GATEWAY_PORT

EVERY_HOST = "*"
HOSTS_LOG = "hosts.jsonl"
MAX_LOG_BYTES = 16 << 20
# Requests for the gateway itself come this way too, from clients that ignore NO_PROXY.
PROXY_REQUEST = re.compile(
    rb"(CONNECT |[A-Z]+ http://)(?!127\.0\.0\.1:%d/)([\w.-]+)(?::(\d{1,5}))?([/? ])" % GATEWAY_PORT
)


def environment(allowed: Sequence[str], services: Sequence[str]) -> dict[str, str]:
    """What tells programs in a sandbox to use the proxy."""
    if not allowed:
        return {}
    named = {entry.partition(":")[0] for entry in allowed}
    direct = [host for host in ("127.0.0.1", "localhost", *services) if host not in named]
    url = f"http://127.0.0.1:{GATEWAY_PORT}"
    settings = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(direct)}
    return settings | {name.upper(): value for name, value in settings.items()}


def is_allowed(allowed: Sequence[str], host: str, port: int) -> bool:
    entries = (entry.partition(":") for entry in allowed if entry != EVERY_HOST)
    return any(
        fnmatchcase(host, name) and port in ((int(only),) if only else (80, 443))
        for name, _, only in entries
    )


async def public_address(host: str, port: int) -> str | None:
    """Opening every host must not open this machine, or its network's own."""
    with suppress(OSError, ValueError, OverflowError):
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        if all(ipaddress.ip_address(place[0]).is_global for *_, place in found):
            return str(found[0][4][0])
    return None


async def is_for_proxy(connection: socket.socket) -> bool:
    """Looks at the start of the first request, and leaves it to be read."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
    return bool(PROXY_REQUEST.match(connection.recv(400, socket.MSG_PEEK)))


async def serve(connection: socket.socket, allowed: Sequence[str], folder: Path) -> None:
    client, to_client = await asyncio.open_connection(sock=connection)
    with closing(to_client), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        head = await client.readuntil(b"\r\n\r\n")
        if not (match := PROXY_REQUEST.match(head)):
            return
        is_tunnel = match[1] == b"CONNECT "
        host = match[2].decode().lower()
        port = int(match[3] or (443 if is_tunnel else 80))
        address = host if is_allowed(allowed, host, port) else None
        if not address and EVERY_HOST in allowed:
            address = await public_address(host, port)
        with (folder / HOSTS_LOG).open("a") as log:
            if log.tell() > MAX_LOG_BYTES:
                return  # nothing passes unlogged
            log.write(json.dumps({"host": host, "port": port, "allowed": bool(address)}) + "\n")
        if not address:
            return to_client.write(_reply(b"403 Not in allow_hosts"))
        try:
            server, to_server = await asyncio.wait_for(asyncio.open_connection(address, port), 30)
        except (OSError, ValueError, OverflowError):
            return to_client.write(_reply(b"502 The host does not answer"))
        with closing(to_server):
            if is_tunnel:
                to_client.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:  # one request a connection, since the next could be for another host
                rest = head[match.start(4) :].removeprefix(b"/")
                rest = re.sub(rb"(?im)^(proxy-[\w-]+|connection):.*\n", b"", rest)
                method = match[1].split()[0]
                to_server.write(b"%b /%bConnection: close\r\n\r\n" % (method, rest[:-2]))
            await asyncio.gather(_copy(client, to_server), _copy(server, to_client))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(1 << 16):
            target.write(data)
            await target.drain()
    with suppress(OSError):
        target.write_eof()


def _reply(status: bytes) -> bytes:
    return b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status
