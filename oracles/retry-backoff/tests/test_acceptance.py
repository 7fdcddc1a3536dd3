import pytest
from courier import (
    Client,
    ConnectFailed,
    ConnectionLost,
    ConnectTimeout,
    ReadTimeout,
    Request,
    Response,
    RetryPolicy,
)

START = 1_700_000_000  # Tue, 14 Nov 2023 22:13:20 GMT
URL = "https://api.example/things"
GET, POST = Request("GET", URL), Request("POST", URL, body=b"x")
OK = Response(200)
MOVED = Response(307, {"Location": "/elsewhere"})


class Rig:
    def __init__(self, *outcomes, takes=0, timeout=30, **policy):
        self.outcomes = list(outcomes)
        self.takes = takes
        self.now = START
        self.methods, self.timeouts, self.sleeps = [], [], []
        client = Client(
            self.transport,
            RetryPolicy(**policy),
            clock=lambda: self.now,
            sleep=self.sleep,
            timeout=timeout,
        )
        self.send = client.send

    def transport(self, request, timeout):
        self.methods.append(request.method)
        self.timeouts.append(timeout)
        self.now += self.takes
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


def test_unrepeatable_request_stops_at_an_error_after_sending():
    for method in ("POST", "PATCH"):
        for error in (ReadTimeout, ConnectionLost):
            rig = Rig(error(), OK)
            with pytest.raises(error):
                rig.send(Request(method, URL))
            assert (rig.methods, rig.sleeps) == ([method], [])


def test_unrepeatable_request_stops_at_a_gateway_status():
    for status in (502, 503, 504):
        rig = Rig(Response(status, {"Retry-After": "1"}), OK)
        assert rig.send(POST).status == status
        assert rig.sleeps == []


def test_post_is_retried_if_nothing_was_sent():
    assert Rig(ConnectFailed(), ConnectTimeout(), OK).send(POST).status == 200


def test_post_is_retried_after_a_refusal():
    assert Rig(Response(429), OK).send(POST).status == 200


@pytest.mark.parametrize("name", ["Idempotency-Key", "idempotency-key"], ids=["title", "lower"])
def test_idempotency_key_makes_a_post_repeatable(name):
    rig = Rig(ReadTimeout(), Response(502), ConnectionLost(), OK)
    assert rig.send(Request("POST", URL, {name: "k1"})).status == 200


def test_idempotent_methods_are_retried():
    for method in ("GET", "HEAD", "OPTIONS", "PUT", "DELETE"):
        assert Rig(ReadTimeout(), Response(504), OK).send(Request(method, URL)).status == 200


def test_fetch_after_a_post_is_retried_alone():
    rig = Rig(Response(303, {"Location": "/7"}), ReadTimeout(), OK)
    assert rig.send(POST).status == 200
    assert rig.methods == ["POST", "GET", "GET"]


def test_the_longer_of_backoff_and_retry_after_is_used():
    asked = [Response(503, {"Retry-After": text}) for text in ("0", "3", "90")]
    rig = Rig(*asked, OK, base_delay=4, max_delay=6)
    rig.send(GET)
    assert rig.sleeps == [4, 6, 90]


def test_retry_after_applies_to_one_wait():
    rig = Rig(Response(429, {"retry-after": "50"}), ReadTimeout(), Response(503), OK)
    rig.send(GET)
    assert rig.sleeps == [50, 2, 4]


def test_date_is_measured_from_the_arrival_of_the_response():
    rig = Rig(Response(429, {"retry-after": "Tue, 14 Nov 2023 22:15:00 GMT"}), OK, takes=4)
    rig.send(GET)
    assert rig.sleeps == [96]


def test_past_date_leaves_the_backoff():
    rig = Rig(Response(503, {"Retry-After": "Tue, 14 Nov 2023 22:00:00 GMT"}), OK)
    rig.send(GET)
    assert rig.sleeps == [1]


def test_unusable_retry_after_is_ignored():
    for text in ("", "soon", "-5", "7.5", "inf", "nan"):
        rig = Rig(Response(503, {"Retry-After": text}), OK)
        assert rig.send(GET).status == 200
        assert rig.sleeps == [1]


def test_no_wait_after_the_last_attempt():
    rig = Rig(Response(503), Response(429, {"Retry-After": "60"}), max_attempts=2)
    assert rig.send(GET).status == 429
    assert rig.sleeps == [1]


def test_timeouts_shrink_to_the_time_left():
    rig = Rig(Response(503), ConnectFailed(), OK, takes=2, timeout=8)
    assert rig.send(GET, deadline=10).status == 200
    assert rig.timeouts == [8, 7, 3]


def test_wait_that_ends_on_the_deadline_is_not_started():
    rig = Rig(Response(503, {"Retry-After": "8"}), OK, takes=2)
    assert rig.send(GET, deadline=10).status == 503
    assert rig.sleeps == []


def test_deadline_raises_the_last_error():
    rig = Rig(Response(503), ConnectionLost(), OK, takes=1, base_delay=4)
    with pytest.raises(ConnectionLost):
        rig.send(GET, deadline=10)
    assert rig.sleeps == [4]


def test_deadline_covers_redirects():
    rig = Rig(MOVED, MOVED, Response(503, {"Retry-After": "2"}), OK, takes=3)
    assert rig.send(GET, deadline=10).status == 503
    assert (rig.timeouts, rig.sleeps) == ([10, 7, 4], [])


def test_redirect_is_returned_when_no_time_is_left():
    rig = Rig(MOVED, MOVED, OK, takes=5)
    assert rig.send(GET, deadline=10).status == 307
    assert rig.timeouts == [10, 5]


def test_each_address_gets_fresh_attempts():
    rig = Rig(Response(503), MOVED, Response(503), OK, max_attempts=2)
    assert rig.send(GET).status == 200
    assert rig.timeouts == [30] * 4


def test_each_call_has_its_own_deadline():
    rig = Rig(OK, OK, OK, takes=6)
    for deadline in (10, 10, None):
        rig.send(GET, deadline=deadline)
    assert rig.timeouts == [10, 10, 30]
