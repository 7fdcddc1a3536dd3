"""The cap that keeps one looping trial from spending a run's whole budget."""

from armslength.gateway.prices import usual_trial_cost
from armslength.gateway.wire import Provider
from armslength.study.config import StudyConfig

SHARE_OF_THE_BUDGET = 0.25
# A trial that meets the cap is graded, so these keep it far above ordinary ones.
TIMES_AN_EVEN_SHARE = 1.5
TIMES_A_USUAL_TRIAL = 10
LEAST_USD = 1.0


def default_trial_budget(
    budget_usd: float, trials: int, providers: tuple[Provider, ...], model: str, config: StudyConfig
) -> float | None:
    """None if the study has a limit of its own."""
    if config.limits.cost_usd:
        return None
    usual = usual_trial_cost(providers, model, config.prices) or 0
    cap = max(
        SHARE_OF_THE_BUDGET * budget_usd,
        TIMES_AN_EVEN_SHARE * budget_usd / trials,
        TIMES_A_USUAL_TRIAL * usual,
        LEAST_USD,
    )
    return round(cap, 2)
