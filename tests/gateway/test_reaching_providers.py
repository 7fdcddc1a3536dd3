"""A company's certificates and headers, and users whose own agent goes to another service."""

import json
from contextlib import closing

import pytest
from armslength.errors import Abort, InputError
from armslength.gateway.asking import DirectClient
from armslength.gateway.certificates import AUTHORITY_VARIABLES
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel
from armslength.gateway.providers import Providers, require_accounts
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.study.config import Limits, StudyConfig
from support.company import company_upstream
from support.gateway import Client, events
from support.upstream import KEY

TOKEN = "proxy-Token-91c4e7"
HELLO = {"type": "message", "content": [{"text": "hello"}], "stop_reason": "end_turn"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, and a repository as the current folder."""
    for folder in ("home/.claude", "home/.codex", "project/.git", "project/.claude"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")
    for variable in AUTHORITY_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    server, authority = company_upstream(tmp_path_factory.mktemp("company"))
    with closing(server):
        yield server, authority


def through_gateway(env, folder, path="/v1/messages", **headers):
    """The response's headers and body as the agent gets them, and the channel."""
    providers = Providers(require_accounts(["anthropic", "openai"], env))
    channel = Channel(GatewaySettings(providers, {}), Limits(), folder)
    with closing(Gateway()) as gateway:
        with gateway.open(channel, [], folder) as serve:
            response = Client(channel, serve).send(path, **headers)
            seen = f"{response.getheaders()} {response.read().decode()}"
        gateway.wait_for(providers.close())
    return seen, channel


def ask(env, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    paid = PaidModel(DirectClient("claude-m"), StudyConfig(), Budget(None))
    return paid.ask_and_wait(ModelQuestion("", ["hi"]), lambda usage, outcome: None)


@pytest.mark.parametrize("variable", AUTHORITY_VARIABLES)
def test_a_companys_authority_is_trusted(company, variable, monkeypatch, tmp_path):
    server, authority = company
    damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    bundle = tmp_path / "bundle.pem"
    bundle.write_text(f"# Société\n{damaged}{authority.read_text()}")
    monkeypatch.setenv(variable, str(bundle))
    seen, channel = through_gateway(server.env, tmp_path)
    assert "message_stop" in seen and channel.exchanges[0].answered


def test_an_untrusted_certificate_stops_at_once_with_the_remedy(company, monkeypatch, tmp_path):
    server, _ = company
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "mistyped.pem"))
    _, channel = through_gateway(server.env, tmp_path)
    assert channel.cut.ending == "certificate" and len(channel.exchanges) == 1
    assert "set NODE_EXTRA_CA_CERTS" in str(channel.cut)
    assert "REQUESTS_CA_BUNDLE is set, but names no readable file" in str(channel.cut)
    assert channel.meter.usage.charged_usd == 0
    with pytest.raises(Abort, match="is not trusted") as raised:
        ask(server.env, monkeypatch)
    assert raised.value.ending == "certificate"


def test_a_trusted_authority_does_not_excuse_another_hosts_certificate(
    company, monkeypatch, tmp_path
):
    server, authority = company
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority))
    by_name = server.url.replace("127.0.0.1", "localhost")
    _, channel = through_gateway(server.env | {"ANTHROPIC_BASE_URL": by_name}, tmp_path)
    assert channel.cut.ending == "certificate"


def test_custom_headers_reach_only_their_own_provider(upstream, tmp_path, monkeypatch):
    env = upstream.env | {
        "ANTHROPIC_CUSTOM_HEADERS": f"X-Proxy-Key: {TOKEN}\r\n\nanthropic-beta: c\nX-Url: a:b",
        "OPENAI_ORG_ID": "org-12345678",
        "OPENAI_PROJECT_ID": "proj_12345678",
    }
    through_gateway(env, tmp_path, **{"anthropic-beta": "a,b"})
    through_gateway(env, tmp_path, "/v1/responses", **{"openai-project": "the agent's choice"})
    upstream.respond = lambda handler, request: handler.reply(200, json.dumps(HELLO).encode())
    assert ask(env, monkeypatch) == "hello"
    anthropic, openai, question = [request.headers for request in upstream.requests]
    assert (anthropic["x-proxy-key"], anthropic["x-url"]) == (TOKEN, "a:b")
    assert anthropic["anthropic-beta"] == "a,b,c"
    assert openai["openai-organization"] == "org-12345678"
    assert openai["openai-project"] == "proj_12345678"
    assert "x-proxy-key" not in openai and "openai-project" not in anthropic
    assert question["x-proxy-key"] == TOKEN


def test_custom_headers_are_neither_shown_to_the_agent_nor_stored(upstream, tmp_path):
    env = upstream.env | {"ANTHROPIC_CUSTOM_HEADERS": f"X-Auth: Bearer {TOKEN}\nX-Team: marketing"}
    echo = {"x-team": "marketing", "x-seen": TOKEN}
    upstream.respond = lambda handler, request: handler.fail(401, f"{TOKEN} of marketing", echo)
    seen, channel = through_gateway(env, tmp_path)
    stored = (tmp_path / "requests.jsonl").read_text()
    for text in (seen, stored, str(channel.cut)):
        assert "[key] of [key]" in text
        assert TOKEN not in text and "marketing" not in text


