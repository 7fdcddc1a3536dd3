"""A task's own verifier: test.sh, which writes a reward."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from armslength import trees
from armslength.errors import Abort, PutRefused
from armslength.gateway import proxy
from armslength.oracles import rewards
from armslength.oracles.scoring import Scorer, Work, put_script, within
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT
from armslength.results.records import Score
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Login
from armslength.storage import scratch_directory
from armslength.study.config import MEGABYTE
from armslength.study.load_task import VERIFIER_START
from armslength.trees import Tree

TESTS, REWARDS = "/tests", "/logs/verifier"  # in a task's own image
# Through a link, the agent's files could lie where the reward is looked for.
CLEAR = (
    f"rm -rf {REWARDS}/reward.json {REWARDS}/reward.txt; mkdir -p {REWARDS} && chmod 777 {REWARDS}"
)


@dataclass(frozen=True)
class VerifierScorer(Scorer):
    def score(self, work: Work, folder: Path) -> Score:
        hosts = self.environment.verifier_hosts
        services = [service.config.name for service in self.environment.services]
        proxied = proxy.environment(self.environment.allowed_hosts, services)
        variables = {k: v for k, v in self.environment.variables.items() if k not in proxied}
        variables |= proxy.environment(hosts, services) | self.task.config.verifier.env
        environment = replace(self.environment, allowed_hosts=hosts, variables=variables)
        try:
            with self.restored(work, environment, folder, self._is_wanted) as sandbox:
                score = self._verify(sandbox, variables, folder / ORACLE_OUTPUT)
        except PutRefused as refusal:  # the work's own doing, so it fails and is no outage
            (folder / ORACLE_OUTPUT).write_text(f"{refusal}\n", "utf-8")
            score = Score(passed=False, score=0)
        left = trees.read_archive(work.container.archive) if work.container else {}
        for name in (rewards.JSON, rewards.TEXT):
            if f"{REWARDS[1:]}/{name}" in left:
                score.flags["tamper"] = f"the agent wrote {REWARDS}/{name}, which does not count"
        return score

    @staticmethod
    def _is_wanted(path: str) -> bool:
        return not within(path, TESTS, REWARDS)

    def _verify(self, sandbox: Sandbox, variables: dict[str, str], output: Path) -> Score:
        files = self.workbench.trees[self.task.oracle]
        login = self.environment.verifier_login
        tests, place = TESTS, REWARDS
        if login:
            sandbox.exec(Command(["sh", "-c", CLEAR], 60, output, login=Login("0", workdir="/")))
        else:
            tests, place = (f"/tmp/{secrets.token_hex(8)}" for _ in range(2))
            sandbox.put({place: {}})
        argv = put_script(sandbox, tests, files, VERIFIER_START)
        env = {**variables, "TESTS_DIR": tests, "REWARD_DIR": place}
        timeout_s = sandbox.spec.limits.test_timeout_s
        outcome = sandbox.exec(Command(argv, timeout_s, output, env=env, login=login))
        sandbox.stop()  # raises if the engine is to blame
        if limit := outcome.limit:  # on the reference it does not, so this is the work's doing
            why = f"the verifier hit {limit.replace('_', ' ')}"
            return Score(passed=False, score=0, flags={f"test_{limit}": why})
        with scratch_directory() as scratch:
            written: Tree = {}
            for name in (rewards.JSON, rewards.TEXT):
                try:
                    written = {
                        **written,
                        **sandbox.get(f"{place}/{name}", scratch / name, MEGABYTE),
                    }
                except trees.TreeTooLarge as excess:
                    raise Abort("no_verdict", f"the verifier's {name} has {excess}") from None
            return rewards.read_reward(written, files)
