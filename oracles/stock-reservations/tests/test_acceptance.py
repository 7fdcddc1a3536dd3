import json

import pytest
from stockroom import (
    InvalidMessage,
    Journal,
    JournalUnavailable,
    Service,
    SnapshotStore,
    movements,
    stock_report,
)


def received(message_id, sku, quantity):
    return {"id": message_id, "type": "goods_received", "sku": sku, "quantity": quantity}


def placed(message_id, order, *lines):
    lines = [{"sku": sku, "quantity": quantity} for sku, quantity in lines]
    return {"id": message_id, "type": "order_placed", "order": order, "lines": lines}


def cancelled(message_id, order):
    return {"id": message_id, "type": "order_cancelled", "order": order}


def shipped(message_id, order):
    return {"id": message_id, "type": "order_shipped", "order": order}


def view(service):
    orders = {order: (service.status(order), service.reservation(order)) for order in "ABCDE"}
    return stock_report(service), orders


class WatchedJournal(Journal):
    """Notes where reads begin, and refuses any append that would grow it past `limit`."""

    def __init__(self):
        super().__init__()
        self.limit = None
        self.reads = []

    def append(self, records):
        records = list(records)
        if self.limit is not None and len(self) + len(records) > self.limit:
            raise JournalUnavailable
        return super().append(records)

    def read(self, after=0):
        self.reads.append(after)
        return super().read(after)


class Rig:
    def __init__(self, every=1):
        self.journal, self.store, self.every = WatchedJournal(), SnapshotStore(), every

    def start(self):
        return Service(self.journal, self.store, snapshot_every=self.every)

    def replay(self):
        return Service(self.journal, SnapshotStore())

    def stocked(self):
        service = self.start()
        service.handle(received("r1", "mug", 10))
        service.handle(received("r2", "pot", 2))
        return service


STORY = [
    (received("m1", "mug", 10), "applied"),
    (received("m2", "pot", 2), "applied"),
    (placed("m3", "A", ("mug", 2), ("pot", 1), ("mug", 1)), "applied"),
    (placed("m4", "B", ("mug", 1), ("pot", 5)), "rejected"),
    (cancelled("m5", "D"), "ignored"),
    (placed("m6", "C", ("mug", 4), ("pot", 1)), "applied"),
    (shipped("m7", "A"), "applied"),
    (cancelled("m8", "C"), "applied"),
    (received("m9", "pot", 9), "applied"),
    (placed("m10", "D", ("pot", 3), ("mug", 1)), "applied"),
]


def test_short_line_in_any_position_reserves_nothing():
    for position in range(3):
        rig = Rig()
        service = rig.stocked()
        lines = [("mug", 1), ("pot", 1)]
        lines.insert(position, ("lid", 1))
        assert service.handle(placed("m", "A", *lines)) == "rejected"
        for each in (service, rig.replay()):
            assert (each.reserved("mug"), each.reserved("pot")) == (0, 0)
            assert (each.status("A"), each.reservation("A")) == ("rejected", {})


def test_lines_for_one_product_count_together():
    service = Rig().stocked()
    assert service.handle(placed("m1", "A", ("mug", 6), ("pot", 1), ("mug", 5))) == "rejected"
    assert service.available("mug") == 10
    assert service.handle(placed("m2", "B", ("mug", 6), ("mug", 4))) == "applied"
    assert (service.reservation("B"), service.available("mug")) == ({"mug": 10}, 0)


@pytest.mark.parametrize(("close", "left"), [(cancelled, 10), (shipped, 3)], ids=["cancel", "ship"])
def test_closing_an_order_covers_all_its_lines(close, left):
    rig = Rig()
    rig.stocked().handle(placed("m1", "A", ("mug", 3), ("mug", 4)))
    service = rig.start()
    assert service.handle(close("m2", "A")) == "applied"
    assert (service.on_hand("mug"), service.reserved("mug")) == (left, 0)
    assert service.reservation("A") == {}


@pytest.mark.parametrize("every", [1, 3, 1000], ids=["every-1", "every-3", "no-snapshot"])
def test_every_outcome_is_a_duplicate_after_a_restart(every):
    rig = Rig(every)
    for message, outcome in STORY:
        assert rig.start().handle(message) == outcome
    for service in (rig.start(), rig.replay()):
        before, length = view(service), len(rig.journal)
        assert [service.handle(message) for message, _ in STORY] == ["duplicate"] * len(STORY)
        assert (view(service), len(rig.journal)) == (before, length)
    assert movements(rig.journal, "pot") == [(2, 2), (-1, 1), (9, 10)]


