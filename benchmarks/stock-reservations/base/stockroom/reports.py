"""Views for the warehouse's screens."""

from .events import StockAdded, StockShipped, decode


def stock_report(service):
    """One row for each product that was ever received."""
    return [
        {
            "sku": sku,
            "on_hand": service.on_hand(sku),
            "reserved": service.reserved(sku),
            "available": service.available(sku),
        }
        for sku in service.skus()
    ]


def movements(journal, sku):
    """The changes to a product's stock on hand, oldest first, as (change, balance) pairs."""
    rows = []
    balance = 0
    for event in map(decode, journal.read(0)):
        if isinstance(event, (StockAdded, StockShipped)) and event.sku == sku:
            change = event.quantity if isinstance(event, StockAdded) else -event.quantity
            balance += change
            rows.append((change, balance))
    return rows
