"""A team that commits its cloud or its proxy in the agent's settings can follow the remedy."""

import json

import pytest

NOWHERE = "http://127.0.0.1:9"
CLOUD = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": NOWHERE}
CLOUD |= {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "AWS_REGION": "us-east-1"}


@pytest.mark.slow
def test_the_run_stops_and_then_goes_through_the_gateway_with_those_settings(study, upstream):
    settings = json.dumps({"env": {**CLOUD, "ANTHROPIC_BASE_URL": NOWHERE}})
    study.add_quick_task("quick")
    study.write(".claude/settings.json", settings)
    study.write("arms/native/files/.claude/settings.json", settings)
    paid = ("--task", "quick", *study.pay(upstream, "claude"))
    said = " ".join(study.refusal(*paid).split())
    assert "sets your agent up for Amazon Bedrock" in said and not upstream.requests

    study.env["CLAUDE_CODE_USE_BEDROCK"] = "0"
    assert study.trial(*paid)["status"] == "graded" and len(upstream.requests) == 1
