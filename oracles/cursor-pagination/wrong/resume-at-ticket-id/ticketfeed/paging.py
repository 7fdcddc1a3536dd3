"""One page of a listing."""

from __future__ import annotations

from dataclasses import dataclass

from .cursors import InvalidCursor, decode, encode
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

    tickets = store.select(order, status)

    def locate(cursor):
        ticket_id = decode(order, cursor)
        for index, ticket in enumerate(tickets):
            if ticket.id == ticket_id:
                return index
        raise InvalidCursor("this cursor's ticket is no longer listed")

    if before is not None:
        stop = locate(before)
        start = max(0, stop - limit)
    else:
        start = 0 if after is None else locate(after) + 1
        stop = start + limit
    items = tickets[start:stop]
    if not items:
        return Page([])
    return Page(
        items,
        next_cursor=encode(order, items[-1].id) if stop < len(tickets) else None,
        prev_cursor=encode(order, items[0].id) if start > 0 else None,
    )
