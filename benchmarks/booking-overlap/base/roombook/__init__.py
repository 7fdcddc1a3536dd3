"""Meeting-room bookings."""

from .availability import free_rooms, free_slots
from .intervals import Interval
from .schedule import Conflict, Schedule
from .store import Entry

__all__ = ["Conflict", "Entry", "Interval", "Schedule", "free_rooms", "free_slots"]
