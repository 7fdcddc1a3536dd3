"""Checking what the broker delivers."""

from dataclasses import dataclass


class InvalidMessage(ValueError):
    """The message is malformed, and delivering it again will not help."""


@dataclass(frozen=True)
class Message:
    id: str
    type: str
    order: str = ""
    lines: tuple = ()


def _text(fields, key):
    value = fields.get(key)
    if not isinstance(value, str) or not value:
        raise InvalidMessage(f"{key} must be a non-empty string")
    return value


def _line(fields):
    if not isinstance(fields, dict):
        raise InvalidMessage("a line must be an object")
    quantity = fields.get("quantity")
    if type(quantity) is not int or quantity < 1:
        raise InvalidMessage("quantity must be a positive whole number")
    return _text(fields, "sku"), quantity


def parse(fields):
    if not isinstance(fields, dict):
        raise InvalidMessage("a message must be an object")
    message_id, kind = _text(fields, "id"), _text(fields, "type")
    if kind == "goods_received":
        return Message(message_id, kind, lines=(_line(fields),))
    if kind == "order_placed":
        lines = fields.get("lines")
        if not isinstance(lines, list) or not lines:
            raise InvalidMessage("an order needs at least one line")
        return Message(message_id, kind, _text(fields, "order"), tuple(map(_line, lines)))
    if kind in ("order_cancelled", "order_shipped"):
        return Message(message_id, kind, _text(fields, "order"))
    raise InvalidMessage(f"unknown type: {kind}")
