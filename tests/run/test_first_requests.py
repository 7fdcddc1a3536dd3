"""A paid run first sends one tiny request for each model, and stops for a bad set-up."""

import json
import signal
import threading
from contextlib import closing

import pytest
from armslength.agents import AGENTS
from support.cluster import Cluster
from support.company import company_upstream
from support.studies import COMMAND_AGENT, FIX, KNOWN_AGENTS, PRICE, wait_until

SKIP = "ARMSLENGTH_SKIP_FIRST_REQUEST"
QUICK = ("--task", "quick")


@pytest.fixture(autouse=True)
def first_requests(monkeypatch):
    monkeypatch.delenv(SKIP)


def only(prefix, upstream):
    return {name: value for name, value in upstream.env.items() if name.startswith(prefix)}


@pytest.fixture
def paid(study, upstream):
    """A command agent that asks once, with one provider. Each answer costs a dime."""
    study.add_quick_task("quick")
    study.agent(f"ask hello && {FIX}")
    flags = study.pay(upstream, tables="[outages]\nbackoff_s = 0.05")
    study.env = only("ANTHROPIC", upstream)
    return (*QUICK, *flags)


def models(requests):
    return [json.loads(request.body)["model"] for request in requests]


def test_it_is_paid_for_from_the_budget_and_by_no_arm(study, upstream, paid):
    results = study.run(*paid, "--repeat", 3, "--budget", 0.35, status=3)
    [first] = upstream.first_requests
    assert len(first.body) < 200 and json.loads(first.body)["max_tokens"] <= 32
    assert len(upstream.requests) == 2, "a third trial would have fitted without it"
    assert results["rule_costs"]["first_requests"]["cost_usd"] == 0.1
    assert (results["cost_usd"], results["arms"][0]["cost_usd"]) == (0.3, 0.2)
    assert "$0.10 went on trying the models first" in study.stderr

    assert study.run("--resume", "--yes", "--budget", 9)["cost_usd"] == 0.5
    assert study.run("--resume", "--yes")["cost_usd"] == 0.5
    assert len(upstream.first_requests) == 2, "a resume with nothing to buy sends none"


def test_a_bad_key_stops_the_run_and_a_good_one_resumes_it(study, upstream, paid):
    study.env["ANTHROPIC_AUTH_TOKEN"] = "an-old-made-up-token"
    results = study.run(*paid, "--repeat", 4, status=3)
    assert (len(upstream.first_requests), upstream.requests, results["trials"]) == (1, [], [])
    assert "Check the key in ANTHROPIC_AUTH_TOKEN" in study.stderr
    assert b"an-old-made-up-token" not in study.stored_bytes()
    del study.env["ANTHROPIC_AUTH_TOKEN"]
    assert study.run("--resume", "--yes")["trials"][0]["oracle_pass"]


@pytest.mark.parametrize(
    ("status", "message"),
    [(404, "model: mistyped"), (400, "Invalid model name passed in model=mistyped")],
)
def test_one_arms_unknown_model_stops_all_arms(study, upstream, paid, status, message):
    study.write("arms/other/arm.toml", 'model = "mistyped"')

    def respond(handler, request):
        if b"mistyped" in request.body:
            return handler.fail(status, message)
        return upstream.play_first(handler, request)

    upstream.respond_first = respond
    results = study.run(*paid, status=3)
    assert not upstream.requests
    assert "first request for mistyped failed" in results["stopped"]
    assert "Check the model's name" in results["stopped"]


@pytest.mark.slow
def test_an_untrusted_certificate_stops_the_run(study, paid, tmp_path):
    company, authority = company_upstream(tmp_path)
    with closing(company):
        study.env = only("ANTHROPIC", company)
        results = study.run(*paid, status=3)
        assert "set NODE_EXTRA_CA_CERTS" in study.stderr and not results["trials"]
        study.env["NODE_EXTRA_CA_CERTS"] = str(authority)
        assert study.run("--resume", "--yes")["trials"][0]["oracle_pass"]


def test_missing_counts_stop_only_a_run_that_has_a_limit_to_keep(study, upstream, paid):
    upstream.usage = None
    results = study.run(*paid, "--budget", 5, status=3)
    assert "no token counts, so a limit in dollars" in results["stopped"] and not upstream.requests
    assert study.trial(*paid)["oracle_pass"] and "costs will be unknown" in study.stderr
    study.env[SKIP] = "1"
    assert study.trial(*paid, "--budget", 5)["oracle_pass"]
    assert len(upstream.first_requests) == 2


@pytest.mark.parametrize(("status", "tries"), [(529, 2), (400, 1)])
def test_a_failure_that_the_trials_may_not_meet_stops_nothing(study, upstream, paid, status, tries):
    upstream.respond_first = lambda handler, request: handler.fail(status)
    results = study.run(*paid)
    assert len(upstream.first_requests) == tries and results["cost_usd"] == 0.1
    assert "got no answer, and the run goes on" in study.stderr


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_the_answer(study, upstream, paid):
    released = threading.Event()
    upstream.respond_first = lambda handler, request: released.wait(50)
    run = study.start(*paid)
    wait_until(lambda: upstream.first_requests)
    run.send_signal(signal.SIGINT)
    said = run.communicate(timeout=30)[0]
    released.set()
    assert run.returncode == 3 and "Traceback" not in said and not upstream.requests
    assert study.latest["rule_costs"]["first_requests"]["cut"] == 1


