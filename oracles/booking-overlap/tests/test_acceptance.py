from datetime import date, datetime, timedelta

import pytest
from roombook import Conflict, Schedule, free_rooms, free_slots


def at(hour, minute=0, day=6):
    return datetime(2024, 5, day, hour, minute)


@pytest.fixture
def schedule():
    return Schedule(["Atlas", "Birch"])


def free(schedule, start, end, min_length=None):
    return [
        (slot.start, slot.end) for slot in free_slots(schedule, "Atlas", start, end, min_length)
    ]


def agenda(schedule, day):
    return [entry.title for entry in schedule.agenda("Atlas", date(2024, 5, day))]


def test_gap_can_be_filled_exactly(schedule):
    schedule.book("Atlas", at(9), at(10), "A")
    schedule.close("Atlas", at(11), at(12), "C")
    assert free(schedule, at(9), at(12)) == [(at(10), at(11))]
    assert free_rooms(schedule, at(10), at(11)) == ["Atlas", "Birch"]
    schedule.book("Atlas", at(10), at(11), "B")
    assert free(schedule, at(9), at(12)) == []


def test_any_shared_moment_is_a_clash(schedule):
    schedule.book("Atlas", at(9), at(11), "A")
    almost = at(11) - timedelta(microseconds=1)
    for start, end in [(at(9), at(11)), (at(8), at(12)), (at(10), at(10, 5)), (almost, at(12))]:
        with pytest.raises(Conflict):
            schedule.book("Atlas", start, end, "B")


def test_empty_booking_is_still_refused(schedule):
    with pytest.raises(ValueError):
        schedule.book("Atlas", at(9), at(9), "A")


def test_long_booking_holds_every_day(schedule):
    schedule.book("Atlas", at(9, day=1), at(12, day=20), "Workshop")
    assert free(schedule, at(8), at(18)) == []
    assert free(schedule, at(8, day=20), at(18, day=20)) == [(at(12, day=20), at(18, day=20))]
    assert free_rooms(schedule, at(9), at(10)) == ["Birch"]
    with pytest.raises(Conflict):
        schedule.book("Atlas", at(9), at(10), "B")


def test_conflict_lists_a_long_booking_once(schedule):
    schedule.book("Atlas", at(20), at(8, day=8), "Workshop")
    with pytest.raises(Conflict) as caught:
        schedule.book("Atlas", at(22), at(9, day=8), "B")
    assert [entry.title for entry in caught.value.entries] == ["Workshop"]


def test_agenda_shows_a_long_booking_once_a_day(schedule):
    schedule.book("Atlas", at(20), at(8, day=8), "Workshop")
    assert [agenda(schedule, day) for day in (5, 6, 7, 8, 9)] == [[], *[["Workshop"]] * 3, []]


def test_agenda_at_midnight(schedule):
    schedule.book("Atlas", at(22), at(0, day=7), "Late")
    schedule.book("Atlas", at(0, day=7), at(1, day=7), "Early")
    assert [agenda(schedule, 6), agenda(schedule, 7)] == [["Late"], ["Early"]]


def test_cancelling_a_long_booking_frees_every_day(schedule):
    entry = schedule.book("Atlas", at(9), at(12, day=8), "Workshop")
    schedule.cancel(entry.id)
    assert free(schedule, at(0), at(0, day=9)) == [(at(0), at(0, day=9))]


def test_moving_a_long_booking(schedule):
    entry = schedule.book("Atlas", at(9), at(12, day=8), "Workshop")
    schedule.move(entry.id, at(9, day=8), at(12, day=10))
    assert [agenda(schedule, day) for day in (7, 9)] == [[], ["Workshop"]]


def test_move_may_touch_but_not_overlap(schedule):
    schedule.close("Atlas", at(18, day=4), at(10), "Painting")
    entry = schedule.book("Atlas", at(14), at(15), "A")
    with pytest.raises(Conflict):
        schedule.move(entry.id, at(9), at(10))
    assert free(schedule, at(14), at(15)) == []
    schedule.move(entry.id, at(10), at(11))
    assert free(schedule, at(8), at(18)) == [(at(11), at(18))]


def test_booking_inside_a_closure(schedule):
    schedule.book("Atlas", at(10), at(11), "A")
    schedule.book("Atlas", at(12), at(13), "B")
    schedule.close("Atlas", at(9), at(16), "Painting")
    assert free(schedule, at(8), at(18)) == [(at(8), at(9)), (at(16), at(18))]


def test_slots_stay_inside_the_window(schedule):
    schedule.book("Atlas", at(7), at(9), "A")
    schedule.book("Atlas", at(17), at(19), "B")
    assert free(schedule, at(8), at(18)) == [(at(9), at(17))]
    assert free(schedule, at(10), at(11)) == [(at(10), at(11))]


def test_slot_of_exactly_the_minimum_length(schedule):
    schedule.book("Atlas", at(8, 30), at(9), "A")
    assert free(schedule, at(8), at(9, 29), timedelta(minutes=30)) == [(at(8), at(8, 30))]
