"""The events that each message leads to."""

from collections import Counter

from .events import StatusChanged, StockAdded, StockReleased, StockReserved, StockShipped


def _receive(state, message):
    for sku, quantity in message.lines:
        yield StockAdded(sku, quantity)


def _place(state, message):
    if message.order in state.statuses:
        return
    wanted = Counter()
    for sku, quantity in message.lines:
        wanted[sku] += quantity
    if any(state.available(sku) < quantity for sku, quantity in wanted.items()):
        yield StatusChanged(message.order, "rejected")
        return
    for sku, quantity in wanted.items():
        yield StockReserved(message.order, sku, quantity)
    yield StatusChanged(message.order, "open")


def _close(state, order, kind, status):
    if state.statuses.get(order) != "open":
        return
    for sku, quantity in sorted(state.reservations.get(order, {}).items()):
        yield kind(order, sku, quantity)
    yield StatusChanged(order, status)


def _cancel(state, message):
    return _close(state, message.order, StockReleased, "cancelled")


def _ship(state, message):
    return _close(state, message.order, StockShipped, "shipped")


_RULES = {
    "goods_received": _receive,
    "order_placed": _place,
    "order_cancelled": _cancel,
    "order_shipped": _ship,
}


def decide(state, message):
    return _RULES[message.type](state, message)


def outcome(events):
    if not events:
        return "ignored"
    last = events[-1]
    if isinstance(last, StatusChanged) and last.status == "rejected":
        return "rejected"
    return "applied"
