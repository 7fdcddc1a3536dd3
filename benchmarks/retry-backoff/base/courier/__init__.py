"""An HTTP client core with retries and redirects."""

from .client import Client
from .errors import (
    ConnectFailed,
    ConnectionLost,
    ConnectTimeout,
    ReadTimeout,
    TooManyRedirects,
    TransportError,
)
from .messages import Request, Response
from .policy import RetryPolicy

__all__ = [
    "Client",
    "ConnectFailed",
    "ConnectTimeout",
    "ConnectionLost",
    "ReadTimeout",
    "Request",
    "Response",
    "RetryPolicy",
    "TooManyRedirects",
    "TransportError",
]
