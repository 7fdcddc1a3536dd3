"""A whole run: check, prepare, validate, prove, ask, run the trials, store the results."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from armslength import __version__
from armslength.agents import AGENTS
from armslength.analysis.answer import analysed
from armslength.analysis.looks import Look
from armslength.analysis.summary import tallied
from armslength.errors import InputError, Setback
from armslength.gateway.channel import Terms
from armslength.gateway.money import Budget, cost_of
from armslength.gateway.providers import Providers, find_accounts, require_accounts
from armslength.run import screening
from armslength.run.attempt import TrialSpec
from armslength.run.checks import Checker
from armslength.run.cluster.client import Cluster, open_cluster
from armslength.run.exceptions import exceptions
from armslength.run.official import write_predictions
from armslength.run.plan import Choices, Plan, make_plan
from armslength.run.preflight import prepare_agent
from armslength.run.probe import Layers, instruction_files, prove_delivery
from armslength.run.progress import Progress
from armslength.run.reading import earlier_runs, unfinished_twin
from armslength.run.schedule import Scheduler, block_of, is_worth_listing
from armslength.run.session import EngineChoice, open_bench, require_git, signals_cancel
from armslength.run.store import RunStore, new_run_name, trial_folder
from armslength.run.trial import TrialFolder
from armslength.run.validate import validate_tasks
from armslength.run.workbench import Workbench
from armslength.study.design import Hashes, Looks, RunEntry
from armslength.study.figures import ArmSummary
from armslength.study.manifest import (
    Manifest,
    RunManifest,
    agent_visible_inputs,
    read_preregistration,
    refuse_drift,
)
from armslength.study.model import Study
from armslength.study.records import Results, Score, Setup, Trial, TrialRecord
from armslength.study.usage import Tokens

SHARE_OF_TIME_TO_SAVE = 0.02  # so a small run is saved after each trial


def run_study(
    root: Path,
    study: Study,
    chosen: Choices,
    choice: EngineChoice,
    progress: Progress,
    layers: Layers | None = None,
) -> tuple[Results, Path]:
    """`layers` is how they arrived, if the caller has already seen that."""
    require_git()
    frozen = not chosen.name and refuse_drift(root, study.inputs)
    promised = None if chosen.name else read_preregistration(root)
    study, plan = make_plan(study, chosen, promised)
    hashes = Hashes.of(plan.agent, study.agent_files, plan.arms, plan.tasks)
    earlier = [] if plan.rehearsal else list(earlier_runs(root, hashes))
    providers = find_providers(study, plan, progress, needs_key=not choice.scheduler)
    screening.refuse_oracle_text(study, plan.tasks, plan.arms)
    with (
        open_bench(root, study.trees, choice, progress.notify) as bench,
        open_cluster(choice, bench, study, plan, progress) as cluster,
    ):
        run = Run(bench, study, plan, progress, cluster)
        prepare_agent(bench, plan.agent, study.agent_files, run.environments)
        screening.screen_images(bench, study, plan.tasks, run.environments)
        specs, setup = run.validated_specs(must_be_sound=bool(plan.model)), run.setup()
        if plan.model and setup.agent_build:
            layers = prove_delivery(bench, specs, progress)
        if plan.model and not chosen.name and (twin := unfinished_twin(root, hashes, plan.model)):
            progress.warn(f"to pay only for what is missing: armslength run --resume {twin}")
        if plan.model and not progress.confirm(plan, plan.size):
            raise InputError("Nothing was run.")
        manifest = RunManifest(
            **Manifest.of(study.inputs).model_dump(exclude={"preregistration"}),
            preregistration=promised,
            run=chosen.name or new_run_name(plan.rehearsal),
            rehearsal=plan.rehearsal,
            frozen=frozen,
            started=datetime.now(UTC),
            setup=setup,
            agent=plan.agent,
            image=choice.image or os.environ.get("ARMSLENGTH_IMAGE"),
            budget_usd=plan.budget_usd,
            notional=run.is_subscription(providers),
            layers=layers or {},
            generated=list(plan.generated),
            earlier_runs=earlier,
            looks=Looks(tasks=list(plan.looks)) if plan.looks else None,
            fits_budget=plan.fits_budget,
            search=chosen.ledger.search if chosen.ledger else None,
            attempts=chosen.ledger.attempts if chosen.ledger else [],
            order=[spec.key for spec in specs],
        )
        inputs = agent_visible_inputs(study, list(run.environments))
        with RunStore.create(root, manifest, inputs) as store:
            trials = open_trials(store, specs)
            return run.finish(store, trials, trials, providers), store.folder


def find_providers(
    study: Study, plan: Plan, progress: Progress, needs_key: bool = True
) -> Providers | None:
    if not plan.model:
        return None
    wanted = AGENTS[plan.agent.kind].providers
    accounts = (require_accounts if needs_key else find_accounts)(wanted, os.environ)
    screening.refuse_keys(study, accounts.values())
    if all(
        cost_of(Tokens(), p, plan.model, study.config.prices) is None for p in accounts or wanted
    ):
        remedy = (
            f'Add [prices."{plan.model}"] to study.toml, with input, output, cache_read and '
            "cache_write in dollars for a million tokens. `compare` and `ablate` take --price."
        )
        if plan.budget_usd or study.config.limits.cost_usd:
            cap = "--budget" if plan.budget_usd else "'limits.cost_usd'"
            raise InputError(f"{cap} needs a price, and {plan.model} has none. {remedy}")
        progress.warn(f"{plan.model} has no price, so costs will be unknown. {remedy}")
    for account in accounts.values() if needs_key else ():
        progress.notify(f"Upstream: {account.describe()}")
    return Providers(accounts)


def open_trials(store: RunStore, specs: Sequence[TrialSpec]) -> list[TrialFolder]:
    regrade, planned = len(store.manifest.regrades), set(store.manifest.order)
    kept = (spec for spec in specs if spec.key in planned)
    return [TrialFolder(spec, trial_folder(store.folder, *spec.key), regrade) for spec in kept]


def due(trials: Sequence[TrialFolder], looks: Looks | None) -> Sequence[TrialFolder]:
    """Of all of a run's trials, in order, those up to the look that it has reached."""
    if not looks:
        return trials
    return trials[: len(trials) * looks.tasks[looks.reached - 1] // looks.tasks[-1]]


class Run:
    """The steps that a new run, a resumed one and a regrade share."""

    def __init__(
        self,
        bench: Workbench,
        study: Study,
        plan: Plan,
        progress: Progress,
        cluster: Cluster | None = None,
    ) -> None:
        self._cluster = cluster
        self._bench, self._study, self._plan, self._progress = bench, study, plan, progress
        self.environments = bench.environments(study, plan.tasks)
        self._warnings: list[str] = []
        self._suites: dict[str, dict[str, Score]] = {}
        for caveat in {t.config.benchmark.caveat for t in plan.tasks if t.config.benchmark} - {""}:
            progress.warn(caveat)

    def validated_specs(self, must_be_sound: bool) -> list[TrialSpec]:
        """Spending needs sound tasks. Anything free needs only something to grade by."""
        study, plan, progress = self._study, self._plan, self._progress
        thorough = not plan.rehearsal
        found = validate_tasks(self._bench, plan.tasks, self.environments, thorough, progress)
        unusable = (v for v in found.values() if must_be_sound or not v.reference)
        if blocking := [problem for validation in unusable for problem in validation.problems]:
            raise InputError("\n".join([*blocking, "Validation failed, so nothing was run."]))
        for problem in (problem for each in found.values() for problem in each.problems):
            progress.warn(problem)
            self._warnings.append(problem.split("\n")[0])
        self._suites = {name: each.suites for name, each in found.items() if each.suites}
        for name, environment in {e.image: (n, e) for n, e in self.environments.items()}.values():
            Checker(self._bench, study.tasks[name], environment, study.checks).refuse_broken()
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
            )
            for task, arm, repeat in plan.order()
            if (reference := found[task.name].reference)
        ]

    def is_subscription(self, providers: Providers | None) -> bool:
        payer = self._cluster or providers
        return bool(payer and payer.subscription)

    def setup(self) -> Setup:
        plan, engine = self._plan, self._bench.engine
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
            limits=self._study.config.limits,
            seed=plan.seed,
        )

    def _results(self, manifest: RunManifest) -> Results:
        study, plan = self._study, self._plan
        own = {t.name: list(instruction_files(study.trees[t.base])) for t in plan.tasks}
        hosts = {task: list(e.allowed_hosts) for task, e in self.environments.items()}
        shared = {"run", "rehearsal", "setup", "budget_usd", "notional", "layers", "regrades"}
        shared |= {"preregistration", "earlier_runs", "judging", "search", "attempts"}
        return Results(
            **manifest.model_dump(include=shared),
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

    def finish(
        self,
        store: RunStore,
        trials: Sequence[TrialFolder],
        wanted: Sequence[TrialFolder],
        providers: Providers | None,
        may_look_on: bool = True,
    ) -> Results:
        """Run the wanted trials. The results, of all, are saved however that ends."""
        bench, config, progress = self._bench, self._study.config, self._progress
        spent = sum(trial.usage.charged_usd for trial in trials)
        budget = Budget(store.manifest.budget_usd if providers else None, spent)
        terms = Terms(providers, config.prices if providers else None, budget, config.outages)
        subscription, manifest, cluster = (
            self.is_subscription(providers),
            store.manifest,
            self._cluster,
        )

        def advance(trial: TrialFolder) -> Setback | None:
            return cluster.advance(trial, terms) if cluster else trial.advance(bench, terms)

        pool = replace(bench, jobs=cluster.jobs) if cluster else bench
        scheduler = Scheduler(pool, terms, subscription, progress, manifest.fits_budget, advance)
        results, listed, next_save = self._results(store.manifest), {}, 0.0

        def keep(record: TrialRecord) -> None:
            listed[record.task, record.arm, record.repeat] = Trial(**record.model_dump())

        def save(compute: Callable[[Results], Results] = tallied) -> Results:
            nonlocal next_save
            started = time.monotonic()
            planned = [trial.spec.key for trial in due(trials, looks)]
            results.trials, results.planned = list(listed.values()), len(planned)
            results.pending = sorted(key for key in planned if key not in listed)
            results.stopped = None if results.complete else scheduler.stopped
            try:
                store.save_results(whole := compute(results))
            except OSError as error:  # the records are enough to write it again
                whole.stopped = f"results.json could not be written: {Setback.of(error)}"
            next_save = started + (time.monotonic() - started) / SHARE_OF_TIME_TO_SAVE
            return whole

        def ended(record: TrialRecord) -> None:
            keep(record)
            progress.trial_ended(record)
            if time.monotonic() > next_save:
                save()

        def goes_on() -> bool:
            if not (looks and may_look_on) or looks.ended or scheduler.stopped:
                return False
            asked = [each for each in save(analysed).primary if each.arm not in results.generated]
            looks.ended = Look.of(looks).reason_to_stop(asked)
            looks.reached += not looks.ended
            store.save_manifest()
            return not looks.ended

        for trial in filter(is_worth_listing, trials):
            keep(trial.record())
        looks, left, is_on = store.manifest.looks, set(wanted), True
        with signals_cancel(bench.cancel):
            try:
                save()
                while is_on:
                    batch = [trial for trial in due(trials, looks) if trial in left]
                    left.difference_update(batch)
                    progress.begin(_stage(batch, results), len(batch))
                    scheduler.run(trials, batch, ended)
                    is_on = goes_on()
                if scheduler.is_full:
                    afforded = {block_of(trial) for trial in trials if trial.attempts}
                    trials = [trial for trial in trials if block_of(trial) in afforded]
                    manifest.order, manifest.fits_budget = [t.spec.key for t in trials], False
                    results.repeats = max(repeat for _, repeat in afforded)
                    store.save_manifest()
            finally:
                final = save(analysed)
                judged = (t for t in trials if t.spec.task.config.judge and t.has_work)
                write_predictions([(*t.spec.key, t.output_folder) for t in judged], store.folder)
                if providers:
                    bench.gateway.wait_for(providers.close())
        return final


def _stage(batch: Sequence[TrialFolder], results: Results) -> str:
    verb = "rehearse" if results.rehearsal else "run"
    stage = f"Trials to {'grade' if all(trial.has_work for trial in batch) else verb}"
    looks = results.looks
    return f"{stage} before look {looks.reached} of {len(looks.tasks)}" if looks else stage
