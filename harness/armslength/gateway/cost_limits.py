"""The limits on what one attempt spends: its trial's own, and its run's."""

from contextlib import ExitStack

from armslength.errors import Abort
from armslength.gateway.bill import Bill
from armslength.gateway.meter import Meter
from armslength.gateway.money import Budget, TrialCaps
from armslength.gateway.waiting import BudgetWait
from armslength.gateway.wire.wire_values import ServiceTier


class CostLimits:
    """Lets a request go only if every limit has room for it."""

    def __init__(
        self, trial_limit_usd: float | None, caps: TrialCaps, run_budget: Budget, meter: Meter
    ) -> None:
        self._trial_budget = Budget(trial_limit_usd)
        self._caps = caps
        self._run_budget = run_budget
        self._meter = meter
        self._wait = BudgetWait()

    @property
    def waited_s(self) -> float:
        return self._wait.lost_s

    async def reserve(self, bill: Bill, held: ExitStack) -> None:
        """Holds the most that the request could cost until `held` is closed, or raises Abort."""
        # Even with no cap the budget is asked, by which a worker learns that its client is gone.
        at_most = bill.at_most() if self._has_a_cap else 0
        if at_most is None:
            raise _unpriced(bill.missing_price(bill.asked_tier))
        self._check_caps()
        budgets = (
            (self._trial_budget, "cost_limit", "trial's limit"),
            (self._run_budget, "budget", "run's budget"),
        )
        for budget, ending, name in budgets:
            with self._wait.waiting():
                is_held = await budget.hold(at_most)
            if not is_held:
                raise Abort(ending, f"the {name} of ${budget.limit:g} was spent")
            held.callback(budget.release, at_most)

    def charge(self, dollars: float, is_providers_fault: bool) -> None:
        """A request that the provider failed does not count against the trial's own limit."""
        if not is_providers_fault:
            self._trial_budget.charge(dollars)
        self._run_budget.charge(dollars)

    def lack_of_price(self, bill: Bill, tier: ServiceTier) -> Abort | None:
        """No cap can be kept once an answer has come at a tier that has no price."""
        if not self._has_a_cap:
            return None
        name = bill.missing_price(tier)
        return _unpriced(name) if name else None

    @property
    def _has_a_cap(self) -> bool:
        caps = (self._trial_budget.limit, self._run_budget.limit, self._caps.graded_usd)
        return any(cap is not None for cap in caps)

    def _check_caps(self) -> None:
        cap = self._caps.graded_usd
        if cap is not None and self._meter.own_usd >= cap:
            raise Abort("cost_limit", f"the trial's cap of ${cap:.2f} was spent")
        share = self._caps.ungraded_usd
        if share is not None and self._meter.usage.charged_usd >= share:
            raise Abort(
                "budget_share",
                "it spent all that one trial may. Resume, with a larger --budget if it is small",
            )


def _unpriced(name: str | None) -> Abort:
    cause = f"a request needed a price for {name}, and none is known"
    return Abort("unpriced", f'{cause}. Add [prices."{name}"] to study.toml')
