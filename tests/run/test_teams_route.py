"""A team that reaches claude through a cloud or a proxy is stopped, and can follow the remedy."""

import json

import pytest
from armslength.agents import AGENTS
from armslength.gateway.scripted import role_marker
from support.studies import FIX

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


@pytest.mark.slow
@pytest.mark.parametrize(("status", "message"), [(404, "not found"), (400, "Invalid model name")])
def test_a_subagents_model_that_the_proxy_lacks_is_no_fail(study, upstream, status, message):
    claude = AGENTS["claude"]
    study.add_quick_task("quick")
    helper = "---\nname: helper\ndescription: Mends things.\nmodel: haiku\n---\nMend it.\n"
    study.write("arms/native/files/.claude/agents/helper.md", helper)
    upstream.script = [claude.delegate("helper", True, role_marker(1), 1), [[claude.shell(FIX)]]]

    def respond(handler, request):
        if json.loads(request.body)["model"].startswith("claude-haiku"):
            return handler.fail(status, message)
        return upstream.play(handler, request)

    upstream.respond = respond
    results = study.run("--task", "quick", *study.pay(upstream, "claude"), status=3)
    assert results["trials"][0]["status"] == "error" and len(upstream.requests) == 2
    assert "set ANTHROPIC_DEFAULT_HAIKU_MODEL" in results["stopped"]

    study.env["ANTHROPIC_DEFAULT_HAIKU_MODEL"] = "our-small-one"
    assert study.trial("--resume", "--yes")["oracle_pass"]
