"""Handling messages and answering queries."""

from . import rules, snapshots
from .events import MessageIgnored, decode, encode
from .messages import parse


class Service:
    def __init__(self, journal, snapshot_store, snapshot_every=100):
        if snapshot_every < 1:
            raise ValueError("snapshot_every must be at least 1")
        self._journal = journal
        self._snapshot_store = snapshot_store
        self._snapshot_every = snapshot_every
        self._state, self._position = snapshots.restore(snapshot_store.load())
        self._snapshot_position = self._position
        self._absorb(journal.read(self._position))

    def handle(self, fields):
        message = parse(fields)
        if message.id in self._state.seen:
            return "duplicate"
        events = list(rules.decide(self._state, message))
        records = [encode(event, message.id) for event in events or [MessageIgnored()]]
        self._journal.append(records)
        self._absorb(records)
        return rules.outcome(events)

    def _absorb(self, records):
        for record in records:
            self._state.seen.add(record["message"])
            self._state.apply(decode(record))
            self._position += 1
        if self._position - self._snapshot_position >= self._snapshot_every:
            self._snapshot_store.save(snapshots.dump(self._state, self._position))
            self._snapshot_position = self._position

    def skus(self):
        return sorted(self._state.on_hand)

    def on_hand(self, sku):
        return self._state.on_hand[sku]

    def reserved(self, sku):
        return self._state.reserved[sku]

    def available(self, sku):
        return self._state.available(sku)

    def status(self, order):
        return self._state.statuses.get(order)

    def reservation(self, order):
        return dict(self._state.reservations.get(order, {}))
