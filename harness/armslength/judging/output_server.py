"""Serving the agents' files to the judging page. They are untrusted, and may run scripts."""

import asyncio
import posixpath
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from armslength.judging.side_files import FoundFile, SideFiles, media_type
from armslength.results.judgements import OutputFile

# Each HTML output is served under a host name of its own, so that /style.css leads to its files.
# The name is its side's token, and the file's number on that side.
SITE_HOST = re.compile(r"(?P<token>[0-9a-f]{32})-(?P<number>\d+)\.localhost(:\d{1,5})?")
# These browsers resolve any name under localhost to this machine. Safari leaves that to the system.
KNOWS_LOCALHOST = re.compile(r"Chrome/|Firefox/")
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # or a frame could read the page's secret
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
FILE_POLICY = (
    "sandbox allow-scripts allow-forms; form-action 'none'; "
    "default-src {may_load} data: blob: 'unsafe-inline' 'unsafe-eval'"
)


VIEWER_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src {viewer}; connect-src {files}; "
    "style-src 'unsafe-inline'; img-src data: blob:; font-src data: blob:; media-src blob:; "
    "base-uri 'none'; form-action 'none'"
)
VIEWER_FILES = ("office.html", "office.js")


class OutputServer:
    """Answers requests for the files of a side, which the side's token identifies."""

    def __init__(self, sides: Iterable[SideFiles], libraries: Mapping[str, Path]) -> None:
        """`libraries` are those that draw office files, by name."""
        self._sides = {side.token: side for side in sides}
        own = resources.files("armslength.judging") / "static"
        self._viewer_files = {**libraries, **{name: own / name for name in VIEWER_FILES}}

    async def viewer(self, request: web.Request) -> web.Response:
        """A request for /viewer/TOKEN/NAME: the page that draws an office file, or its scripts."""
        side = self._sides.get(request.match_info["token"])
        name = request.match_info["name"]
        if not side or name not in self._viewer_files:
            return _no_such_file()
        origin = f"http://{request.host}"
        policy = VIEWER_POLICY.format(viewer=origin + side.viewer_url, files=origin + side.url)
        headers = {
            **HEADERS,
            "Content-Type": f"{media_type(name)}; charset=utf-8",
            "Content-Security-Policy": policy,
            "Access-Control-Allow-Origin": "null",
        }
        return web.Response(body=self._viewer_files[name].read_bytes(), headers=headers)

    async def file(self, request: web.Request) -> web.Response:
        """A request for /files/TOKEN/PATH on the judging page's own host."""
        side = self._sides.get(request.match_info["token"])
        if not side:
            return _no_such_file()
        stored = request.query.get("stored")
        found = side.find_stored(stored) if stored else side.find(request.match_info["path"])
        if not found:
            return _no_such_file()
        if found.owner is side and _needs_own_host(request, found.file):
            host = f"{side.token}-{_number(found.file)}.localhost:{request.url.port}"
            address = f"http://{host}/{quote(found.file.path)}"
            return web.Response(status=307, headers={"Location": address})
        return await _file_response(request, found, may_load=f"http://{request.host}{side.url}")

    async def site_file(self, request: web.Request, token: str, number: str) -> web.Response:
        """A request to the host of one HTML output."""
        side = self._sides.get(token)
        if not side:
            return _no_such_file()
        pages = [file for file in side.served if _number(file) == number]
        if not pages:
            return _no_such_file()
        page = pages[0]
        found: FoundFile | None = FoundFile(side, page)
        if request.path != f"/{page.path}":
            found = side.follow(request.path, page.path)
        if not found:
            return _no_such_file()
        return await _file_response(request, found, may_load=f"http://{request.host}/")


def _needs_own_host(request: web.Request, file: OutputFile) -> bool:
    if request.headers.get("Sec-Fetch-Dest") != "iframe":
        return False
    if media_type(file.path) != "text/html":
        return False
    return bool(KNOWS_LOCALHOST.search(request.headers.get("User-Agent", "")))


def _number(file: OutputFile) -> str:
    """A file is stored as NUMBER-NAME."""
    return (file.stored or "").partition("-")[0]


def _download_name(found: FoundFile) -> str:
    """Such as 003-A-budget.xlsx, since both sides often have a file of one name."""
    return f"{found.owner.pair.id}-{found.owner.side}-{posixpath.basename(found.file.path)}"


def _no_such_file() -> web.Response:
    headers = {**HEADERS, "Content-Security-Policy": "sandbox; default-src 'none'"}
    return web.Response(status=404, text="This side has no such file.", headers=headers)


async def _file_response(request: web.Request, found: FoundFile, may_load: str) -> web.Response:
    """Made from bytes, since a response from a path would tell the file's time in two headers."""
    content = await asyncio.to_thread(found.read)
    if content is None:
        return _no_such_file()
    content_type = media_type(found.file.path)
    if content_type.startswith("text/"):
        content_type += "; charset=utf-8"
    headers = {
        **HEADERS,
        "Content-Type": content_type,
        "Content-Security-Policy": FILE_POLICY.format(may_load=may_load),
        "Connection-Allowlist": "(response-origin); webrtc=block",  # which no CSP stops
        "Access-Control-Allow-Origin": "null",  # for an output's modules, fonts and data
    }
    # In a tab of its own, nothing would keep a page from navigating to another site.
    if "download" in request.query or request.headers.get("Sec-Fetch-Dest") == "document":
        name = quote(_download_name(found), safe="", errors="replace")
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    return web.Response(body=content, headers=headers)
