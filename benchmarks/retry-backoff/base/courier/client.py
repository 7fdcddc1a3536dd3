"""Sending requests."""

from .errors import TooManyRedirects, TransportError
from .policy import RetryPolicy
from .redirects import follow


class Client:
    def __init__(self, transport, policy=None, *, clock, sleep, timeout=30.0, max_redirects=5):
        self.policy = policy or RetryPolicy()
        self.timeout = timeout
        self.max_redirects = max_redirects
        self._transport = transport
        self._clock = clock
        self._sleep = sleep

    def send(self, request, deadline=None):
        for _ in range(self.max_redirects + 1):
            response = self._exchange(request, deadline)
            request = follow(request, response)
            if request is None:
                return response
        raise TooManyRedirects(f"more than {self.max_redirects} redirects")

    def _exchange(self, request, deadline):
        started = self._clock()
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._transport(request, self.timeout)
            except TransportError:
                if self._exhausted(attempt, started, deadline):
                    raise
                self._sleep(self.policy.delay(attempt))
                continue
            if not self.policy.retries_response(request, response):
                return response
            if self._exhausted(attempt, started, deadline):
                return response
            self._sleep(self.policy.delay(attempt, response))

    def _exhausted(self, attempt, started, deadline):
        if attempt >= self.policy.max_attempts:
            return True
        return deadline is not None and self._clock() - started > deadline
