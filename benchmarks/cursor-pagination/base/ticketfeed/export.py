"""CSV exports."""

import csv
import io

from .ordering import Order


def _beyond(order, last):
    mark = order.position(last)
    if order.descending:
        return lambda ticket: order.position(ticket) < mark
    return lambda ticket: order.position(ticket) > mark


def export_csv(store, sort="created", status=None, batch_size=500):
    """Return all the matching tickets as CSV text."""
    if batch_size < 1:
        raise ValueError("batch_size must be at least 1")
    order = Order(sort)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["id", "title", "priority", "created", "status"])
    batch = store.select(order, status, limit=batch_size)
    while batch:
        for ticket in batch:
            created = ticket.created.isoformat()
            writer.writerow([ticket.id, ticket.title, ticket.priority, created, ticket.status])
        batch = store.select(order, status, _beyond(order, batch[-1]), batch_size)
    return output.getvalue()
