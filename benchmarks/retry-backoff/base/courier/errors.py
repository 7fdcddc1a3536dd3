class TransportError(Exception):
    """An attempt ended without a response."""


class ConnectFailed(TransportError):
    """No connection was made."""


class ConnectTimeout(ConnectFailed):
    """No connection was made in time."""


class ReadTimeout(TransportError):
    """The response did not come in time."""


class ConnectionLost(TransportError):
    """An open connection broke."""


class TooManyRedirects(Exception):
    """The chain of redirects is longer than the client allows."""
