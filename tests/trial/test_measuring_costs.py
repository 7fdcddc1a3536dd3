"""Habits, and the causes of cost and time, through the real claude."""

import pytest
from armslength.agents import AGENTS
from support.studies import FIX

GUIDE = "Run mypy before you finish.\n" + "This project doubles numbers, and does no more.\n" * 400
MYPY = "mkdir -p /tmp/bin; printf 'sleep 2' > /tmp/bin/mypy; chmod +x /tmp/bin/mypy"
TASKS = 7


def bill_by_size(upstream, scripts):
    """Four bytes are a token, and all that the last request sent is cached."""
    sent = 0

    def respond(handler, request):
        nonlocal sent
        size = len(request.body) // 4
        cached = sent if b"toolu_rehearsal" in request.body else 0
        sent = size
        upstream.usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": size - cached,
            "output_tokens": 50,
        }
        upstream.script = [scripts[b"Run mypy" in request.body]]
        upstream.play(handler, request)

    upstream.respond = respond


@pytest.mark.slow
def test_the_text_the_turns_and_the_slow_command_are_found(study, upstream):
    shell = AGENTS["claude"].shell
    flags = study.pay(upstream, "claude")
    study.write("study.toml", 'control = "native"\n' + (study.root / "study.toml").read_text())
    study.write("arms/guide/files/CLAUDE.md", GUIDE)
    for number in range(TASKS):
        study.add_quick_task(f"task-{number}")
    usual = [[shell(MYPY)], [shell(FIX)]]
    checks = [[shell("/tmp/bin/mypy .")]] * 2
    bill_by_size(upstream, {False: usual, True: usual + checks})

    results = study.run(*flags, "--budget", 500, "--trial-budget", 100, "--jobs", 1)

    assert results["named"]["commands"] == ["mypy"]
    assert study.record("guide")["habits"]["succeeded"] == ["mypy"]
    assert study.record("guide")["metrics"]["turns"] == 5
    cost, time = (
        {part["source"]: part for part in each["parts"]} for each in results["breakdowns"]
    )
    # Written once at $125 a million, and read four times at $10.
    assert cost["text"]["amount"] == pytest.approx(len(GUIDE) / 4 * 165e-6, rel=0.1)
    assert (cost["turns"]["turns"], cost["turns"]["commands"]) == (2, ["mypy"])
    assert cost["rest"]["amount"] == pytest.approx(0, abs=0.02)
    assert time["commands"]["commands"] == ["mypy"]
    assert "for 2 more turns, mostly after mypy." in " ".join(
        study.command("summarize").stdout.split()
    )
