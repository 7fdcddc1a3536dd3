"""Entries, indexed by room and date."""

from collections import defaultdict
from dataclasses import dataclass

from .intervals import Interval


@dataclass(frozen=True)
class Entry:
    id: int
    room: str
    interval: Interval
    title: str
    closure: bool = False


class Store:
    def __init__(self):
        self._entries = {}
        self._by_day = defaultdict(set)

    def get(self, entry_id):
        return self._entries[entry_id]

    def add(self, entry):
        self._entries[entry.id] = entry
        for day in entry.interval.days():
            self._by_day[entry.room, day].add(entry.id)

    def remove(self, entry_id):
        entry = self._entries.pop(entry_id)
        for day in entry.interval.days():
            self._by_day[entry.room, day].discard(entry_id)

    def during(self, room, interval):
        """Return the room's entries that overlap an interval, by start time."""
        found = []
        for day in interval.days():
            for entry_id in self._by_day.get((room, day), ()):
                entry = self._entries[entry_id]
                if entry.interval.overlaps(interval):
                    found.append(entry)
        return sorted(found, key=lambda entry: (entry.interval, entry.id))
