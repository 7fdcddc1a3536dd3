"""Tickets, kept in memory."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Ticket:
    id: int
    title: str
    priority: int
    created: datetime
    status: str = "open"


class TicketStore:
    def __init__(self, tickets=()):
        self._tickets = {ticket.id: ticket for ticket in tickets}

    def put(self, ticket):
        self._tickets[ticket.id] = ticket

    def delete(self, ticket_id):
        del self._tickets[ticket_id]

    def select(self, order, status=None, where=None, limit=None):
        """Return the first tickets, in order, that have a status and satisfy a predicate."""
        matching = [
            ticket
            for ticket in self._tickets.values()
            if status in (None, ticket.status) and (where is None or where(ticket))
        ]
        return order.arrange(matching)[:limit]
