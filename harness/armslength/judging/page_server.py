"""The judging page's server. It has the judge's folder alone, so it cannot tell a side."""

import asyncio
import hmac
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from typing import Literal
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from armslength.errors import InputError
from armslength.judging.display import SHOWN, Shelf, media_type, pair_html, visible
from armslength.judging.judges_folder import JudgesFolder
from armslength.results.judgements import Choice, OutputFile, Vote
from armslength.storage import cache_entry, write_atomically

LOOPBACK = "127.0.0.1"
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # a tunnel may change the port
# Each HTML output is served under a host name of its own, so that /style.css leads to its files.
# The name is its side's token, and its number there.
SITE_HOST = re.compile(r"(?P<token>[0-9a-f]{32})-(?P<number>\d+)\.localhost(:\d{1,5})?")
# These take any name under localhost for this machine. Safari leaves that to the system.
KNOWS_LOCALHOST = re.compile(r"Chrome/|Firefox/")
STATIC = {"": "judge.html", "judge.css": "judge.css", "judge.js": "judge.js"}
NOT_FOR_OTHERS = "This is not for other sites."
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # or a frame could read the page's secret
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
# frame-src also holds when a frame navigates itself.
PAGE_POLICY = (
    "default-src 'none'; script-src {page}; style-src {page}; style-src-attr 'unsafe-inline'; "
    "connect-src {page}; img-src {files} data:; frame-src {files} {sites}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
FILE_POLICY = (
    "sandbox allow-scripts allow-forms; form-action 'none'; "
    "default-src {shelf} data: blob: 'unsafe-inline' 'unsafe-eval'"
)


class Address(BaseModel):
    """Kept, so that an open page finds the server again after a restart."""

    port: int = Field(default=0, ge=0, le=65535)
    secret: str = Field(default_factory=lambda: secrets.token_hex(16), pattern=r"^[0-9a-f]{32}$")

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.secret}/"


class BallotChange(BaseModel):
    """What is None stays as it is, so a note from a stale tab undoes no choice."""

    model_config = ConfigDict(extra="forbid")
    pair: str
    choice: Choice | Literal["none"] | None = None  # "none" takes a choice back
    note: str | None = Field(default=None, max_length=10_000)


def listen(
    folder: JudgesFolder, judge: str, port: int | None, warn: Callable[[str], None]
) -> tuple[socket.socket, Address]:
    # By judge too, or one person's unsent choices could be saved as another's.
    path = cache_entry("judging", folder.path.resolve(), folder.index.key_sha256, judge)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    address = Address()
    with suppress(FileNotFoundError, ValidationError):
        address = Address.model_validate_json(path.read_bytes())
    try:
        listener = socket.create_server((LOOPBACK, address.port if port is None else port))
    except OSError as error:
        if port is not None:
            raise InputError(
                f"Port {port} is in use, or not allowed. Give another --port, or leave it out."
            ) from error
        warn(
            f"Port {address.port} is in use, so the address is new. If a page at the old one has "
            f"unsaved choices, free that port and give --port {address.port}."
        )
        listener = socket.create_server((LOOPBACK, 0))
    address.port = listener.getsockname()[1]
    write_atomically(path, address.model_dump_json())
    return listener, address


