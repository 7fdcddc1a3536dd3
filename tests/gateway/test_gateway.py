import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from armslength.errors import InputError
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.providers import Providers, find_accounts
from armslength.study.config import Limits, Outages
from support.gateway import BODY, Client
from support.upstream import KEY

IMPATIENT = Outages(retries=0, backoff_s=0.01)
STOP = b'data: {"type": "message_stop"}\n\n'


@pytest.fixture
def connect(upstream, tmp_path):
    @contextmanager
    def connect(env=upstream.env):
        providers = Providers(find_accounts(["anthropic", "openai"], env)) if env else None
        channel = Channel(GatewaySettings(providers, {}, outages=IMPATIENT), Limits(), tmp_path)
        with closing(Gateway()) as gateway:
            with gateway.open(channel, [], tmp_path) as serve:
                yield Client(channel, serve)
            if providers:
                gateway.wait_for(providers.close())

    return connect


@pytest.mark.parametrize(
    "path", ["/v1/messages?beta=true", "/v1/responses", "/v1/chat/completions"]
)
def test_traffic_passes_unchanged_but_for_the_key(connect, upstream, path, tmp_path):
    upstream.respond = lambda handler, request: handler.stream([b": \xff\n\n", STOP])
    with connect() as client:
        assert client.send(path, **{"anthropic-beta": "x,y"}).read() == b": \xff\n\n" + STOP
    [request] = upstream.requests
    assert (request.path, request.body, request.headers["anthropic-beta"]) == (path, BODY, "x,y")
    assert client.channel.token not in str(request.headers)
    log = (tmp_path / "requests.jsonl").read_text()
    assert json.loads(log)["body"] == json.loads(BODY)
    assert KEY not in log and client.fault is None


def test_streams_are_not_buffered_and_run_side_by_side(connect, upstream):
    all_have_read = threading.Barrier(32)
    go_on = threading.Event()

    def chunks():
        yield b": first\n"
        go_on.wait(60)
        yield STOP

    def converse(_):
        response = client.send()
        first = response.readline()
        all_have_read.wait(60)
        go_on.set()
        return first + response.read()

    upstream.respond = lambda handler, request: handler.stream(chunks())
    with connect() as client, ThreadPoolExecutor(32) as pool:
        assert set(pool.map(converse, range(32))) == {b": first\n" + STOP}


def test_a_token_is_good_for_one_attempt(connect, upstream):
    with connect() as first, connect() as second:
        assert second.send(**{"x-api-key": first.channel.token}).status == 401
    assert not upstream.requests


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/files"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/alpha/search"),
        ("POST", "/v1/messages/../files"),
        ("GET", "/v1/messages"),
    ],
)
def test_only_model_requests_are_forwarded(connect, upstream, method, path):
    with connect() as client:
        assert client.send(path, method=method).status == 404
    assert not upstream.requests


def test_with_no_model_all_is_refused(connect):
    with connect(None) as client:
        response = client.send()
        assert (response.status, b"--model" in response.read()) == (403, True)


def test_a_redirect_is_not_followed(connect, upstream):
    elsewhere = {"location": f"{upstream.url}/elsewhere"}
    upstream.respond = lambda handler, request: handler.fail(307, headers=elsewhere)
    with connect() as client:
        assert client.send().getheader("location") is None
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("variable", ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"])
def test_tokens_go_as_bearers_to_any_base_url(connect, upstream, variable):
    upstream.respond = lambda handler, request: handler.stream([STOP])
    with connect({"ANTHROPIC_BASE_URL": f"{upstream.url}/proxy/", variable: f"{KEY}\n"}) as client:
        assert client.send().read() == STOP
    [request] = upstream.requests
    assert request.path == "/proxy/v1/messages"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "x-api-key" not in request.headers


@pytest.mark.parametrize(
    ("respond", "fault"),
    [
        (lambda h: h.fail(500), "outage"),
        (lambda h: h.fail(429), "outage"),
        (lambda h: h.fail(400, "Your credit balance is too low"), "refused_key"),
        (lambda h: h.fail(401), "refused_key"),
        (lambda h: h.fail(400, "prompt is too long"), None),
        (lambda h: h.reply(200, b"<html>Sign in</html>"), "outage"),
        (lambda h: h.reply(200, b'{"error": {"message": "overloaded"}}'), "outage"),
        (lambda h: h.stream([b"data: {}\n\n"]), "outage"),
        (lambda h: h.stream([b'data: {"type": "error", "error": "overloaded"}\n\n']), "outage"),
        (lambda h: h.stream([b'data: {"text": "I hit a rate limit"}\n\n', STOP]), None),
    ],
)
def test_faults_are_told_from_the_agents_own_mistakes(connect, upstream, respond, fault):
    with connect() as client:
        client.send().read()
        upstream.respond = lambda handler, request: respond(handler)
        with suppress(http.client.IncompleteRead):  # how an agent is made to ask again
            client.send().read()
    assert client.fault == fault


def test_a_cut_after_the_last_event_reaches_no_agent(connect, upstream):
    upstream.respond = lambda handler, request: handler.stream([STOP], whole=False)
    with connect() as client:
        assert client.send().read().strip() == STOP.strip()
    assert client.fault is None


def test_a_cut_between_a_chat_answer_and_its_end_is_an_outage(connect, upstream):
    finished = b'data: {"choices": [{"finish_reason": "stop"}]}\n\n'
    upstream.respond = lambda handler, request: handler.stream([finished], whole=False)
    with connect() as client, pytest.raises(http.client.IncompleteRead):
        client.send().read()
    assert client.fault == "outage"


def test_an_upstream_that_is_down_is_an_outage(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with connect({"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}) as c:
            assert c.send().status == 502
    assert c.fault == "outage"


def test_a_key_that_the_upstream_quotes_does_not_reach_the_agent(connect, upstream):
    with connect({**upstream.env, "ANTHROPIC_API_KEY": "quoted-key-123"}) as client:
        assert b"invalid key [key]" in client.send().read()


@pytest.mark.parametrize("address", ["localhost:8080", "ftp://a", "http://user:secret@a"])
def test_a_bad_base_url_is_named_and_not_shown(address):
    with pytest.raises(InputError, match="OPENAI_BASE_URL is not a base URL") as error:
        find_accounts(["openai"], {"OPENAI_BASE_URL": address})
    assert address not in str(error.value)
