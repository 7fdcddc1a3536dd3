"""A task's own verifier: test.sh, which writes a reward."""

import secrets
from dataclasses import replace
from pathlib import Path

from armslength import trees
from armslength.errors import Abort, InputError, PutRefused
from armslength.gateway import proxy
from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.oracles.output_files import ORACLE_OUTPUT
from armslength.oracles.verifier import rewards
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Login
from armslength.storage import scratch_directory
from armslength.study.config import MEGABYTE, TaskConfig
from armslength.study.model import GradingRules
from armslength.study.task_files import VERIFIER_SCRIPT, with_unix_script
from armslength.trees import Entry, Tree
from armslength.work.container import is_within, put_script
from armslength.workbench.environment import Environment

# In a task's own image:
TESTS = "/tests"
REWARDS = "/logs/verifier"
# Through a link, the agent's files could lie where the reward is looked for.
CLEAR_REWARDS = (
    f"rm -rf {REWARDS}/reward.json {REWARDS}/reward.txt; mkdir -p {REWARDS} && chmod 777 {REWARDS}"
)


class VerifierOracle(Oracle):
    """The task's own script decides, so no change is undone or taken for tampering."""

    entries = ("verifier",)
    grades_containers = True

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        folder = source.oracle.folder("verifier")
        if trees.files(folder.tree) and VERIFIER_SCRIPT not in folder.tree:
            raise InputError(f"{folder.name(VERIFIER_SCRIPT)} is missing. Add it.")
        return with_unix_script(folder.tree, VERIFIER_SCRIPT)

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        # Its script may say just what any agent would.
        return GradingRules(leak_check="if_online", oracle_is_online=not config.verifier.offline)

    def validation_hints(self) -> list[str]:
        if self.task.config.network != "public":
            return []
        hints = []
        if not self.environment.verifier_hosts:
            hints.append('If its verifier installs tools, set verifier_hosts = ["*"] there.')
        if not self.environment.allowed_hosts:
            hints.append("If its solution needs the network, set 'allow_hosts'.")
        hints.append("A task that needs a process left running is not supported.")
        return hints

    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        environment = self._own_environment()
        output = folder / ORACLE_OUTPUT
        try:
            with self.sandbox_with(work, environment, folder, _is_the_works_own) as sandbox:
                grade = self._verify(sandbox, environment, output)
        except PutRefused as refusal:  # the work's own doing, so it fails and is no outage
            output.write_text(f"{refusal}\n", "utf-8")
            grade = Grade(passed=False, score=0.0)
        if work.container:
            left = trees.read_archive(work.container.archive)
            for name in (rewards.JSON, rewards.TEXT):
                path = f"{REWARDS}/{name}"
                if path.removeprefix("/") in left:
                    grade.flags["tamper"] = [f"the agent wrote {path}, which does not count"]
        return grade

    def _own_environment(self) -> Environment:
        """With the verifier's hosts and variables in place of the agent's."""
        agents = self.environment
        services = [service.config.name for service in agents.services]
        variables = dict(agents.variables)
        for name in proxy.environment(agents.allowed_hosts, services):
            variables.pop(name, None)
        variables |= proxy.environment(agents.verifier_hosts, services)
        variables |= self.task.config.verifier.env
        return replace(agents, allowed_hosts=agents.verifier_hosts, variables=variables)

    def _verify(self, sandbox: Sandbox, environment: Environment, output: Path) -> Grade:
        login = environment.verifier_login
        if login:
            tests_folder = TESTS
            reward_folder = REWARDS
            root = Login("0", workdir="/")
            sandbox.exec(Command(["sh", "-c", CLEAR_REWARDS], 60, output, login=root))
        else:
            tests_folder = f"/tmp/{secrets.token_hex(8)}"
            reward_folder = f"/tmp/{secrets.token_hex(8)}"
            sandbox.put({reward_folder: {}})
        argv = put_script(sandbox, tests_folder, self.files, VERIFIER_SCRIPT)
        env = {**environment.variables, "TESTS_DIR": tests_folder, "REWARD_DIR": reward_folder}
        timeout_s = sandbox.spec.limits.test_timeout_s
        outcome = sandbox.exec(Command(argv, timeout_s, output, env=env, login=login))
        sandbox.stop()  # raises if the engine is to blame
        if outcome.limit:  # on the reference solution it hits none, so this is the work's doing
            reason = f"the verifier hit {outcome.limit.replace('_', ' ')}"
            return Grade(passed=False, score=0.0, flags={f"test_{outcome.limit}": [reason]})
        with scratch_directory() as scratch:
            written = _fetch_rewards(sandbox, reward_folder, scratch)
            return rewards.read_reward(written, self.files)


def _is_the_works_own(path: str) -> bool:
    return not is_within(path, TESTS, REWARDS)


def _fetch_rewards(sandbox: Sandbox, folder: str, scratch: Path) -> Tree:
    written: dict[str, Entry] = {}
    for name in (rewards.JSON, rewards.TEXT):
        try:
            written.update(sandbox.get(f"{folder}/{name}", scratch / name, MEGABYTE))
        except trees.TreeTooLarge as excess:
            raise Abort("no_verdict", f"the verifier's {name} has {excess}") from None
    return written
