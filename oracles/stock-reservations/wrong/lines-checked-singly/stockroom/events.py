"""What the journal records."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class StockAdded:
    sku: str
    quantity: int


@dataclass(frozen=True)
class StockReserved:
    order: str
    sku: str
    quantity: int


@dataclass(frozen=True)
class StockReleased:
    order: str
    sku: str
    quantity: int


@dataclass(frozen=True)
class StockShipped:
    order: str
    sku: str
    quantity: int


@dataclass(frozen=True)
class StatusChanged:
    order: str
    status: str


@dataclass(frozen=True)
class MessageIgnored:
    """Changes no stock, but lets a redelivery of the message be recognised."""


_KINDS = {
    kind.__name__: kind
    for kind in (
        StockAdded,
        StockReserved,
        StockReleased,
        StockShipped,
        StatusChanged,
        MessageIgnored,
    )
}


def encode(event, message_id):
    return {"event": type(event).__name__, "message": message_id, "data": asdict(event)}


def decode(record):
    return _KINDS[record["event"]](**record["data"])
