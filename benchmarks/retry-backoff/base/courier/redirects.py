"""The request that a redirect asks for."""

from dataclasses import replace
from urllib.parse import urljoin

_SAME_REQUEST = frozenset({307, 308})
_FETCH = frozenset({301, 302, 303})
_BODY_HEADERS = frozenset({"content-length", "content-type", "idempotency-key"})


def follow(request, response):
    """Return the next request, or None if `response` is not a redirect."""
    location = response.header("Location")
    if location is None or response.status not in _SAME_REQUEST | _FETCH:
        return None
    url = urljoin(request.url, location)
    if response.status in _SAME_REQUEST:
        return replace(request, url=url)
    headers = {k: v for k, v in request.headers.items() if k.lower() not in _BODY_HEADERS}
    return replace(request, method="GET", url=url, headers=headers, body=b"")
