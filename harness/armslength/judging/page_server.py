"""The judging page's server. It has only the judge's folder, so it cannot reveal an arm."""

import asyncio
import hmac
import re
import socket
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from armslength.errors import InputError
from armslength.judging.judges_folder import INPUTS, JudgesFolder
from armslength.judging.markdown_html import escape_invisible
from armslength.judging.output_server import HEADERS, SITE_HOST, OutputServer
from armslength.judging.pair_html import pair_html
from armslength.judging.side_files import SideFiles, media_type
from armslength.results.judgements import SIDES, Choice, Pair, Vote

OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # a tunnel may change the port
STATIC = {"": "judge.html", "judge.css": "judge.css", "judge.js": "judge.js"}
# frame-src also holds when a frame navigates itself.
PAGE_POLICY = (
    "default-src 'none'; script-src {page}; style-src {page}; style-src-attr 'unsafe-inline'; "
    "connect-src {page}; img-src {files} data:; frame-src {files} {viewer} {sites}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class VoteChange(BaseModel):
    """What the page sends. None changes nothing, so a note from a stale tab undoes no choice."""

    model_config = ConfigDict(extra="forbid")
    pair: str
    choice: Choice | Literal["none"] | None = None  # "none" takes a choice back
    note: str | None = Field(default=None, max_length=10_000)

    def apply_to(self, vote: Vote) -> None:
        if self.choice is not None:
            vote.choice = None if self.choice == "none" else self.choice
            vote.chosen_at = datetime.now(UTC)
        if self.note is not None:
            vote.note = self.note
            vote.noted_at = datetime.now(UTC)


class JudgingEnd(BaseModel):
    """The commands that follow the last pair. A folder that was sent away has none."""

    unblind: str | None = None
    unfinished: int = 0  # pairs that lack a graded trial, and so are not shown
    resume: str | None = None


class JudgingServer:
    """Shows one judge the pairs of a folder, and saves their votes."""

    def __init__(
        self,
        folder: JudgesFolder,
        judge: str,
        secret: str,
        ending: JudgingEnd,
        libraries: Mapping[str, Path],
    ) -> None:
        """`libraries` are those that draw office files, by name."""
        self._folder = folder
        self._judge = judge
        self._secret = secret
        self._ending = ending
        self._shows_office_files = bool(libraries)
        self._pairs = {pair.id: pair for pair in folder.index.pairs}
        all_sides: list[SideFiles] = []
        for pair in self._pairs.values():
            all_sides.extend(self._sides_of(pair).values())
        self._outputs = OutputServer(all_sides, libraries)

    def _sides_of(self, pair: Pair) -> dict[str, SideFiles]:
        sides = {}
        for side in (INPUTS, *SIDES):
            # An output can read its own address, so that must open only its own side's files.
            digest = hmac.new(self._secret.encode(), f"{pair.id}/{side}".encode(), "sha256")
            sides[side] = SideFiles(self._folder, pair, side, token=digest.hexdigest()[:32])
        return sides

    def votes(self) -> dict[str, Vote]:
        votes = self._folder.ballot(self._judge).votes
        return {pair: vote for pair, vote in votes.items() if pair in self._pairs}

    def run(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        """Serve until Ctrl-C."""
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/files/{token}/{path:(?s:.*)}", self._outputs.file)
        app.router.add_get("/viewer/{token}/{name}", self._outputs.viewer)
        app.router.add_get("/{secret}/state", self._state)
        app.router.add_post("/{secret}/vote", self._vote)
        app.router.add_get("/{secret}/pairs/{pair}", self._pair)
        app.router.add_get("/{secret}/{name:[a-z.]*}", self._static)
        web.run_app(
            app, sock=listener, print=lambda _: ready(), access_log=None, shutdown_timeout=1
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Every request passes through here, to be checked and to get its security headers."""
        site = SITE_HOST.fullmatch(request.host)
        if site:
            if request.headers.get("Origin", "null") != "null" or request.method != "GET":
                return _forbidden()
            return await self._outputs.site_file(request, site["token"], site["number"])

        refusal = self._refusal(request)
        if refusal is not None:
            return refusal
        response: web.StreamResponse
        try:
            response = await handler(request)
        except (InputError, OSError) as error:
            response = web.Response(status=409, text=escape_invisible(str(error)))
        policy = PAGE_POLICY.format(
            page=f"http://{request.host}/{self._secret}/",
            files=f"http://{request.host}/files/",
            viewer=f"http://{request.host}/viewer/",
            sites=f"http://*.localhost:{request.url.port}",
        )
        response.headers.setdefault("Content-Security-Policy", policy)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: web.Request) -> web.Response | None:
        """None for a request from our own page that has the secret, or asks for a side's file."""
        if not OWN_HOST.fullmatch(request.host):
            return _forbidden()
        is_for_file = "token" in request.match_info
        own_origin = f"http://{request.host}"
        allowed_origins = [own_origin]
        if is_for_file:
            allowed_origins.append("null")  # the origin of a sandboxed frame
        if request.headers.get("Origin", own_origin) not in allowed_origins:
            return _forbidden()
        given_secret = request.match_info.get("secret", "").encode(errors="replace")
        if is_for_file or hmac.compare_digest(given_secret, self._secret.encode()):
            return None
        text = "Open the whole address that `armslength judge` printed."
        return web.Response(status=404, text=text, headers=HEADERS)

    async def _static(self, request: web.Request) -> web.Response:
        name = STATIC.get(request.match_info["name"])
        if not name:
            return web.Response(status=404, text="There is no such page.")
        content = (files("armslength.judging") / "static" / name).read_bytes()
        return web.Response(body=content, content_type=media_type(name), charset="utf-8")

    async def _state(self, request: web.Request) -> web.Response:
        votes = {}
        for pair, vote in self.votes().items():
            votes[pair] = vote.model_dump(include={"choice", "note"})
        return web.json_response(
            {
                "judge": escape_invisible(self._judge),
                "rehearsal": self._folder.index.rehearsal,
                "locked": self._folder.is_locked,
                **self._ending.model_dump(),
                "pairs": list(self._pairs),
                "votes": votes,
            }
        )

    async def _vote(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":
            return web.Response(status=415, text="A vote must be sent as JSON.")
        try:
            change = VoteChange.model_validate_json(await request.read())
        except ValidationError:
            return web.Response(status=400, text="A vote must have a pair, and a choice or a note.")
        if change.pair not in self._pairs:
            return web.Response(status=400, text="There is no such pair.")
        # Not in a thread, so that votes are saved in the order that they came.
        with self._folder.editing(self._judge) as ballot:
            change.apply_to(ballot.votes.setdefault(change.pair, Vote(choice=None)))
        return await self._state(request)

    async def _pair(self, request: web.Request) -> web.Response:
        pair = self._pairs.get(request.match_info["pair"])
        if not pair:
            return web.Response(status=404, text="There is no such pair.")
        sides = self._sides_of(pair)
        html = await asyncio.to_thread(pair_html, pair, sides, self._shows_office_files)
        return web.Response(text=html, content_type="text/html")


def _forbidden() -> web.Response:
    return web.Response(status=403, text="Other sites may not use this server.", headers=HEADERS)
