"""Choosing the address of the judging page, and keeping it from one command to the next."""

import secrets
import socket
from collections.abc import Callable

from pydantic import BaseModel, Field, ValidationError

from armslength.errors import InputError
from armslength.judging.judges_folder import JudgesFolder
from armslength.storage import cache_entry, write_atomically

LOOPBACK = "127.0.0.1"


class PageAddress(BaseModel):
    """The page's port and secret. It is saved, so that an open page finds a restarted server."""

    port: int = Field(default=0, ge=0, le=65535)
    secret: str = Field(default_factory=lambda: secrets.token_hex(16), pattern=r"^[0-9a-f]{32}$")

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.secret}/"


def listen(
    folder: JudgesFolder, judge: str, port: int | None, warn: Callable[[str], None]
) -> tuple[socket.socket, PageAddress]:
    """Listen on `port`, or else on the port that this judge last used for this folder."""
    # By judge too, or one person's unsent choices could be saved as another's.
    path = cache_entry("judging", folder.path.resolve(), folder.index.key_sha256, judge)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        address = PageAddress.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        address = PageAddress()
    if port is None:
        listener = _listen_again(address.port, warn)
    else:
        listener = _listen_on(port)
    address.port = listener.getsockname()[1]
    write_atomically(path, address.model_dump_json())
    return listener, address


def _listen_on(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is in use, or not allowed. Give another --port, or leave it out."
        ) from error


def _listen_again(last_port: int, warn: Callable[[str], None]) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, last_port))
    except OSError:
        warn(
            f"Port {last_port} is in use, so the address is new. If a page at the old one has "
            f"unsaved choices, free that port and give --port {last_port}."
        )
        return socket.create_server((LOOPBACK, 0))
