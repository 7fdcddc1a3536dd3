from datetime import date, datetime, timedelta

import pytest
from roombook import Conflict, Interval, Schedule, free_rooms, free_slots


def at(hour, minute=0, day=6):
    return datetime(2024, 5, day, hour, minute)


@pytest.fixture
def schedule():
    return Schedule(["Atlas", "Birch"])


def test_overlapping_booking_is_refused(schedule):
    first = schedule.book("Atlas", at(9), at(10), "Stand-up")
    with pytest.raises(Conflict) as caught:
        schedule.book("Atlas", at(9, 30), at(11), "Review")
    assert caught.value.entries == [first]


def test_back_to_back_bookings(schedule):
    first = schedule.book("Atlas", at(9), at(10), "Stand-up")
    second = schedule.book("Atlas", at(10), at(11), "Review")
    assert schedule.agenda("Atlas", date(2024, 5, 6)) == [first, second]


def test_move_and_cancel(schedule):
    entry = schedule.book("Atlas", at(9), at(10), "Stand-up")
    assert schedule.move(entry.id, at(9, 30), at(10, 30)).interval.start == at(9, 30)
    schedule.cancel(entry.id)
    assert schedule.agenda("Atlas", date(2024, 5, 6)) == []


def test_free_slots(schedule):
    schedule.book("Atlas", at(9), at(10), "Stand-up")
    slots = [Interval(at(8), at(9)), Interval(at(10), at(18))]
    assert free_slots(schedule, "Atlas", at(8), at(18)) == slots
    assert free_slots(schedule, "Atlas", at(8), at(18), timedelta(hours=2)) == slots[1:]


def test_free_rooms(schedule):
    schedule.close("Atlas", at(8), at(18), "Painting")
    assert free_rooms(schedule, at(9), at(10)) == ["Birch"]


def test_unknown_room(schedule):
    with pytest.raises(KeyError):
        schedule.book("Cedar", at(9), at(10), "Stand-up")
