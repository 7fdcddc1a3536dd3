"""Stretches of time."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta


@dataclass(frozen=True, order=True)
class Interval:
    start: datetime
    end: datetime

    def __post_init__(self):
        if self.end <= self.start:
            raise ValueError("an interval must end after it starts")

    @classmethod
    def whole_day(cls, day):
        start = datetime.combine(day, time.min)
        return cls(start, start + timedelta(days=1))

    @property
    def length(self):
        return self.end - self.start

    def overlaps(self, other):
        return self.start < other.end and other.start < self.end

    def days(self):
        """Return the dates from the start's to the end's."""
        first = self.start.date()
        count = (self.end.date() - first).days + 1
        return [first + timedelta(days=offset) for offset in range(count)]
