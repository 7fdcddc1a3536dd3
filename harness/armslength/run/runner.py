"""A whole run: check, prepare, validate, ask, run the trials, store the results."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from armslength import __version__
from armslength.agents import AGENTS
from armslength.analysis.summary import summarize_arm, summarized
from armslength.errors import InputError
from armslength.gateway.providers import KEY_VARIABLES, Providers, find_accounts
from armslength.gateway.server import Gateway
from armslength.run.plan import Plan
from armslength.run.preflight import prepare_agent
from armslength.run.progress import Progress
from armslength.run.session import EngineChoice, open_bench, require_git, signals_cancel
from armslength.run.store import RunStore, new_run_name
from armslength.run.trial import TrialRunner, TrialSpec
from armslength.run.validate import Validation, validate_tasks
from armslength.run.workbench import Environment, Workbench
from armslength.study.manifest import Manifest, RunManifest, agent_visible_inputs, refuse_drift
from armslength.study.model import Study
from armslength.study.records import Results, Setup, Trial, TrialRecord

MAX_ERRORS_IN_A_ROW = 8
SAVE_EVERY_S = 5.0


def run_study(
    root: Path, study: Study, plan: Plan, choice: EngineChoice, progress: Progress
) -> tuple[Results, Path]:
    require_git()
    frozen = refuse_drift(root, study.inputs)
    providers = _providers(plan, progress) if plan.model else None
    with open_bench(root, study, choice, progress.notify) as bench:
        environments = bench.environments(plan.tasks, study.config.limits)
        prepare_agent(bench, plan.agent, study.agent_files, environments)
        validations = _validate(bench, plan, environments, progress)
        if plan.model and not progress.confirm(plan):
            raise InputError("Nothing was run.")
        order = plan.order()
        run_manifest = RunManifest(
            **Manifest.of(study.inputs).model_dump(),
            run=new_run_name(plan.rehearsal),
            rehearsal=plan.rehearsal,
            frozen=frozen,
            setup=_setup(study, plan, bench, environments),
            order=[(task.name, arm.name, repeat) for task, arm, repeat in order],
        )
        results = Results(
            run=run_manifest.run,
            rehearsal=plan.rehearsal,
            control=study.control,
            repeats=plan.repeats,
            planned=plan.size,
            warnings=[p.split("\n")[0] for v in validations.values() for p in v.problems],
            setup=run_manifest.setup,
            trials=[],
            arms=[summarize_arm(arm.name, [], plan.repeats) for arm in plan.arms],
        )
        specs = [
            TrialSpec(
                task, arm, repeat, environments[task.name], reference,
                plan.agent, study.agent_files, plan.model,
            )
            for task, arm, repeat in order
            if (reference := validations[task.name].reference)
        ]  # fmt: skip
        store = RunStore(root, run_manifest, agent_visible_inputs(study, list(environments)))
        _run_trials(specs, bench, providers, store, results, progress)
    return summarized(results), store.folder


def _providers(plan: Plan, progress: Progress) -> Providers:
    wanted = AGENTS[plan.agent.kind].providers
    if not (accounts := find_accounts(wanted, os.environ)):
        variables = [name for provider in wanted for name in KEY_VARIABLES[provider]]
        raise InputError(f"--model needs a key. Set one of {', '.join(variables)}.")
    for account in accounts.values():
        progress.notify(f"Upstream: {account.describe()}")
    return Providers(accounts)


def _validate(
    bench: Workbench, plan: Plan, environments: Mapping[str, Environment], progress: Progress
) -> dict[str, Validation]:
    """A paid run needs sound tasks. A free one needs only something to grade by."""
    validations = validate_tasks(bench, plan.tasks, environments, not plan.rehearsal, progress)
    flawed = [validation for validation in validations.values() if validation.problems]
    if blocking := [v for v in flawed if plan.model or not v.reference]:
        problems = [problem for validation in blocking for problem in validation.problems]
        raise InputError("\n".join([*problems, "Validation failed, so nothing was run."]))
    for validation in flawed:
        for problem in validation.problems:
            progress.warn(problem)
    return validations


def _setup(
    study: Study, plan: Plan, bench: Workbench, environments: Mapping[str, Environment]
) -> Setup:
    build, engine = AGENTS[plan.agent.kind].build, bench.engine
    return Setup(
        armslength=__version__,
        agent=plan.agent.kind,
        agent_build=build.program if build else None,
        agent_sha256=build.sha256[engine.architecture] if build else None,
        model=plan.model,
        sandbox=engine.name,
        engine=engine.description,
        architecture=engine.architecture,
        images={task: environment.image for task, environment in environments.items()},
        limits=study.config.limits,
        seed=plan.seed,
    )


def _run_trials(
    specs: list[TrialSpec],
    bench: Workbench,
    providers: Providers | None,
    store: RunStore,
    results: Results,
    progress: Progress,
) -> None:
    """Adds each trial to `results` as it ends. They are saved however the run ends."""
    gateway, saved_at = Gateway(), time.monotonic()

    def work(spec: TrialSpec) -> TrialRecord:
        folder = store.trial_folder(spec.task.name, spec.arm.name, spec.repeat)
        trial = TrialRunner(spec, bench, gateway, providers, folder)
        store.save_record(record := trial.run())
        if trial.fatal:
            stop(f"{record.reason}. Check the key, its credit and the model's name")
        return record

    def stop(reason: str) -> None:
        results.stopped = results.stopped or reason
        bench.halt.set()

    def done(spec: TrialSpec, record: TrialRecord) -> None:
        nonlocal saved_at
        results.trials.append(Trial.model_validate(record.model_dump()))
        progress.trial_ended(record)
        recent = results.trials[-MAX_ERRORS_IN_A_ROW:]
        if sum(trial.status == "error" for trial in recent) == MAX_ERRORS_IN_A_ROW:
            if len(results.trials) < len(specs):
                stop(f"{MAX_ERRORS_IN_A_ROW} trials in a row ended in an error")
        if time.monotonic() > saved_at + SAVE_EVERY_S:
            store.save_results(summarized(results))
            saved_at = time.monotonic()

    progress.begin("Trials to rehearse" if results.rehearsal else "Trials to run", len(specs))
    with signals_cancel(bench.cancel), ExitStack() as cleanup:
        cleanup.callback(gateway.close, providers.close if providers else None)
        cleanup.callback(lambda: store.save_results(summarized(results)))
        bench.each(work, specs, done)
        if bench.cancel.is_set() and not results.complete:
            stop("it was interrupted")
