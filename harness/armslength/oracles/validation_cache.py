"""Validation is slow, so its results are kept until the task, its environment or we change."""

from dataclasses import replace
from pathlib import Path

from armslength.errors import ServiceFailed
from armslength.oracles.oracle import Oracle
from armslength.oracles.validation import Problem, Validation
from armslength.storage import cache_entry, scratch_directory, write_atomically
from armslength.study.written import harness_digest


def oracle_cache_entry(kind: str, oracle: Oracle, *more: object) -> Path:
    """For a result that depends on this oracle, and on `more`."""
    task = oracle.task
    if task.config.commit:  # its tests never see its prompt, which a model may write later
        task = replace(task, issue="", config=task.config.model_copy(update={"prompt_by": None}))
    return cache_entry(kind, harness_digest(), task, oracle.environment, *more)


def validate_task(oracle: Oracle, thorough: bool, keeps_failure: bool = False) -> Validation:
    """A failure may come from the machine, so it is tried again unless `keeps_failure`."""
    if not oracle.task.has_oracle:  # nothing runs, so there is nothing to keep
        return _validate(oracle, thorough)
    entry = oracle_cache_entry("validated", oracle)
    if entry.exists():
        earlier = Validation.model_validate_json(entry.read_bytes())
        is_thorough_enough = earlier.thorough or not thorough
        if is_thorough_enough and (keeps_failure or not earlier.problems):
            return earlier.model_copy(update={"cached": True})
    validation = _validate(oracle, thorough)
    if keeps_failure or not validation.problems:
        write_atomically(entry, validation.model_dump_json())
    return validation


def _validate(oracle: Oracle, thorough: bool) -> Validation:
    name = oracle.task.name
    with scratch_directory() as scratch:
        try:
            return oracle.validate(thorough, scratch)
        except ServiceFailed as error:
            problem = Problem("service_fails", f"benchmarks/{name}: {error}")
            return Validation(task=name, thorough=thorough, problems=[problem], can_grade=False)
