import pytest
from stockroom import InvalidMessage, Journal, Service, SnapshotStore, movements, stock_report


def received(message_id, sku, quantity):
    return {"id": message_id, "type": "goods_received", "sku": sku, "quantity": quantity}


def placed(message_id, order, **quantities):
    lines = [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]
    return {"id": message_id, "type": "order_placed", "order": order, "lines": lines}


@pytest.fixture
def stores():
    return Journal(), SnapshotStore()


@pytest.fixture
def service(stores):
    service = Service(*stores, snapshot_every=2)
    service.handle(received("m1", "mug", 40))
    service.handle(received("m2", "plate", 10))
    return service


def test_order_reserves_its_lines(service):
    assert service.handle(placed("m3", "A", mug=4, plate=10)) == "applied"
    assert service.reservation("A") == {"mug": 4, "plate": 10}
    assert stock_report(service) == [
        {"sku": "mug", "on_hand": 40, "reserved": 4, "available": 36},
        {"sku": "plate", "on_hand": 10, "reserved": 10, "available": 0},
    ]


def test_cancelling_releases_the_stock(service):
    service.handle(placed("m3", "A", mug=4))
    assert service.handle({"id": "m4", "type": "order_cancelled", "order": "A"}) == "applied"
    assert (service.available("mug"), service.status("A")) == (40, "cancelled")
    assert service.handle({"id": "m5", "type": "order_shipped", "order": "A"}) == "ignored"


def test_shipping_takes_the_goods_out(service, stores):
    service.handle(placed("m3", "A", mug=4))
    service.handle({"id": "m4", "type": "order_shipped", "order": "A"})
    assert (service.on_hand("mug"), service.reserved("mug")) == (36, 0)
    assert movements(stores[0], "mug") == [(40, 40), (-4, 36)]


def test_malformed_message_is_refused(service):
    with pytest.raises(InvalidMessage):
        service.handle(received("m3", "mug", 0))


def test_redelivery_is_a_duplicate(service):
    assert service.handle(received("m1", "mug", 40)) == "duplicate"


def test_restart_keeps_the_figures(service, stores):
    service.handle(placed("m3", "A", mug=4, plate=1))
    assert stock_report(Service(*stores)) == stock_report(service)


def test_redelivery_after_a_restart_is_a_duplicate(service, stores):
    restarted = Service(*stores)
    assert restarted.handle(received("m1", "mug", 40)) == "duplicate"
    assert restarted.on_hand("mug") == 40


def test_rejected_order_holds_nothing(service):
    assert service.handle(placed("m3", "A", mug=4, teapot=1)) == "rejected"
    assert service.available("mug") == 40