def test_a_subscriptions_token_is_used_by_the_agent_alone(study, upstream, paid):
    study.env["CLAUDE_CODE_OAUTH_TOKEN"] = study.env.pop("ANTHROPIC_API_KEY")
    assert study.trial(*paid)["oracle_pass"] and not upstream.first_requests
    assert "No first request tries m" in study.stderr


@pytest.mark.slow
def test_a_command_agents_provider_is_not_guessed(study, upstream, paid):
    study.env = upstream.env
    assert study.trial(*paid)["oracle_pass"] and not upstream.first_requests
    assert "several providers are set up" in study.stderr


@pytest.mark.slow
def test_a_command_agent_may_speak_another_api_and_drop_a_prefix(study, upstream, paid):
    def respond(handler, request):
        if request.path != "/v1/responses" or b"openai/" in request.body:
            return handler.fail(404)
        return upstream.play_first(handler, request)

    upstream.respond_first = respond
    study.env = upstream.env
    study.agent("""export EXTRA='{"model": "gpt-5"}'; ask hello""")
    study.run(*QUICK, "--model", "openai/gpt-5", "--yes")
    assert models(upstream.first_requests) == ["openai/gpt-5"] * 2 + ["gpt-5"] * 2
    assert "gpt-5 answered a first request" in study.stderr


@pytest.mark.slow
def test_it_shows_who_answers_before_an_attempt_is_reused(study, upstream, paid):
    """Even for an arm of which nothing is bought."""
    study.write("arms/other/arm.toml", 'model = "n"\npreamble = "one"')
    study.configure(PRICE.format("m") + PRICE.format("n"), agent=COMMAND_AGENT)
    study.agent(f"ask && {FIX}")
    study.run(*paid)
    study.write("arms/other/arm.toml", 'model = "n"\npreamble = "two"')
    upstream.requests.clear()

    def respond(handler, request):
        name = json.loads(request.body)["model"].replace("m", "m-2")
        whole = {"model": name, "content": [], "usage": upstream.usage}
        handler.reply(200, json.dumps(whole).encode())

    upstream.respond_first = respond
    study.run(*paid, "--reuse")
    assert "Reusing up to 1" in study.stderr and "so those are not reused" in study.stderr
    assert sorted(models(upstream.requests)) == ["m", "n"]


@pytest.mark.parametrize(
    "agent",
    ["codex", *(pytest.param(a, marks=pytest.mark.slow) for a in KNOWN_AGENTS if a != "codex")],
)
def test_it_is_in_the_api_that_the_agent_speaks(study, upstream, agent):
    study.add_quick_task("quick")
    study.run(*QUICK, *study.pay(upstream, agent))
    [first] = upstream.first_requests
    assert first.path.partition("?")[0] == upstream.requests[-1].path.partition("?")[0]
    assert f"{AGENTS[agent].rehearsal_model} answered a first request, with token" in study.stderr


@pytest.mark.slow
def test_claudes_alias_and_betas_are_those_that_it_sends_to_a_proxy(study, upstream):
    study.add_quick_task("quick")
    study.pay(upstream, "claude")
    flags = (*QUICK, "--model", "sonnet[1m]", "--yes")
    study.run(*flags)
    study.env["ANTHROPIC_DEFAULT_SONNET_MODEL"] = "our-sonnet"
    study.env["CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"] = "1"
    study.run(*flags)
    assert models(upstream.first_requests) == models(upstream.requests)
    usual, renamed = models(upstream.requests)
    assert usual.startswith("claude-sonnet") and renamed == "our-sonnet"
    betas = [request.headers["anthropic-beta"] for request in upstream.first_requests]
    assert betas == [request.headers["anthropic-beta"] for request in upstream.requests]
    assert len(betas[1]) < len(betas[0])


@pytest.mark.slow
def test_a_worker_sends_it_with_its_own_key(study, upstream, paid, tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.add_workers(1, study.env)
        study.env = cluster.tls
        upstream.key, right = "another", upstream.key
        results = study.run(*paid, "--scheduler", cluster.address, status=3)
        assert "first request for m failed: HTTP 401" in results["stopped"]
        upstream.key = right
        results = study.run("--resume", "--yes", "--scheduler", cluster.address)
    assert results["cost_usd"] == 0.2 and len(upstream.requests) == 1


@pytest.mark.slow
def test_a_search_tries_its_authors_model_before_it_buys_a_trial(study, upstream, paid):
    for number in range(8):
        study.add_quick_task(f"task-{number}")
    upstream.respond_first = lambda handler, request: handler.fail(404, "model: claude-haiku-4-5")
    flags = ("--model", "m", "--author-model", "claude-haiku-4-5", "--budget", 20, "--yes")
    done = study.command("search", "--sandbox", "bubblewrap", *flags, status=3)
    assert "first request for claude-haiku-4-5 failed" in " ".join(
        (done.stdout + done.stderr).split()
    )
    assert not upstream.requests
