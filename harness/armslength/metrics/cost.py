"""What a trial used, in dollars and in tokens."""

from armslength.results.trial_records import Trial


def compared_cost(trial: Trial) -> float | None:
    """What the trial would cost by itself. Attempts lost to outages are not the arm's doing."""
    if trial.cold_cost_usd is not None:
        return trial.cold_cost_usd
    if trial.cost_usd is None:
        return None
    return round(trial.cost_usd - (trial.retry_cost_usd or 0), 12)


def total_tokens(trial: Trial) -> float | None:
    if trial.tokens is None:
        return None
    return sum(vars(trial.tokens).values())


def turns_taken(trial: Trial) -> int | None:
    """The model's answers, to subagents too."""
    if not trial.models:
        return None
    return sum(use.requests for use in trial.models)
