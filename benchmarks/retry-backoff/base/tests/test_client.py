import pytest
from courier import (
    Client,
    ConnectFailed,
    ReadTimeout,
    Request,
    Response,
    RetryPolicy,
    TooManyRedirects,
)

GET = Request("GET", "https://api.example/orders")
POST = Request("POST", "https://api.example/charges", body=b"amount=5")


class Server:
    """Plays back outcomes in order, and repeats the last one."""

    def __init__(self, *outcomes, **policy):
        self.outcomes = list(outcomes)
        self.now = 1_700_000_000
        self.requests = []
        self.sleeps = []
        self.client = Client(self, RetryPolicy(**policy), clock=lambda: self.now, sleep=self.sleep)

    def __call__(self, request, timeout):
        self.requests.append(request)
        outcome = self.outcomes.pop(0) if len(self.outcomes) > 1 else self.outcomes[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


def test_client_errors_are_not_retried():
    server = Server(Response(404))
    assert server.client.send(GET).status == 404
    assert server.sleeps == []


def test_backoff_doubles_up_to_the_limit():
    server = Server(Response(503), max_attempts=5, max_delay=5)
    assert server.client.send(GET).status == 503
    assert server.sleeps == [1, 2, 4, 5]


def test_last_error_is_raised():
    server = Server(ConnectFailed())
    with pytest.raises(ConnectFailed):
        server.client.send(GET)
    assert len(server.requests) == 4


def test_see_other_is_fetched():
    server = Server(Response(303, {"Location": "/charges/7"}), Response(200))
    assert server.client.send(POST).status == 200
    assert server.requests[1] == Request("GET", "https://api.example/charges/7")


def test_redirect_loop():
    with pytest.raises(TooManyRedirects):
        Server(Response(302, {"Location": "/orders"})).client.send(GET)


def test_post_is_not_sent_again_after_a_read_timeout():
    server = Server(ReadTimeout(), Response(200))
    with pytest.raises(ReadTimeout):
        server.client.send(POST)
    assert len(server.requests) == 1


def test_long_retry_after_is_honoured():
    server = Server(Response(429, {"Retry-After": "120"}), Response(200))
    assert server.client.send(GET).status == 200
    assert server.sleeps == [120]


def test_no_wait_past_the_deadline():
    server = Server(Response(503, {"Retry-After": "25"}))
    assert server.client.send(GET, deadline=10).status == 503
    assert server.sleeps == []
