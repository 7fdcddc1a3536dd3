"""Keys are found by their shapes. The examples are put together here, and open nothing."""

import json

import pytest
from armslength.key_shapes import SHAPES, find_keys, has_key, hide_keys
from hypothesis import given, settings
from hypothesis import strategies as st


def mixed(length):
    return ("q7Zx3Kd9Vb" * 20)[:length]


def hexadecimal(length):
    return ("5e0c9a" * 20)[:length]


EXAMPLES = {
    "Anthropic or OpenAI": f"sk-ant-api03-{mixed(40)}_{mixed(52)}AA",
    "gateway": f"sk-{hexadecimal(32)}",
    "model provider": f"sk-{mixed(48)}",
    "1Password": f"ops_eyJ{mixed(200)}",
    "age": f"AGE-SECRET-KEY-1{mixed(58).upper()}",
    "Airtable": f"pat{mixed(14)}.{hexadecimal(64)}",
    "Alibaba Cloud": f"LTAI{mixed(20)}",
    "Artifactory": f"AKCp{mixed(69)}",
    "Atlassian": f"ATATT3{mixed(186)}",
    "AWS": f"AKIA{mixed(16).upper()}",
    "AWS Bedrock": f"ABSK{mixed(120)}=",
    "Azure": f"AccountKey={mixed(86)}==",
    "Brevo": f"xkeysib-{hexadecimal(64)}-{mixed(16)}",
    "Context7": f"ctx7sk-{hexadecimal(8)}-{hexadecimal(27)}",
    "Databricks": f"dapi{hexadecimal(32)}",
    "DigitalOcean": f"dop_v1_{hexadecimal(64)}",
    "Discord": f"discord.com/api/webhooks/123456/{mixed(68)}",
    "Docker Hub": f"dckr_pat_{mixed(27)}",
    "Doppler": f"dp.pt.{mixed(43)}",
    "Figma": f"figd_{mixed(40)}",
    "Fly.io": f"fm2_{mixed(120)}",
    "GitHub": f"github_pat_{mixed(22)}_{mixed(59)}",
    "GitLab": f"glpat-{mixed(20)}",
    "Google": f"AIza{mixed(35)}",
    "Grafana": f"glsa_{mixed(32)}_{hexadecimal(8)}",
    "Groq": f"gsk_{mixed(52)}",
    "HashiCorp": f"hvs.{mixed(95)}",
    "Heroku": f"HRKU-AA{mixed(58)}",
    "Hugging Face": f"hf_{mixed(34)}",
    "JWT": f"eyJ{mixed(30)}.eyJ{mixed(60)}.{mixed(43)}",
    "LangSmith": f"lsv2_pt_{hexadecimal(32)}_{hexadecimal(10)}",
    "Linear": f"lin_api_{mixed(40)}",
    "Netlify": f"nfp_{mixed(36)}",
    "Notion": f"ntn_{mixed(46)}",
    "npm": f"npm_{mixed(36)}",
    "NVIDIA": f"nvapi-{mixed(64)}",
    "Perplexity": f"pplx-{mixed(48)}",
    "PlanetScale": f"pscale_tkn_{mixed(43)}",
    "Postman": f"PMAK-{hexadecimal(24)}-{hexadecimal(34)}",
    "Pulumi": f"pul-{hexadecimal(40)}",
    "PyPI": f"pypi-AgEIcHlwaS5vcmc{mixed(100)}",
    "Replicate": f"r8_{mixed(37)}",
    "RubyGems": f"rubygems_{hexadecimal(48)}",
    "SendGrid": f"SG.{mixed(22)}.{mixed(43)}",
    "Sentry": f"sntryu_{hexadecimal(64)}",
    "Shopify": f"shpat_{hexadecimal(32)}",
    "Slack": f"xoxb-{'12' * 6}-{'34' * 6}-{mixed(24)}",
    "Slack webhook": f"hooks.slack.com/services/T{'0' * 8}/B{'0' * 8}/{mixed(24)}",
    "Square": f"sq0atp-{mixed(22)}",
    "Stripe": f"sk_live_{mixed(24)}",
    "Supabase": f"sbp_{hexadecimal(40)}",
    "Tailscale": f"tskey-auth-{mixed(12)}-{mixed(32)}",
    "Tavily": f"tvly-dev-{mixed(32)}",
    "Telegram": f"123456789:AA{mixed(33)}",
    "Twilio": f"SK{hexadecimal(32)}",
    "xAI": f"xai-{mixed(80)}",
}


@pytest.mark.parametrize("kind", SHAPES)
def test_each_shape_is_hidden_whole_wherever_it_stands(kind):
    key = EXAMPLES[kind]
    assert [found.kind for found in find_keys(key)] == [kind]
    for place in ("{}", "TOKEN={} next", '"line\\n{}\\n"', "?token%3D{}&x", "鍵{}です"):
        assert hide_keys(place.format(key)) == place.format("[key]")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([*EXAMPLES.values(), "a-known-value"]),
    st.integers(1, 12),
    st.sampled_from(["\x1b[01;31m\x1b[K", "\\u001b[0m", "\\x1b[1m", "\x1b(B\x1b[m", "\u200b"]),
)
def test_a_key_split_by_what_does_not_show_is_hidden(key, cut, code):
    text = f"{code}before {key[:cut]}{code}{key[cut:]} after{code}"
    assert hide_keys(text, ["a-known-value"]) == f"{code}before [key] after{code}"


def test_a_private_key_is_hidden_even_if_quoted_or_cut_short():
    header, footer = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    body = f"\n{mixed(64)}" * 3
    assert hide_keys(f"a {header}{body}\n{footer} b") == "a [key] b"
    assert json.loads(hide_keys(json.dumps(f"{header}{body}\n{footer}"))) == "[key]"
    assert hide_keys(header + body) == "[key]"
    assert hide_keys(f"{body}\n{footer} b") == "[key] b"
    assert not has_key(f"if line == '{header}' or line == '{footer}':")


@pytest.mark.parametrize(
    "text",
    [
        "hf_hub_download_with_retries_and_a_long_name",
        "npm_config_registry_and_some_more_words_after_it",
        "xoxb-your-bot-token-here",
        "glpat-your-personal-access-token",
        "sk_live_your_key_here",
        "task_test_0123456789abcdefghij",
        "github_pat_is_read_from_the_environment",
        hexadecimal(64),
    ],
)
def test_names_and_placeholders_are_no_keys(text):
    assert not has_key(text)
