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

from yarl import URL

from armslength.gateway.outer_proxy import OuterProxy, ProxyRefused, Streams, proxy_for
from armslength.study.config import GATEWAY_PORT

EVERY_HOST = "*"
HOSTS_LOG = "hosts.jsonl"
MAX_LOG_BYTES = 16 << 20
# Requests for the gateway itself come this way too, from clients that ignore NO_PROXY.
PROXY_REQUEST = re.compile(
    rb"(?P<start>CONNECT |[A-Z]+ http://)(?!127\.0\.0\.1:%d/)"
    rb"(?P<host>[\w.-]+)(?::(?P<port>\d{1,5}))?(?P<path>[/? ])" % GATEWAY_PORT
)
# A proxy may take what follows a bare line end for a second request, to any host and with the
# user's login. It may answer TRACE with that login.
UNFIT_FOR_OUTER_PROXY = re.compile(rb"^TRACE |(?<!\r)\n|\r(?!\n)")


def environment(allowed: Sequence[str], services: Sequence[str]) -> dict[str, str]:
    """What tells programs in a sandbox to use the proxy."""
    if not allowed:
        return {}
    named = {entry.partition(":")[0] for entry in allowed}
    direct = [host for host in ("127.0.0.1", "localhost", *services) if host not in named]
    if "127.0.0.1" in named:  # some clients would ask the gateway for a tunnel to itself
        direct.append(f"127.0.0.1:{GATEWAY_PORT}")
    url = f"http://127.0.0.1:{GATEWAY_PORT}"
    settings = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(direct)}
    return settings | {name.upper(): value for name, value in settings.items()}


def is_allowed(allowed: Sequence[str], host: str, port: int) -> bool:
    """Whether an entry names it. An entry with no port allows the web's two."""
    for entry in allowed:
        pattern, _, named_port = entry.partition(":")
        if entry == EVERY_HOST or not fnmatchcase(host, pattern):
            continue
        ports = (int(named_port),) if named_port else (80, 443)
        if port in ports:
            return True
    return False


async def public_address(host: str, port: int) -> str | None:
    """Opening every host must not open this machine, or its network's own."""
    with suppress(OSError, ValueError, OverflowError):
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = [str(place[0]) for *_, place in found]
        if all(ipaddress.ip_address(address).is_global for address in addresses):
            return addresses[0]
    return None


async def is_for_proxy(connection: socket.socket) -> bool:
    """Looks at the start of the first request, and leaves it to be read."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
    return bool(PROXY_REQUEST.match(connection.recv(400, socket.MSG_PEEK)))


async def serve(
    connection: socket.socket, allowed: Sequence[str], folder: Path, as_this_machine: bool
) -> None:
    client, to_client = await asyncio.open_connection(sock=connection)
    with closing(to_client), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        head = await client.readuntil(b"\r\n\r\n")
        request = PROXY_REQUEST.match(head)
        if not request:
            return
        is_tunnel = request["start"] == b"CONNECT "
        host = request["host"].decode().lower()
        default_port = 443 if is_tunnel else 80
        port = int(request["port"] or default_port)

        address = await _allowed_address(allowed, host, port)
        if not _log(folder, host, port, is_allowed=bool(address)):
            return  # nothing passes unlogged
        if not address:
            to_client.write(_reply(b"403 Not in allow_hosts"))
            return
        outer = _outer_proxy(host, is_tunnel) if as_this_machine else None
        if outer and not is_tunnel and UNFIT_FOR_OUTER_PROXY.search(head):
            to_client.write(_reply(b"400 Not fit to pass to a proxy"))
            return
        try:
            opening = _connect(address, port, outer, is_tunnel)
            server, to_server = await asyncio.wait_for(opening, 30)
        except ProxyRefused as status:
            to_client.write(_reply(f"502 Your own proxy answered {status}".encode()))
            return
        except (OSError, EOFError, ValueError, OverflowError):
            silent = b"Your own proxy" if outer else b"The host"
            to_client.write(_reply(b"502 %b does not answer" % silent))
            return
        with closing(to_server):
            if is_tunnel:
                to_client.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            elif outer:
                origin = f"http://{host}:{port}".encode()
                to_server.write(_head_for_server(request, origin, outer.login_header))
            else:
                to_server.write(_head_for_server(request))
            await asyncio.gather(_copy(client, to_server), _copy(server, to_client))


def _outer_proxy(host: str, is_tunnel: bool) -> OuterProxy | None:
    address = proxy_for(URL.build(scheme="https" if is_tunnel else "http", host=host))
    return OuterProxy(address) if address else None


async def _connect(address: str, port: int, outer: OuterProxy | None, is_tunnel: bool) -> Streams:
    if not outer:
        return await asyncio.open_connection(address, port)
    if is_tunnel:
        return await outer.tunnel(address, port)
    return await outer.connect()


async def _allowed_address(allowed: Sequence[str], host: str, port: int) -> str | None:
    if is_allowed(allowed, host, port):
        return host
    if EVERY_HOST in allowed:
        return await public_address(host, port)
    return None


def _log(folder: Path, host: str, port: int, is_allowed: bool) -> bool:
    """False if the log is full."""
    with (folder / HOSTS_LOG).open("a") as log:
        if log.tell() > MAX_LOG_BYTES:
            return False
        log.write(json.dumps({"host": host, "port": port, "allowed": is_allowed}) + "\n")
    return True


def refused_hosts(folder: Path) -> list[str]:
    """From the log that a sandbox's requests left in this folder, as entries that allow them."""
    log = folder / HOSTS_LOG
    refused = []
    for line in log.read_text().splitlines() if log.exists() else ():
        request = json.loads(line)
        port = "" if request["port"] in (80, 443) else f":{request['port']}"
        if not request["allowed"]:
            refused.append(request["host"] + port)
    return list(dict.fromkeys(refused))


def _head_for_server(request: re.Match[bytes], origin: bytes = b"", added: bytes = b"") -> bytes:
    """It closes the connection afterwards, since the next request could be for another host."""
    method = request["start"].split()[0]
    rest = request.string[request.start("path") :].removeprefix(b"/")
    rest = re.sub(rb"(?im)^(proxy-[\w-]+|connection):.*\n", b"", rest)
    return b"%b %b/%b%bConnection: close\r\n\r\n" % (method, origin, rest[:-2], added)


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(1 << 16):
            target.write(data)
            await target.drain()
    with suppress(OSError):
        if target.can_write_eof():  # TLS, to a proxy, cannot
            target.write_eof()


def _reply(status: bytes) -> bytes:
    return b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status
