"""CSV exports."""

import csv
import io

from .paging import list_tickets


def export_csv(store, sort="created", status=None, batch_size=500):
    """Return all the matching tickets as CSV text."""
    if batch_size < 1:
        raise ValueError("batch_size must be at least 1")
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["id", "title", "priority", "created", "status"])
    cursor = None
    while True:
        page = list_tickets(store, sort, batch_size, status, after=cursor)
        for ticket in page.items:
            created = ticket.created.isoformat()
            writer.writerow([ticket.id, ticket.title, ticket.priority, created, ticket.status])
        cursor = page.next_cursor
        if cursor is None:
            return output.getvalue()
