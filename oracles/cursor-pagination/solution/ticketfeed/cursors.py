"""Opaque tokens for positions in a listing."""

import base64
import json


class InvalidCursor(ValueError):
    """A cursor is malformed, or belongs to another sort."""


def encode(order, position):
    payload = json.dumps([order.name, position], separators=(",", ":"))
    return base64.urlsafe_b64encode(payload.encode()).decode().rstrip("=")


def decode(order, cursor):
    try:
        name, position = json.loads(base64.urlsafe_b64decode(cursor + "=" * (-len(cursor) % 4)))
    except (TypeError, ValueError):
        raise InvalidCursor("malformed cursor") from None
    if name != order.name:
        raise InvalidCursor(f"this cursor is not for the sort {order.name!r}")
    if not isinstance(position, list) or len(position) != 2:
        raise InvalidCursor("malformed cursor")
    return position
