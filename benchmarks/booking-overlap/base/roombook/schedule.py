"""Making and changing bookings."""

from dataclasses import replace
from itertools import count

from .intervals import Interval
from .store import Entry, Store


class Conflict(Exception):
    """The room is held for some of the time that was asked for."""

    def __init__(self, entries):
        super().__init__("clashes with " + ", ".join(entry.title for entry in entries))
        self.entries = entries


class Schedule:
    def __init__(self, rooms):
        self.rooms = tuple(rooms)
        self._store = Store()
        self._ids = count(1)

    def during(self, room, interval):
        """Return the entries that hold a room in an interval, by start time."""
        if room not in self.rooms:
            raise KeyError(room)
        return self._store.during(room, interval)

    def agenda(self, room, day):
        return self.during(room, Interval.whole_day(day))

    def book(self, room, start, end, title):
        return self._place(Entry(next(self._ids), room, Interval(start, end), title))

    def close(self, room, start, end, title):
        return self._place(Entry(next(self._ids), room, Interval(start, end), title, closure=True))

    def move(self, entry_id, start, end):
        moved = replace(self._store.get(entry_id), interval=Interval(start, end))
        self._check(moved)
        self._store.remove(entry_id)
        self._store.add(moved)
        return moved

    def cancel(self, entry_id):
        self._store.remove(entry_id)

    def _place(self, entry):
        self._check(entry)
        self._store.add(entry)
        return entry

    def _check(self, entry):
        others = [held for held in self.during(entry.room, entry.interval) if held.id != entry.id]
        if others and not entry.closure:
            raise Conflict(others)
