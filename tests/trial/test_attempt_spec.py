"""An attempt's key changes with all that the agent meets, and with nothing else."""

import json
import shutil
from dataclasses import replace

import pytest
from armslength.agents import AGENTS
from armslength.gateway.money import TrialCaps
from armslength.gateway.providers import Providers, find_accounts
from armslength.languages.python.packages import Packages
from armslength.sandbox.sandbox_spec import Login
from armslength.study.config import AgentConfig, Limits, Service
from armslength.trial import attempt_spec
from armslength.trial.attempt_spec import AttemptSpec, Layer, Treatment
from armslength.workbench.environment import Environment, TaskService
from support.studies import FIX, HIDDEN, StudyFolder

ARCHITECTURE = "x86_64"
SPEC = AttemptSpec(
    treatment=Treatment(AgentConfig(kind="codex"), "files", "model", Layer("layer", "home")),
    prompt="Fix it.",
    fixture="fixture",
    environment=Environment("image", Limits()),
)


def with_treatment(**changed):
    return replace(SPEC, treatment=replace(SPEC.treatment, **changed))


def with_agent(**changed):
    return with_treatment(agent=SPEC.treatment.agent.model_copy(update=changed))


def with_layer(**changed):
    return with_treatment(layer=replace(SPEC.treatment.layer, **changed))


def with_environment(**changed):
    return replace(SPEC, environment=replace(SPEC.environment, **changed))


def with_service(image="image", files="files", command="serve"):
    service = TaskService(Service(name="db", port=5000, command=command), image, files)
    return with_environment(services=(service,))


def with_packages(*requirements):
    return with_environment(packages=Packages("3.12", requirements, "", ""))


def test_each_thing_that_the_agent_meets_changes_the_key():
    specs = [
        SPEC,
        replace(SPEC, prompt="Fix it!"),
        replace(SPEC, fixture="other"),
        replace(SPEC, repeat=2),
        replace(SPEC, caps=TrialCaps(graded_usd=1)),
        with_treatment(model="other"),
        with_treatment(agent_files="other"),
        with_agent(kind="claude"),
        with_agent(args=["--config=model_reasoning_effort=high"]),
        with_agent(env={"EFFORT": "high"}),
        with_agent(secrets=["GITHUB_TOKEN"]),
        with_layer(files="other"),
        with_layer(home="other"),
        with_layer(preamble="other"),
        with_layer(preflight="other"),
        with_layer(invoke="other"),
        with_environment(image="the same after a setup command"),
        with_environment(allowed_hosts=("example.org",)),
        with_environment(variables={"PATH": "/opt"}),
        with_environment(own_login=Login(name="root")),
        with_packages("a==1"),
        with_packages("a==2"),
        with_service(),
        with_service(image="other"),
        with_service(files="other"),
        with_service(command="other"),
    ]
    for limit in Limits.model_fields:
        specs.append(with_environment(limits=Limits(**{limit: 77})))
    keys = [spec.key(ARCHITECTURE) for spec in specs]
    keys.append(SPEC.key("aarch64"))
    for address in ("https://api.openai.com/v1", "https://one.example", "https://two.example"):
        accounts = find_accounts(["openai"], {"OPENAI_BASE_URL": address})
        keys.append(SPEC.key(ARCHITECTURE, Providers(accounts)))
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("change", ["build", "flags", "variables", "version"])
def test_a_change_in_the_harness_changes_the_key(monkeypatch, change):
    before = SPEC.key(ARCHITECTURE)
    agent = AGENTS["codex"]
    argv, environment = agent.argv, agent.environment
    if change == "build":
        package = replace(agent.build.packages[0], sha256={ARCHITECTURE: "new"})
        monkeypatch.setattr(agent, "build", replace(agent.build, packages=(package,)))
    elif change == "flags":
        monkeypatch.setattr(agent, "argv", lambda *given: [*argv(*given), "--new"])
    elif change == "variables":
        monkeypatch.setattr(agent, "environment", lambda *given: {**environment(*given), "A": ""})
    else:
        monkeypatch.setattr(attempt_spec, "KEY_VERSION", attempt_spec.KEY_VERSION + 1)
    assert SPEC.key(ARCHITECTURE) != before


def test_what_only_graders_or_retries_meet_leaves_the_key():
    same = [
        with_environment(verifier_hosts=("example.org",), verifier_login=Login(name="root")),
        replace(SPEC, caps=TrialCaps(ungraded_usd=1)),
    ]
    assert {spec.key(ARCHITECTURE) for spec in same} == {SPEC.key(ARCHITECTURE)}


def stored_key(study, arm="native", task="double"):
    return json.loads((study.folder(arm, task) / "attempt.json").read_text()).get("key")


def test_a_stored_key_ignores_the_oracle_checks_names_api_key_and_folder(study, upstream, tmp_path):
    study.agent(f"ask; {FIX}")
    study.run(*study.pay(upstream))

    other = StudyFolder(tmp_path / "elsewhere")
    other.agent(f"ask; {FIX}")
    flags = other.pay(upstream, tables='[checks]\nlint = "true"')
    upstream.key = "another-made-up-key"
    other.env |= {"ANTHROPIC_API_KEY": upstream.key, "OPENAI_API_KEY": upstream.key}
    other.write("oracles/double/tests/test_hidden.py", f"{HIDDEN}\n# A comment.\n")
    shutil.move(other.root / "arms/native", other.root / "arms/renamed")
    other.write("arms/worded/arm.toml", 'preamble = "Be brief."')
    other.write("study.toml", 'control = "renamed"\n' + (other.root / "study.toml").read_text())
    for folder in ("benchmarks", "oracles"):
        shutil.move(other.root / folder / "double", other.root / folder / "twice")
    other.run(*flags)

    assert stored_key(study).startswith("1-")
    assert stored_key(other, "renamed", "twice") == stored_key(study)
    assert stored_key(other, "worded", "twice") != stored_key(study)


def test_a_rehearsed_attempt_has_no_key(study):
    study.configure(agent="")
    assert study.trial()["status"] == "graded"
    assert stored_key(study) is None
