"""One question to a model, from the harness itself."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from armslength.errors import InputError
from armslength.gateway.providers import Account, find_accounts
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call, Provider


def account_for(model: str) -> tuple[Provider, Account]:
    found = find_accounts(("anthropic", "openai"), os.environ)
    is_claude = model[:6] == "claude"
    provider: Provider = "anthropic" if is_claude or [*found] == ["anthropic"] else "openai"
    if not (account := found.get(provider)):
        others = ", OPENAI_API_KEY, or OPENAI_BASE_URL for a local server" if not is_claude else ""
        raise InputError(f"--model {model} needs a key. Set ANTHROPIC_API_KEY{others}.")
    if account.variable == "CLAUDE_CODE_OAUTH_TOKEN" or account.key.startswith("sk-ant-oat"):
        raise InputError(
            f"{account.variable} is a subscription's token, which only Claude Code may use, so it "
            "cannot pay for this. Set ANTHROPIC_API_KEY or OPENAI_API_KEY to an API key."
        )
    return provider, account


def settings(model: str) -> dict[str, Any]:
    """OpenAI's later models refuse max_tokens, and other servers may ignore its successor."""
    key = "max_completion_tokens" if re.match(r"gpt-\d|o\d", model) else "max_tokens"
    return {"model": model, key: 8192}


def answer_text(body: bytes) -> str:
    """From one JSON document or from events, of either provider, without any thinking."""
    events = (json_object(line[5:]) for line in body.split(b"\n") if line.startswith(b"data:"))
    texts = []
    for event in [whole] if (whole := json_object(body)) else events:
        with suppress(AttributeError, LookupError, TypeError):
            for choice in event.get("choices") or [{}]:
                content = (choice.get("message") or choice.get("delta") or event).get("content")
                blocks = content if isinstance(content, list) else [{"text": content}]
                blocks = [*blocks, event.get("content_block") or {}, event.get("delta") or {}]
                texts += [block.get("text") for block in blocks]
    return "".join(text for text in texts if isinstance(text, str))


def chat_call(provider: Provider, model: str, system: str, content: object) -> Call:
    user = {"role": "user", "content": content}
    headers = {"content-type": "application/json"}
    if provider == "anthropic":
        target = "/v1/messages"
        body = {"system": system, "messages": [user]}
        headers["anthropic-version"] = "2023-06-01"
    else:
        target = "/v1/chat/completions"
        body = {"messages": [{"role": "system", "content": system}, user]}
    return Call(provider, "POST", target, headers, json.dumps(settings(model) | body).encode())
