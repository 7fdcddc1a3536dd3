"""Testing one tree in a fresh offline sandbox: public tests, and only then the oracle."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from armslength.errors import PutRefused
from armslength.grade import submission
from armslength.grade.graders import Grade, Grader, Observation, Script, TestSuite
from armslength.run.workbench import Environment, Workbench
from armslength.study.model import Task
from armslength.trees import Tree

PUBLIC_OUTPUT, ORACLE_OUTPUT = "public-tests.txt", "oracle.txt"


class Showing(BaseModel):
    """What a tree did under both graders. By default, it could not be tested."""

    public: Observation = Observation(exit_code=1)
    oracle: Observation = Observation(exit_code=1)


@dataclass(frozen=True)
class Examiner:
    bench: Workbench
    task: Task
    environment: Environment

    def _graders(self, tree: Tree) -> tuple[Grader, Grader]:
        task, store = self.task, self.bench.trees
        base, oracle, command = store[task.base], store[task.oracle], task.config.test_command
        public = TestSuite(command, submission.added_test_paths(tree, base))
        if task.script:
            return public, Script(task.script, oracle)
        return public, TestSuite(command, submission.added_test_paths(tree, base, oracle), oracle)

    def observe(self, tree: Tree, folder: Path) -> Showing:
        base = self.bench.trees[self.task.base]
        tree = submission.with_public_tests_restored(self.task.config, base, tree)
        public, oracle = self._graders(tree)
        spec = self.bench.spec(self.task, self.environment, tree)
        showing = Showing()
        try:
            with self.bench.engine.sandbox(spec, self.bench.cancel) as sandbox:
                showing.public = public.observe(sandbox, folder / PUBLIC_OUTPUT)
                showing.oracle = oracle.observe(sandbox, folder / ORACLE_OUTPUT)
        except PutRefused as refusal:  # the tree's own doing, so it fails and is no outage
            (folder / ORACLE_OUTPUT).write_text(f"{refusal}\n", "utf-8")
        return showing

    def judge(self, showing: Showing, reference: Showing) -> tuple[Grade, Grade]:
        """The public grade and the oracle's."""
        public, oracle = self._graders({})
        return (
            public.judge(showing.public, reference.public),
            oracle.judge(showing.oracle, reference.oracle),
        )
