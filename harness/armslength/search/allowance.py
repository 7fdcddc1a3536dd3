"""What is left of a search's money and time, once its final evaluation is provided for."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from armslength.gateway.money import Budget
from armslength.results.search_records import SearchAttempt
from armslength.search.search_folder import SearchFolder

MARGIN = 1.5  # a layer may be this much dearer or slower than any so far
Resource = Callable[[SearchAttempt], float]  # how much of it an attempt used
MONEY: Resource = attrgetter("cost_usd")
TIME: Resource = attrgetter("seconds")


@dataclass
class Allowance:
    """The money and time that the author and its attempts may still use."""

    folder: SearchFolder
    author_budget: Budget  # for the author's own requests
    held_usd: float = 0  # for the attempt that is running

    def _for_an_attempt(self, used: Resource) -> float:
        known = [self.folder.baseline, *self.folder.scored]
        return MARGIN * max(used(attempt) for attempt in known)

    def _for_the_final_evaluation(self, used: Resource) -> float:
        """It runs the starting layer and the chosen one on the held-out tasks."""
        search = self.folder.state.search
        times_an_attempt = len(search.held_out) / len(search.development)
        starting_layer = MARGIN * used(self.folder.baseline)
        return times_an_attempt * (starting_layer + self._for_an_attempt(used))

    @property
    def attempt_usd(self) -> float:
        return self._for_an_attempt(MONEY)

    @property
    def attempt_s(self) -> float:
        return self._for_an_attempt(TIME)

    @property
    def unspent_usd(self) -> float:
        attempts_usd = sum(attempt.cost_usd for attempt in self.folder.attempts)
        budget_usd = self.folder.state.search.budget_usd or math.inf
        return budget_usd - (self.author_budget.spent + attempts_usd)

    @property
    def dollars(self) -> float:
        return self.unspent_usd - self.held_usd - self._for_the_final_evaluation(MONEY)

    @property
    def seconds(self) -> float:
        left_s = self.folder.state.search.deadline.timestamp() - time.time()
        return left_s - self._for_the_final_evaluation(TIME)

    @property
    def shortage(self) -> str | None:
        """Why no attempt can start."""
        if self.dollars < self.attempt_usd:
            return (
                f"an attempt may cost ${self.attempt_usd:.2f}, and only "
                f"${max(self.dollars, 0):.2f} is left after what the final evaluation needs"
            )
        if self.seconds < self.attempt_s:
            return (
                f"an attempt may take {self.attempt_s:.0f} s, and only "
                f"{max(self.seconds, 0):.0f} s are left after what the final evaluation needs"
            )
        return None

    def hold(self, dollars: float) -> None:
        """Set money aside for a running attempt. The author's own requests may use the rest."""
        self.held_usd = dollars
        if self.folder.state.search.budget_usd:
            self.author_budget.limit = max(self.author_budget.spent + self.dollars, 0)
