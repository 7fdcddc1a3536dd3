"""Before a run: the secrets that it is to pass are set, and are in nothing that it stores."""

import os
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.gateway.providers import KEY_VARIABLES
from armslength.loading.load import load_study
from armslength.results.manifest import Manifest, RunManifest
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress
from armslength.study.config import AgentConfig
from armslength.study.model import Study
from armslength.study.secret_values import SecretValues, require_secrets
from armslength.study.written import read_as_written
from armslength.trees import Tree

STORED_ELSEWHERE = "[in study.toml]"
LONGEST_STORED_VALUE = 5


def check_secrets(study: Study, plan: Plan, must_be_set: bool, progress: Progress) -> None:
    """A rehearsal can do without them, and so can a client whose workers have their own."""
    agent = plan.agent  # every arm's has the same secrets
    for provider in plan.providers:
        for name in KEY_VARIABLES[provider]:
            if name in agent.secrets:
                raise InputError(
                    f"{name} cannot be passed as a secret. Leave it out: the gateway adds the "
                    "key, and agents get a token."
                )
    for name in agent.secrets:
        if must_be_set or os.environ.get(name):
            require_secrets([name])
            _refuse_copies(study, name)
        else:
            progress.warn(f"the secret {name} is not set, so any rehearsal here runs without it")


def _refuse_copies(study: Study, name: str) -> None:
    """Inputs are stored. And blanking a fixture's own text in an agent's work would break it."""
    secret = SecretValues.from_environment([name])
    for path, entry in trees.files(study.inputs).items():
        if secret.pattern.search(entry.read()):
            raise InputError(
                f"{path} holds the value of the secret {name}, and would be stored with the run. "
                "Take it out, and read the variable there."
            )


def as_it_began(root: Path, study: Study, manifest: RunManifest, progress: Progress) -> Study:
    """The study to resume a run with.

    A run from before secrets were taken out of layers must keep them, so that its trials are alike.
    """

    def has_changed(inputs: Tree) -> bool:
        drift = manifest.without_rules().drift(Manifest.of(inputs).without_rules())
        return any(line != "changed: study.toml" for line in drift)

    if not has_changed(study.inputs) or not (root / "study.toml").exists():
        return study
    written = read_as_written(root)
    if has_changed(written):
        return study
    progress.warn(
        "this run began with nothing left out of its layers, so its remaining trials also get "
        "them whole, secrets included"
    )
    return load_study(written)


def without_values(agent: AgentConfig) -> AgentConfig:
    """For the manifest, which gets published. Any of `env` but a number or a switch may be private.

    The run's copy of study.toml, which git ignores, has the values.
    """
    env = {}
    for name, value in agent.env.items():
        is_plain = len(value) <= LONGEST_STORED_VALUE or (value.isdigit() and len(value) < 10)
        env[name] = value if is_plain else STORED_ELSEWHERE
    return agent.model_copy(update={"env": env})
