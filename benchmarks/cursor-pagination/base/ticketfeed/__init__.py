"""Paged listings of help-desk tickets."""

from .cursors import InvalidCursor
from .export import export_csv
from .paging import Page, list_tickets
from .store import Ticket, TicketStore

__all__ = ["InvalidCursor", "Page", "Ticket", "TicketStore", "export_csv", "list_tickets"]
