from datetime import datetime

import pytest
from ticketfeed import InvalidCursor, Ticket, TicketStore, export_csv, list_tickets


def store_of(*priorities):
    return TicketStore(
        Ticket(number, f"Ticket {number}", priority, datetime(2024, 5, number))
        for number, priority in enumerate(priorities, start=1)
    )


def ids(page):
    return [ticket.id for ticket in page.items]


def test_forward_and_back():
    store = store_of(1, 2, 3)
    first = list_tickets(store, "-created", 2)
    second = list_tickets(store, "-created", 2, after=first.next_cursor)
    assert (ids(first), ids(second)) == ([3, 2], [1])
    assert first.prev_cursor is None and second.next_cursor is None
    assert ids(list_tickets(store, "-created", 2, before=second.prev_cursor)) == [3, 2]


def test_tickets_of_equal_priority():
    store = store_of(2, 2, 2, 2, 2, 3)
    first = list_tickets(store, "priority", 2)
    second = list_tickets(store, "priority", 2, after=first.next_cursor)
    assert (ids(first), ids(second)) == ([1, 2], [3, 4])


def test_status_filter():
    store = store_of(1, 2)
    store.put(Ticket(3, "Done", 1, datetime(2024, 5, 3), "closed"))
    assert ids(list_tickets(store, status="closed")) == [3]


def test_malformed_cursor():
    with pytest.raises(InvalidCursor):
        list_tickets(store_of(1), after="nonsense")


def test_export():
    assert export_csv(store_of(2, 1), "priority", batch_size=1).splitlines() == [
        "id,title,priority,created,status",
        "2,Ticket 2,1,2024-05-02T00:00:00,open",
        "1,Ticket 1,2,2024-05-01T00:00:00,open",
    ]
