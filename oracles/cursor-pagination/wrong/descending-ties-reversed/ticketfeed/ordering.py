"""The orders in which tickets can be listed."""

_FIELDS = {
    "created": lambda ticket: ticket.created.isoformat(timespec="microseconds"),
    "priority": lambda ticket: ticket.priority,
    "title": lambda ticket: ticket.title.casefold(),
}


class Order:
    def __init__(self, sort):
        self.name = sort
        self.descending = sort.startswith("-")
        field = sort.removeprefix("-")
        if field not in _FIELDS:
            raise ValueError(f"cannot sort by {sort!r}")
        self._value = _FIELDS[field]

    def position(self, ticket):
        """Return a ticket's place in this order, as plain JSON data."""
        return [self._value(ticket), ticket.id]

    def precedes(self, first, second):
        """Say whether one position comes before another."""
        return first > second if self.descending else first < second

    def arrange(self, tickets):
        by_id = sorted(tickets, key=lambda ticket: ticket.id)
        return sorted(by_id, key=self.position, reverse=self.descending)
