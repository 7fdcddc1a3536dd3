import csv
import io
from datetime import datetime

import pytest
from ticketfeed import InvalidCursor, Ticket, TicketStore, export_csv, list_tickets

EARLY = datetime(2024, 5, 6, 9, 30)
LATE = datetime(2024, 5, 6, 9, 30, 0, 250)

TICKETS = [
    Ticket(30, "login: a|b", 2, EARLY),
    Ticket(9, "Login: A|B", 2, LATE),
    Ticket(100, "Billing", 2, EARLY),
    Ticket(4, "VPN", 3, LATE),
    Ticket(10, "LOGIN: a|b", 2, EARLY),
    Ticket(55, "billing", 1, LATE),
    Ticket(2, "vpn", 3, EARLY),
]
ORDERS = {
    "priority": [55, 9, 10, 30, 100, 2, 4],
    "-priority": [2, 4, 9, 10, 30, 100, 55],
    "created": [2, 10, 30, 100, 4, 9, 55],
    "-created": [4, 9, 55, 2, 10, 30, 100],
    "title": [55, 100, 9, 10, 30, 2, 4],
    "-title": [2, 4, 9, 10, 30, 55, 100],
}


class BoundedStore(TicketStore):
    """Turns a read that would never end into a failure."""

    reads = 0

    def select(self, *args, **kwargs):
        self.reads += 1
        assert self.reads < 2000, "the store is being read in an endless loop"
        return super().select(*args, **kwargs)


def ids(page):
    return [ticket.id for ticket in page.items]


def walk(store, sort, limit, status=None, after=None):
    pages = []
    for _ in range(20):
        pages.append(list_tickets(store, sort=sort, limit=limit, status=status, after=after))
        after = pages[-1].next_cursor
        if after is None:
            return pages
    pytest.fail("the listing never ends")


def flatten(pages):
    return [number for page in pages for number in ids(page)]


def exported(sort, batch_size):
    text = export_csv(BoundedStore(TICKETS), sort=sort, batch_size=batch_size)
    return [int(row["id"]) for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize("sort", list(ORDERS), ids=lambda sort: sort.replace("-", "descending-"))
def test_forward(sort):
    for limit in (1, 2, 3, 7):
        expected = [ORDERS[sort][start : start + limit] for start in range(0, 7, limit)]
        assert [ids(page) for page in walk(TicketStore(TICKETS), sort, limit)] == expected


@pytest.mark.parametrize("sort", ["priority", "-title"], ids=["ascending", "descending"])
def test_backward(sort):
    store = TicketStore(TICKETS)
    page = walk(store, sort, 2)[-1]
    for start in (4, 2, 0):
        assert page.prev_cursor is not None
        page = list_tickets(store, sort=sort, limit=2, before=page.prev_cursor)
        assert ids(page) == ORDERS[sort][start : start + 2]
        assert page.next_cursor is not None
    assert page.prev_cursor is None


@pytest.mark.parametrize("sort", ["priority", "-priority"], ids=["ascending", "descending"])
def test_tickets_already_seen_are_deleted(sort):
    store = TicketStore(TICKETS)
    first = list_tickets(store, sort=sort, limit=3)
    for number in ids(first):
        store.delete(number)
    assert flatten(walk(store, sort, 2, after=first.next_cursor)) == ORDERS[sort][3:]


def test_last_ticket_of_the_page_is_closed():
    store = TicketStore(TICKETS)
    first = list_tickets(store, sort="priority", limit=3, status="open")
    store.put(Ticket(10, "LOGIN: a|b", 2, EARLY, "closed"))
    assert flatten(walk(store, "priority", 2, "open", first.next_cursor)) == [30, 100, 2, 4]


def test_new_tickets_on_both_sides_of_the_cursor():
    store = TicketStore(TICKETS)
    first = list_tickets(store, sort="priority", limit=3)
    store.put(Ticket(5, "Behind", 2, LATE))
    store.put(Ticket(20, "Ahead", 2, LATE))
    assert flatten(walk(store, "priority", 2, after=first.next_cursor)) == [20, 30, 100, 2, 4]


def test_backward_from_a_deleted_ticket():
    store = TicketStore(TICKETS)
    second = walk(store, "priority", 3)[1]
    store.delete(30)
    assert ids(list_tickets(store, sort="priority", limit=2, before=second.prev_cursor)) == [9, 10]


def test_bad_cursors_are_still_refused():
    store = TicketStore(TICKETS)
    cursor = list_tickets(store, sort="priority", limit=1).next_cursor
    for sort, after in [("-priority", cursor), ("title", cursor), ("priority", "nonsense")]:
        with pytest.raises(InvalidCursor):
            list_tickets(store, sort=sort, after=after)


@pytest.mark.parametrize("prefix", ["", "-"], ids=["ascending", "descending"])
def test_export(prefix):
    for field in ("created", "priority", "title"):
        for batch_size in (1, 2, 3, 500):
            assert exported(prefix + field, batch_size) == ORDERS[prefix + field]
