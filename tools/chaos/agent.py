"""The agent: it asks for a plan, then for the code. It fails when a request fails."""

import json
import os
import sys
import urllib.request
from pathlib import Path


def ask(system: str, messages: list[dict[str, str]]) -> str:
    body = {"model": os.environ["ARMSLENGTH_MODEL"], "max_tokens": 999, "stream": True}
    request = urllib.request.Request(
        f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages",
        json.dumps({**body, "system": system, "messages": messages}).encode(),
        {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"},
    )
    with urllib.request.urlopen(request) as response:
        lines = response.read().splitlines()  # to the stream's end, as the makers' SDKs read
    events = [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]
    if not events or events[-1]["type"] != "message_stop":
        sys.exit("The answer broke off.")
    return "".join(event.get("delta", {}).get("text", "") for event in events)


if __name__ == "__main__":
    layer = Path("AGENTS.md")
    system = layer.read_text() if layer.exists() else "You mend code."
    messages = [{"role": "user", "content": sys.stdin.read()}]
    plan = ask(system, messages)
    print(plan)
    messages += [{"role": "assistant", "content": plan}, {"role": "user", "content": "Write it."}]
    code = ask(system, messages)
    if code:
        Path("calc.py").write_text(code)
