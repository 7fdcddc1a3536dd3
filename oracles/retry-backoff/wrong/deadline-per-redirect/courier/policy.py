"""Whether to try again, and when."""

from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime

from .errors import ConnectFailed

RETRY_STATUSES = frozenset({429, 502, 503, 504})


def _retry_after(response, now):
    text = (response.header("Retry-After") or "").strip()
    if text.isascii() and text.isdigit():
        return int(text)
    try:
        date = parsedate_to_datetime(text)
    except (TypeError, ValueError):
        return 0
    return date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - now


@dataclass(frozen=True)
class RetryPolicy:
    max_attempts: int = 4
    base_delay: float = 1.0
    max_delay: float = 30.0

    def __post_init__(self):
        if self.max_attempts < 1:
            raise ValueError("max_attempts must be at least 1")

    def retries_response(self, request, response):
        if response.status not in RETRY_STATUSES:
            return False
        return request.repeatable or response.status == 429

    def retries_error(self, request, error):
        return request.repeatable or isinstance(error, ConnectFailed)

    def delay(self, attempt, response=None, now=0):
        """Seconds to wait after attempt number `attempt`, counted from 1."""
        backoff = min(self.base_delay * 2 ** (attempt - 1), self.max_delay)
        if response is None:
            return backoff
        return max(backoff, _retry_after(response, now))
