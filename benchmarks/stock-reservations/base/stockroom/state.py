"""The current state, built from events."""

from collections import Counter

from .events import StatusChanged, StockAdded, StockReleased, StockReserved, StockShipped


class State:
    def __init__(self):
        self.on_hand = Counter()
        self.reserved = Counter()
        self.statuses = {}
        self.reservations = {}

    def available(self, sku):
        return self.on_hand[sku] - self.reserved[sku]

    def apply(self, event):
        if isinstance(event, StockAdded):
            self.on_hand[event.sku] += event.quantity
        elif isinstance(event, StockReserved):
            self.reserved[event.sku] += event.quantity
            self.reservations.setdefault(event.order, {})[event.sku] = event.quantity
        elif isinstance(event, StockReleased):
            self._release(event)
        elif isinstance(event, StockShipped):
            self._release(event)
            self.on_hand[event.sku] -= event.quantity
        elif isinstance(event, StatusChanged):
            self.statuses[event.order] = event.status

    def _release(self, event):
        self.reserved[event.sku] -= event.quantity
        held = self.reservations.get(event.order, {})
        held.pop(event.sku, None)
        if not held:
            self.reservations.pop(event.order, None)
