"""Event-sourced stock and reservations."""

from .messages import InvalidMessage
from .reports import movements, stock_report
from .service import Service
from .storage import Journal, JournalUnavailable, SnapshotStore

__all__ = [
    "InvalidMessage",
    "Journal",
    "JournalUnavailable",
    "Service",
    "SnapshotStore",
    "movements",
    "stock_report",
]