def test_snapshot_start_matches_a_replay_at_every_point():
    for every in (1, 2, 3, 5):
        rig = Rig(every)
        service = rig.start()
        for message, _ in STORY:
            service.handle(message)
            assert view(rig.start()) == view(rig.replay()) == view(service)


def test_order_numbers_stay_used_after_a_restart():
    rig = Rig()
    service = rig.start()
    for message, _ in STORY:
        service.handle(message)
    service = rig.start()
    for order in "ABCD":
        assert service.handle(placed(f"again-{order}", order, ("mug", 1))) == "ignored"


def test_old_message_is_still_a_duplicate():
    rig = Rig(every=500)
    service = rig.start()
    for number in range(1500):
        service.handle(received(f"m{number}", "mug", 1))
    assert rig.start().handle(received("m0", "mug", 1)) == "duplicate"


def test_normal_start_does_not_read_the_whole_journal():
    rig = Rig(every=4)
    service = rig.start()
    service.handle(received("r", "mug", 100))
    for number in range(20):
        service.handle(placed(f"m{number}", f"order-{number}", ("mug", 1)))
    rig.journal.reads.clear()
    service = rig.start()
    assert service.handle(received("r", "mug", 100)) == "duplicate"
    assert service.available("mug") == 80
    assert 0 not in rig.journal.reads


def test_unreadable_snapshot_is_passed_over():
    rig = Rig()
    rig.stocked()
    rig.store.save("{")
    assert rig.start().handle(received("r1", "mug", 10)) == "duplicate"


@pytest.mark.parametrize("restart", [False, True], ids=["same-service", "restarted"])
def test_outage_leaves_no_trace(restart):
    order = placed("m1", "A", ("mug", 3), ("pot", 1))
    for earlier, message in (([], order), ([order], shipped("m2", "A"))):
        for room in range(3):
            rig = Rig()
            service = rig.stocked()
            for each in earlier:
                service.handle(each)
            before, length = view(service), len(rig.journal)
            rig.journal.limit = length + room
            try:
                outcome = service.handle(message)
            except JournalUnavailable:
                assert (view(service), len(rig.journal)) == (before, length)
                rig.journal.limit = None
                service = rig.start() if restart else service
                outcome = service.handle(message)
            else:
                assert room > 0
            assert outcome == "applied"
            assert (service.available("mug"), service.available("pot")) == (7, 1)


def test_malformed_message_changes_nothing():
    service = Rig().stocked()
    before = view(service)
    with pytest.raises(InvalidMessage):
        service.handle(placed("m1", "A", ("mug", 1), ("pot", 0)))
    assert view(service) == before


def production():
    """The stores as the previous release left them, with one record after the snapshot."""
    rig = Rig(every=6)
    records = [
        ("StockAdded", "m1", {"sku": "mug", "quantity": 10}),
        ("StockReserved", "m2", {"order": "A", "sku": "mug", "quantity": 2}),
        ("StatusChanged", "m2", {"order": "A", "status": "open"}),
        ("StatusChanged", "m3", {"order": "B", "status": "rejected"}),
        ("StockReserved", "m4", {"order": "C", "sku": "mug", "quantity": 1}),
        ("StatusChanged", "m4", {"order": "C", "status": "open"}),
        ("StockAdded", "m5", {"sku": "pot", "quantity": 2}),
    ]
    rig.journal.append([{"event": e, "message": m, "data": d} for e, m, d in records])
    snapshot = {
        "format": 1,
        "position": 6,
        "on_hand": {"mug": 10},
        "reserved": {"mug": 3},
        "orders": {"A": {"mug": 2}, "C": {"mug": 1}},
    }
    rig.store.save(json.dumps(snapshot))
    return rig


def test_production_messages_are_duplicates():
    rig = production()
    service = rig.start()
    assert service.handle(received("m1", "mug", 10)) == "duplicate"
    for number in range(12):
        service.handle(received(f"new{number}", "lid", 1))
    service = rig.start()
    assert service.handle(placed("m2", "A", ("mug", 2))) == "duplicate"
    assert service.handle(received("m5", "pot", 2)) == "duplicate"


def test_production_orders_are_all_known():
    service = production().start()
    assert [service.status(order) for order in "ABC"] == ["open", "rejected", "open"]
    assert service.handle(shipped("m6", "A")) == "applied"
    assert (service.on_hand("mug"), service.reserved("mug"), service.on_hand("pot")) == (8, 1, 2)