class JudgingServer:
    def __init__(self, folder: JudgesFolder, judge: str, secret: str, unblind: str | None) -> None:
        """`unblind` is the command to end with. A folder that was sent away has none."""
        self._folder, self._judge, self._secret, self._unblind = folder, judge, secret, unblind
        self._pairs = {pair.id: pair for pair in folder.index.pairs}
        self._shelves = {
            pair.id: {side: Shelf(folder, pair, side, self._token(pair.id, side)) for side in SHOWN}
            for pair in folder.index.pairs
        }
        self._by_token = {s.token: s for sides in self._shelves.values() for s in sides.values()}

    def _token(self, pair: str, side: str) -> str:
        """An output can read its own address, which opens its side's files and nothing else."""
        return hmac.new(self._secret.encode(), f"{pair}/{side}".encode(), "sha256").hexdigest()[:32]

    def votes(self) -> dict[str, Vote]:
        votes = self._folder.ballot(self._judge).votes
        return {pair: vote for pair, vote in votes.items() if pair in self._pairs}

    def run(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        """Until Ctrl-C."""
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/files/{token}/{path:(?s:.*)}", self._file)
        app.router.add_get("/{secret}/state", self._state)
        app.router.add_post("/{secret}/vote", self._vote)
        app.router.add_get("/{secret}/pairs/{pair}", self._pair)
        app.router.add_get("/{secret}/{name:[a-z.]*}", self._static)
        web.run_app(
            app, sock=listener, print=lambda _: ready(), access_log=None, shutdown_timeout=1
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own = f"http://{request.host}"
        if site := SITE_HOST.fullmatch(request.host):
            if request.headers.get("Origin", "null") != "null" or request.method != "GET":
                return web.Response(status=403, text=NOT_FOR_OTHERS, headers=HEADERS)
            return await self._site_file(request, site["token"], site["number"])
        is_file = "token" in request.match_info
        origins = (own, "null") if is_file else (own,)  # a sandboxed frame's is null
        given = request.match_info.get("secret", "").encode(errors="replace")
        response: web.StreamResponse
        if (
            not OWN_HOST.fullmatch(request.host)
            or request.headers.get("Origin", own) not in origins
        ):
            return web.Response(status=403, text=NOT_FOR_OTHERS, headers=HEADERS)
        if not (is_file or hmac.compare_digest(given, self._secret.encode())):
            text = "Open the whole address that `armslength judge` printed."
            return web.Response(status=404, text=text, headers=HEADERS)
        try:
            response = await handler(request)
        except (InputError, OSError) as error:
            response = web.Response(status=409, text=visible(str(error)))
        policy = PAGE_POLICY.format(
            page=f"{own}/{self._secret}/",
            files=f"{own}/files/",
            sites=f"http://*.localhost:{request.url.port}",
        )
        response.headers.setdefault("Content-Security-Policy", policy)
        response.headers.update(HEADERS)
        return response

    async def _static(self, request: web.Request) -> web.Response:
        if not (name := STATIC.get(request.match_info["name"])):
            return web.Response(status=404, text="There is no such page.")
        content = (files("armslength.judging") / "static" / name).read_bytes()
        return web.Response(body=content, content_type=media_type(name), charset="utf-8")

    async def _state(self, request: web.Request) -> web.Response:
        votes = self.votes()
        return web.json_response(
            {
                "judge": visible(self._judge),
                "rehearsal": self._folder.index.rehearsal,
                "locked": self._folder.is_locked,
                "unblind": self._unblind,
                "pairs": list(self._pairs),
                "votes": {p: v.model_dump(include={"choice", "note"}) for p, v in votes.items()},
            }
        )

    async def _vote(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":
            return web.Response(status=415, text="A vote is JSON.")
        try:
            change = BallotChange.model_validate_json(await request.read())
        except ValidationError:
            return web.Response(status=400, text="A vote has a pair, and a choice or a note.")
        if change.pair not in self._pairs:
            return web.Response(status=400, text="There is no such pair.")
        # Not in a thread, so that votes are saved in the order that they came.
        with self._folder.editing(self._judge) as ballot:
            vote = ballot.votes.setdefault(change.pair, Vote(choice=None))
            if change.choice is not None:
                vote.choice = None if change.choice == "none" else change.choice
                vote.chosen_at = datetime.now(UTC)
            if change.note is not None:
                vote.note = change.note
                vote.noted_at = datetime.now(UTC)
        return await self._state(request)

    async def _pair(self, request: web.Request) -> web.Response:
        if not (pair := self._pairs.get(request.match_info["pair"])):
            return web.Response(status=404, text="There is no such pair.")
        html = await asyncio.to_thread(pair_html, pair, self._shelves[pair.id])
        return web.Response(text=html, content_type="text/html")

    async def _file(self, request: web.Request) -> web.Response:
        shelf = self._by_token.get(request.match_info["token"])
        found = shelf and shelf.find(request.match_info["path"], request.query.get("stored"))
        if not (shelf and found):
            return _no_such_file()
        file = found[1]
        is_framed = request.headers.get("Sec-Fetch-Dest") == "iframe"
        is_page = is_framed and media_type(file.path) == "text/html" and found[0] is shelf
        if is_page and KNOWS_LOCALHOST.search(request.headers.get("User-Agent", "")):
            host = f"{shelf.token}-{_number(file)}.localhost:{request.url.port}"
            address = f"http://{host}/{quote(file.path)}"
            return web.Response(status=307, headers={"Location": address})
        return await _file_response(request, *found, may_load=f"http://{request.host}{shelf.url}")

    async def _site_file(self, request: web.Request, token: str, number: str) -> web.Response:
        if not (shelf := self._by_token.get(token)):
            return _no_such_file()
        files = (*shelf.outputs.files, *shelf.outputs.linked)
        if not (page := next((file for file in files if _number(file) == number), None)):
            return _no_such_file()
        if request.path == f"/{page.path}":
            found: tuple[Shelf, OutputFile] | None = (shelf, page)
        else:
            found = shelf.follow(request.path, page.path)
        if not found:
            return _no_such_file()
        return await _file_response(request, *found, may_load=f"http://{request.host}/")


def _number(file: OutputFile) -> str:
    return (file.stored or "").partition("-")[0]


def _no_such_file() -> web.Response:
    headers = {**HEADERS, "Content-Security-Policy": "sandbox; default-src 'none'"}
    return web.Response(status=404, text="This side has no such file.", headers=headers)


async def _file_response(
    request: web.Request, shelf: Shelf, file: OutputFile, may_load: str
) -> web.Response:
    """From bytes: a response from a path would tell the file's time, in two headers."""
    content = await asyncio.to_thread(shelf.read, file)
    if content is None:
        return _no_such_file()
    kind = media_type(file.path)
    headers = {
        **HEADERS,
        "Content-Type": f"{kind}; charset=utf-8" if kind.startswith("text/") else kind,
        "Content-Security-Policy": FILE_POLICY.format(shelf=may_load),
        "Connection-Allowlist": "(response-origin); webrtc=block",  # which no CSP stops
        "Access-Control-Allow-Origin": "null",  # for an output's modules, fonts and data
    }
    # In a tab of its own, nothing would keep a page from navigating to another site.
    if "download" in request.query or request.headers.get("Sec-Fetch-Dest") == "document":
        name = (file.stored or "").partition("-")[2]
        headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return web.Response(body=content, headers=headers)
