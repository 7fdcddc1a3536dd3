"""One page of a listing."""

from __future__ import annotations

from dataclasses import dataclass

from .cursors import decode, encode
from .ordering import Order


@dataclass(frozen=True)
class Page:
    items: list
    next_cursor: str | None = None
    prev_cursor: str | None = None


def list_tickets(store, sort="created", limit=20, status=None, after=None, before=None):
    """Return the first page, or the page after or before a cursor."""
    if limit < 1:
        raise ValueError("limit must be at least 1")
    if after is not None and before is not None:
        raise ValueError("pass either after or before")
    order = Order(sort)

    def following(position, count):
        return store.select(
            order, status, lambda ticket: order.precedes(position, order.position(ticket)), count
        )

    def preceding(position):
        return store.select(
            order, status, lambda ticket: order.precedes(order.position(ticket), position)
        )

    if after is not None:
        items = following(decode(order, after), limit)
    elif before is not None:
        items = preceding(decode(order, before))[-limit:]
    else:
        items = store.select(order, status, limit=limit)
    if not items:
        return Page([])
    first, last = order.position(items[0]), order.position(items[-1])
    return Page(
        items,
        next_cursor=encode(order, last) if following(last, 1) else None,
        prev_cursor=encode(order, first) if preceding(first) else None,
    )
