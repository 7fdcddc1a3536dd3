"""Finding free time."""

from .intervals import Interval


def free_slots(schedule, room, start, end, min_length=None):
    """Return the stretches between start and end in which a room is free."""
    slots = []
    cursor = start
    for entry in schedule.during(room, Interval(start, end)):
        if entry.interval.start > cursor:
            slots.append(Interval(cursor, entry.interval.start))
        cursor = max(cursor, entry.interval.end)
    if cursor < end:
        slots.append(Interval(cursor, end))
    if min_length is not None:
        slots = [slot for slot in slots if slot.length >= min_length]
    return slots


def free_rooms(schedule, start, end):
    """Return the rooms that are free for all the time between start and end."""
    wanted = Interval(start, end)
    return [room for room in schedule.rooms if not schedule.during(room, wanted)]
