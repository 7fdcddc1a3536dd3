"""The caps that keep one looping trial from spending a run's whole budget."""

from armslength.gateway.prices import usual_trial_cost
from armslength.run.planning.solvers import Solver
from armslength.study.config import StudyConfig

SHARE_OF_THE_BUDGET = 0.25
# A trial that meets the cap is graded, so these keep it far above ordinary ones.
TIMES_AN_EVEN_SHARE = 1.5
TIMES_A_USUAL_TRIAL = 10
LEAST_USD = 1.0
LARGEST_SHARE = 0.5


def largest_share(trials: int) -> float:
    """Of the budget, for one trial.

    In a small budget this is not far above an ordinary trial, so one that meets it is not graded.
    """
    return max(LARGEST_SHARE, TIMES_AN_EVEN_SHARE / trials)


def default_trial_budget(
    budget_usd: float, trials: int, solver: Solver, config: StudyConfig
) -> float:
    usual = usual_trial_cost(solver.route.providers, solver.route.model, config.prices) or 0
    cap = max(
        SHARE_OF_THE_BUDGET * budget_usd,
        TIMES_AN_EVEN_SHARE * budget_usd / trials,
        TIMES_A_USUAL_TRIAL * usual,
        LEAST_USD,
    )
    return round(cap, 2)
