"""Sending requests."""

import math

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
        ends = math.inf if deadline is None else self._clock() + deadline
        for _ in range(self.max_redirects + 1):
            response = self._exchange(request, ends)
            request = follow(request, response)
            if request is None or self._clock() >= ends:
                return response
        raise TooManyRedirects(f"more than {self.max_redirects} redirects")

    def _exchange(self, request, ends):
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._transport(request, min(self.timeout, ends - self._clock()))
            except TransportError as error:
                if not self.policy.retries_error(request, error):
                    raise
                if not self._wait(attempt, ends):
                    raise
                continue
            if not self.policy.retries_response(request, response):
                return response
            if not self._wait(attempt, ends, response):
                return response

    def _wait(self, attempt, ends, response=None):
        """Wait for the next attempt, or return False if there will be none."""
        if attempt >= self.policy.max_attempts:
            return False
        now = self._clock()
        delay = self.policy.delay(attempt, response, now)
        if now + delay >= ends:
            return False
        self._sleep(delay)
        return self._clock() < ends
