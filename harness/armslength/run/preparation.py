"""What a new run, a resumed one and a regrade all do before their first trial."""

import os

from armslength import __version__
from armslength.agents import AGENTS
from armslength.audit import screening
from armslength.errors import InputError
from armslength.gateway.money import TrialCaps
from armslength.gateway.prices import cost_of
from armslength.gateway.providers import Providers, find_accounts, require_accounts
from armslength.layers.age import newer_arms
from armslength.oracles.validation import validate_tasks
from armslength.results.design import Hashes, RunEntry
from armslength.results.figures import ArmSummary
from armslength.results.manifest import (
    RunManifest,
)
from armslength.results.records import Results, Score, Setup
from armslength.results.usage import Tokens
from armslength.run.checks.delivery_check import instruction_files
from armslength.run.checks.secret_check import check_secrets
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress
from armslength.run.special_cases import exceptions
from armslength.study.model import Study
from armslength.trial.spec import TrialSpec
from armslength.trial.study_checks import Checker
from armslength.workbench.bench import Workbench


def find_providers(
    study: Study, plan: Plan, progress: Progress, needs_key: bool = True
) -> Providers | None:
    check_secrets(study, plan.agent, needs_key and not plan.rehearsal, progress)
    if not plan.model:
        return None
    wanted = AGENTS[plan.agent.kind].providers
    accounts = (require_accounts if needs_key else find_accounts)(wanted, os.environ)
    screening.refuse_keys(study, accounts.values())
    if all(
        cost_of(Tokens(), p, plan.model, study.config.prices) is None for p in accounts or wanted
    ):
        remedy = (
            f'Check its spelling, or add [prices."{plan.model}"] to study.toml, with input, '
            "output, cache_read and cache_write in dollars for a million tokens. `compare` and "
            "`ablate` take --price."
        )
        caps = {
            "--budget": plan.budget_usd,
            "--trial-budget": plan.trial_budget_usd,
            "'limits.cost_usd'": study.config.limits.cost_usd,
        }
        for cap, dollars in caps.items():
            if dollars:
                raise InputError(f"{cap} needs a price, and {plan.model} has none. {remedy}")
        progress.warn(f"{plan.model} has no price, so costs will be unknown. {remedy}")
    for account in accounts.values() if needs_key else ():
        progress.notify(f"Upstream: {account.describe()}")
    return Providers(accounts)


class Preparation:
    def __init__(self, bench: Workbench, study: Study, plan: Plan, progress: Progress) -> None:
        self.bench, self.study, self.plan, self.progress = bench, study, plan, progress
        self.environments = bench.environments(study, plan.tasks)
        self._warnings: list[str] = []
        self._suites: dict[str, dict[str, Score]] = {}
        for caveat in {t.config.benchmark.caveat for t in plan.tasks if t.config.benchmark} - {""}:
            progress.warn(caveat)

    def validated_specs(self, must_be_sound: bool) -> list[TrialSpec]:
        """Spending needs sound tasks. Anything free needs only something to grade by."""
        study, plan, progress = self.study, self.plan, self.progress
        thorough = not plan.rehearsal
        found = validate_tasks(self.bench, plan.tasks, self.environments, thorough, progress)
        unusable = (v for v in found.values() if must_be_sound or not v.reference)
        if blocking := [problem for validation in unusable for problem in validation.problems]:
            raise InputError("\n".join([*blocking, "Validation failed, so nothing was run."]))
        for problem in (problem for each in found.values() for problem in each.problems):
            progress.warn(problem)
            self._warnings.append(problem.split("\n")[0])
        self._suites = {name: each.suites for name, each in found.items() if each.suites}
        for name, environment in {e.image: (n, e) for n, e in self.environments.items()}.values():
            Checker(self.bench, study.tasks[name], environment, study.checks).refuse_broken()
        secrets = {t.name: screening.hidden_secrets(study, t, plan.rehearsal) for t in plan.tasks}
        return [
            TrialSpec(
                task=task,
                arm=arm.on(task.name),
                repeat=repeat,
                environment=self.environments[task.name],
                agent=plan.agent,
                agent_files=study.agent_files,
                model=plan.model,
                reference=reference,
                secrets=secrets[task.name],
                other_arms=tuple(
                    other.on(task.name) for other in study.arms.values() if other is not arm
                ),
                weights=study.config.robustness,
                checks=study.checks,
                caps=TrialCaps(plan.trial_budget_usd, plan.largest_share_usd),
            )
            for task, arm, repeat in plan.order()
            if (reference := found[task.name].reference)
        ]

    def setup(self) -> Setup:
        plan, engine = self.plan, self.bench.engine
        build = AGENTS[plan.agent.kind].build
        return Setup(
            armslength=__version__,
            agent=plan.agent.kind,
            agent_build=build.program if build else None,
            agent_sha256=build.sha256[engine.architecture] if build else None,
            model=plan.model,
            sandbox=engine.name,
            engine=engine.description,
            architecture=engine.architecture,
            images={task: environment.image for task, environment in self.environments.items()},
            limits=self.study.config.limits,
            seed=plan.seed,
        )

    def empty_results(self, manifest: RunManifest) -> Results:
        """All that the results document says before any trial has run."""
        study, plan = self.study, self.plan
        own = {t.name: list(instruction_files(study.trees[t.base])) for t in plan.tasks}
        hosts = {task: list(e.allowed_hosts) for task, e in self.environments.items()}
        shared = {"run", "rehearsal", "setup", "budget_usd", "notional", "layers", "regrades"}
        shared |= {"preregistration", "earlier_runs", "judging", "search", "attempts"}
        shared |= {"trial_budget_usd"}
        written = [arm for arm in plan.arms if arm.name not in plan.generated]
        return Results(
            **manifest.model_dump(include=shared),
            layer_warnings=manifest.layer_warnings,
            control=study.control,
            repeats=plan.repeats,
            analysis=study.config.analysis,
            hashes=Hashes.of(plan.agent, study.agent_files, plan.arms, plan.tasks),
            generated={kind: kind for kind in plan.generated},
            looks=manifest.looks,
            triggers={t.name: s for t in plan.tasks if (s := t.config.should_trigger) is not None},
            runs=[RunEntry(run=manifest.run, started=manifest.started, frozen=manifest.frozen)],
            checks=dict(study.checks.commands),
            mined={t.name: t.config.commit for t in plan.tasks if t.config.commit},
            newer_layers={
                t.name: newer_arms(
                    [a.on(t.name) for a in written], study.trees, t.config.layer_then
                )
                for t in plan.tasks
                if t.config.commit
            },
            benchmarks={t.name: t.config.benchmark for t in plan.tasks if t.config.benchmark},
            exceptions={
                t.name: declared
                for t in plan.tasks
                if (declared := list(exceptions(study, t, self.environments[t.name])))
            },
            units={t.name: t.config.unit for t in plan.tasks if t.config.unit},
            written_suites=self._suites,
            prompts_by={t.name: t.config.prompt_by for t in plan.tasks if t.config.prompt_by},
            parts=study.config.parts if len(plan.arms) == len(study.arms) else {},
            warnings=self._warnings,
            excluded=study.config.exclude,
            allowed_hosts={task: allowed for task, allowed in hosts.items() if allowed},
            fixture_instructions={task: paths for task, paths in own.items() if paths},
            weights=study.config.robustness,
            trials=[],
            arms=[ArmSummary(arm=arm.name) for arm in plan.arms],
        )
