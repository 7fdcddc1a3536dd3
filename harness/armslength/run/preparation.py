"""What a new run, a resumed one and a regrade all set up before their first trial."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from armslength import __version__
from armslength.agents import AGENTS
from armslength.audit import screening
from armslength.errors import InputError, first_few
from armslength.gateway.asking import DirectClient
from armslength.gateway.money import Budget
from armslength.gateway.providers import Providers
from armslength.layers.declared.provision import with_declared_packages
from armslength.layers.mentioned import named_in_layers
from armslength.oracles.validation import Validation
from armslength.results.run_setup import Setup, SolverSetup
from armslength.results.trial_records import Score
from armslength.results.usage import Usage
from armslength.run.checks.agent_check import prepare_agent
from armslength.run.checks.first_requests import FirstRequests
from armslength.run.checks.task_check import add_slow_checks, validate_tasks
from armslength.run.cluster.dispatcher import Cluster, open_cluster
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress
from armslength.storage import remove_abandoned_scratch
from armslength.study.config import AgentLimits
from armslength.study.model import Arm, Study, Task
from armslength.trees import Tree
from armslength.trial.attempt_spec import AttemptSpec, Layer, Treatment
from armslength.trial.spec import TrialSpec
from armslength.trial.study_checks import RuleChecks, StudyChecks
from armslength.workbench.opening import EngineChoice, open_workbench
from armslength.workbench.workbench import Workbench


class Preparation:
    """A plan with all that its trials need: a workbench, each task's environment, and who pays."""

    def __init__(
        self,
        workbench: Workbench,
        study: Study,
        plan: Plan,
        progress: Progress,
        providers: Providers | None = None,
        cluster: Cluster | None = None,
        real_project: Callable[[], Tree] = dict,  # if the study's task is a placeholder
    ) -> None:
        self.workbench = workbench
        self.study = study
        self.plan = plan
        self.progress = progress
        self.providers = providers
        self.cluster = cluster
        environments = workbench.environments(study, plan.tasks)
        self.environments = with_declared_packages(
            workbench, study, plan.agent.kind, environments, progress.warn, real_project
        )
        self.named = named_in_layers(study, plan.agent.kind)
        # Validation fills these two, for the results.
        self.warnings: list[str] = []
        self.written_suites: dict[str, dict[str, Score]] = {}
        self._warn_of_benchmarks()
        self._warn_of_agent_limits()

    def _warn_of_agent_limits(self) -> None:
        limited = [task.name for task in self.plan.tasks if task.config.agent_limits]
        kinds = {self.plan.solver(arm).agent.kind for arm in self.plan.arms}
        for kind in sorted(kinds):
            if limited and AGENTS[kind].limiting_arguments(AgentLimits()) is None:
                warning = (
                    f"the {kind} agent cannot be held to a task's tools and turns, so it runs "
                    f"these with all of its tools and no such limit: {first_few(limited)}."
                )
                self.progress.warn(warning)
                self.warnings.append(warning)

    def _warn_of_benchmarks(self) -> None:
        caveats = set()
        for task in self.plan.tasks:
            benchmark = task.config.benchmark
            if benchmark and benchmark.caveat:
                caveats.add(benchmark.caveat)
        for caveat in sorted(caveats):
            self.progress.warn(caveat)

    @property
    def is_subscription(self) -> bool:
        payer = self.cluster or self.providers
        return bool(payer and payer.subscription)

    def first_requests(self, budget: Budget, on_usage: Callable[[Usage], None]) -> FirstRequests:
        config = self.study.config
        return FirstRequests(
            self.workbench,
            config,
            self.progress,
            budget,
            is_capped=bool(budget.limit or self.plan.trial_budget_usd or config.limits.cost_usd),
            on_usage=on_usage,
            agent_variables=self.providers.agent_variables if self.providers else {},
            connect=self.cluster.client_for if self.cluster else DirectClient,
        )

    def check_agent(self) -> None:
        for agent in self.plan.agents:
            prepare_agent(self.workbench, agent, self.study.agent_files, self.environments)

    def check_for_new_run(self) -> list[TrialSpec]:
        """Check the agent, the images and the tasks, in that order, and return the trials."""
        self.check_agent()
        screening.screen_images(self.workbench, self.study, self.plan.tasks, self.environments)
        return self.validated_specs(must_be_sound=bool(self.plan.model))

    def validated_specs(self, must_be_sound: bool) -> list[TrialSpec]:
        """Spending needs sound tasks. Anything free needs only something to grade by."""
        validations = self._validate_tasks(must_be_sound)
        self._refuse_broken_checks()
        if not self.plan.rehearsal:
            tasks = self.plan.tasks
            at_once = bool(self.cluster)
            add_slow_checks(self.workbench, tasks, self.environments, validations, at_once)
        return self._trial_specs(validations)

    def _validate_tasks(self, must_be_sound: bool) -> dict[str, Validation]:
        thorough = not self.plan.rehearsal
        validations = validate_tasks(
            self.workbench, self.plan.tasks, self.environments, thorough, self.progress
        )
        blocking = []
        for validation in validations.values():
            if must_be_sound or not validation.can_grade:
                blocking += validation.messages
        if blocking:
            raise InputError("\n".join([*blocking, "Validation failed, so nothing was run."]))
        for name, validation in validations.items():
            for problem in validation.messages:
                self.progress.warn(problem)
                self.warnings.append(problem.split("\n")[0])
            if validation.suites:
                self.written_suites[name] = validation.suites
        return validations

    def _refuse_broken_checks(self) -> None:
        """The study's checks, and its rules', are tried on one task of each image."""
        task_by_image = {each.image: name for name, each in self.environments.items()}
        for name in task_by_image.values():
            task = self.study.tasks[name]
            environment = self.environments[name]
            StudyChecks(self.workbench, task, environment, self.study.checks).refuse_broken()
            RuleChecks(self.workbench, task, environment, self.study.rule_checks).refuse_broken()

    def _trial_specs(self, validations: dict[str, Validation]) -> list[TrialSpec]:
        study = self.study
        secrets = {}
        for task in self.plan.tasks:
            secrets[task.name] = screening.hidden_secrets(study, task, self.plan.rehearsal)
        specs = []
        for task, arm, repeat in self.plan.order():
            validation = validations[task.name]
            if not validation.can_grade:
                continue
            spec = TrialSpec(
                task=task,
                arm=arm.on(task.name),
                attempt=self.attempt_spec(task, arm, repeat),
                reference=validation.reference,
                secrets=secrets[task.name],
                other_arms=self.other_arms(task, arm),
                weights=study.config.robustness,
                checks=study.checks,
                rules=tuple(study.rules.rule),
                rule_checks=study.rule_checks,
                named=self.named,
            )
            specs.append(spec)
        return specs

    def attempt_spec(
        self, task: Task, arm: Arm, repeat: int, keeps_agent_limits: bool = True
    ) -> AttemptSpec:
        plan = self.plan
        solver = plan.solver(arm)
        layer = Layer.of(arm.on(task.name))
        agent = solver.agent
        limits = task.config.agent_limits
        if limits and keeps_agent_limits:
            arguments = AGENTS[agent.kind].limiting_arguments(limits) or ()
            agent = agent.model_copy(update={"args": [*agent.args, *arguments]})
        return AttemptSpec(
            treatment=Treatment(agent, self.study.agent_files, solver.model, layer),
            prompt=task.issue,
            fixture=task.base,
            environment=self.environments[task.name],
            repeat=repeat,
            caps=plan.caps,
        )

    def other_arms(self, task: Task, arm: Arm) -> tuple[Arm, ...]:
        """The study's other arms, whose layers must not reach this arm's agent."""
        return tuple(other.on(task.name) for other in self.study.arms.values() if other is not arm)

    def setup(self) -> Setup:
        plan = self.plan
        engine = self.workbench.engine
        usual = self._solver_setup(plan.agent.kind, plan.model)
        by_arm = {}
        for arm in plan.arms:
            solver = plan.solver(arm)
            model = arm.model if plan.rehearsal else solver.model
            by_arm[arm.name] = self._solver_setup(solver.agent.kind, model)
        return Setup(
            armslength=__version__,
            **usual.model_dump(),
            arms={arm: solver for arm, solver in by_arm.items() if solver != usual},
            agent_args=plan.agent.args if len(plan.agents) > 1 else [],
            sandbox=engine.name,
            engine=engine.description,
            architecture=engine.architecture,
            images={task: environment.image for task, environment in self.environments.items()},
            limits=self.study.config.limits,
            seed=plan.seed,
        )

    def _agents_architecture(self) -> str:
        """That of the tasks' images. Where they differ, the engine's own."""
        engine = self.workbench.engine
        found = {engine.architecture_of(each.image) for each in self.environments.values()}
        return found.pop() if len(found) == 1 else engine.architecture

    def _solver_setup(self, kind: str, model: str | None) -> SolverSetup:
        build = AGENTS[kind].build
        return SolverSetup(
            agent=kind,
            agent_build=build.program if build else None,
            agent_sha256=build.sha256(self._agents_architecture()) if build else None,
            model=model,
        )


@contextmanager
def prepare_run(
    root: Path,
    study: Study,
    plan: Plan,
    engine: EngineChoice,
    progress: Progress,
    *,
    providers: Providers | None = None,
    workbench: Workbench | None = None,
    remove_abandoned: bool = False,
) -> Iterator[Preparation]:
    """Open a workbench, unless the caller has one open, and any cluster.

    `remove_abandoned` first clears away the sandboxes and scratch folders of a killed run.
    """
    with ExitStack() as stack:
        if workbench:
            # Halting this run must not halt the caller's later ones.
            workbench = replace(workbench, trees=study.trees, halt=threading.Event())
        else:
            workbench = stack.enter_context(
                open_workbench(root, study.trees, engine, progress.notify)
            )
        cluster = stack.enter_context(open_cluster(engine, workbench, study, plan, progress))
        if remove_abandoned:
            workbench.engine.remove_abandoned()
            remove_abandoned_scratch()
        yield Preparation(workbench, study, plan, progress, providers, cluster)
