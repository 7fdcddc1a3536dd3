"""Whether to try again, and when."""

from dataclasses import dataclass

RETRY_STATUSES = frozenset({429, 502, 503, 504})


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
        return request.repeatable or response.status != 502

    def delay(self, attempt, response=None):
        """Seconds to wait after attempt number `attempt`, counted from 1."""
        delay = self.base_delay * 2 ** (attempt - 1)
        if response is not None:
            asked = response.headers.get("Retry-After", "")
            if asked.isdigit():
                delay = int(asked)
        return min(delay, self.max_delay)