def test_a_headers_plain_value_is_left_in_the_models_answer(upstream, tmp_path):
    env = upstream.env | {"ANTHROPIC_CUSTOM_HEADERS": "X-Cache-Key: marketing"}
    delta = {"type": "content_block_delta", "delta": {"text": "import marketing"}}
    answer = events(delta, {"type": "message_delta"}, {"type": "message_stop"})
    upstream.respond = lambda handler, request: handler.stream([answer])
    assert "import marketing" in through_gateway(env, tmp_path)[0]


@pytest.mark.parametrize("text", [TOKEN, f"X Key: {TOKEN}", "Content-Length: 3", "X-Key: a\x01b"])
def test_a_malformed_header_is_refused_and_not_quoted(upstream, text):
    with pytest.raises(InputError, match="ANTHROPIC_CUSTOM_HEADERS") as raised:
        require_accounts(["anthropic"], upstream.env | {"ANTHROPIC_CUSTOM_HEADERS": text})
    assert TOKEN not in str(raised.value)


def test_what_is_not_passed_on_is_named(upstream, home):
    settings = {"env": {"ANTHROPIC_CUSTOM_HEADERS": f"X-Key: {TOKEN}"}}
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    env = upstream.env | {"CLAUDE_CODE_CLIENT_CERT": "mine.pem"}
    said = require_accounts(["anthropic"], env)["anthropic"].describe()
    assert "Not passed on: CLAUDE_CODE_CLIENT_CERT, the headers in " in said
    assert "export ANTHROPIC_CUSTOM_HEADERS" in said and TOKEN not in said


@pytest.mark.parametrize(
    ("cloud", "route"),
    [("BEDROCK", "bedrock-mantle"), ("VERTEX", "LiteLLM"), ("FOUNDRY", "services.ai.azure.com")],
)
def test_a_user_of_a_cloud_is_stopped_and_told_the_route(upstream, cloud, route, monkeypatch):
    switch = {f"CLAUDE_CODE_USE_{cloud}": "1"}
    for env in (switch, upstream.env | switch):
        with pytest.raises(InputError, match=route):
            require_accounts(["anthropic"], env)
        with pytest.raises(InputError, match=route):
            ask(env, monkeypatch)
    assert require_accounts(["openai"], upstream.env | switch)
    assert not upstream.requests


@pytest.mark.parametrize(
    "file", ["home/.claude/settings.json", "project/.claude/settings.local.json"]
)
def test_a_cloud_in_the_agents_settings_stops_until_it_is_turned_off(
    upstream, tmp_path, file, monkeypatch
):
    (tmp_path / file).write_text('\ufeff{"env": {"CLAUDE_CODE_USE_BEDROCK": true}}')
    (tmp_path / "project/src").mkdir()
    monkeypatch.chdir("src")
    for env in (upstream.env, upstream.env | {"CLAUDE_CODE_USE_BEDROCK": ""}):
        with pytest.raises(InputError, match=f"{file} sets your agent up for Amazon Bedrock"):
            require_accounts(["anthropic"], env)
    assert require_accounts(["anthropic"], upstream.env | {"CLAUDE_CODE_USE_BEDROCK": "0"})


def test_the_clouds_own_address_is_no_other_route():
    address = "https://bedrock-mantle.made-up.api.aws/anthropic"
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": address}
    assert str(require_accounts(["anthropic"], env)["anthropic"].base_url) == address


@pytest.mark.parametrize(
    ("provider", "file", "text"),
    [
        ("anthropic", ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://own"}}'),
        ("openai", ".codex/config.toml", 'model_provider = "azure"'),
        ("openai", ".codex/config.toml", 'openai_base_url = "http://own"'),
        ("openai", ".codex/config.toml", 'profile = "w"\nprofiles.w.model_provider = "own"'),
    ],
)
def test_a_server_in_the_agents_settings_is_not_passed_over(upstream, home, provider, file, text):
    (home / file).write_text(text)
    with pytest.raises(InputError, match=f"{file} sends your agent to a server of its own"):
        require_accounts([provider], {})
    assert require_accounts([provider], upstream.env)[provider].origin == upstream.url


def test_azures_endpoint_counts_only_with_no_base_url(upstream):
    azure = {"AZURE_OPENAI_ENDPOINT": "https://made-up.invalid"}
    with pytest.raises(InputError, match="set OPENAI_BASE_URL to https://RESOURCE"):
        require_accounts(["openai"], azure)
    assert require_accounts(["openai"], upstream.env | azure)["openai"].key == KEY


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"env": 3}', b"\xff\xfe{", b"profiles = 3"])
def test_settings_of_any_shape_stop_nothing(upstream, home, content):
    (home / ".claude/settings.json").write_bytes(content)
    (home / ".codex/config.toml").write_bytes(content)
    assert len(require_accounts(["anthropic", "openai"], upstream.env)) == 2


def test_a_user_who_is_only_signed_in_is_told_what_to_do():
    with pytest.raises(InputError, match=r"claude setup-token.*legal-and-compliance"):
        require_accounts(["anthropic"], {})
    with pytest.raises(InputError, match="a ChatGPT plan cannot pay"):
        require_accounts(["openai"], {})
