"""What is left of a search's money and time, once its final evaluation is provided for."""

import math
import time
from dataclasses import dataclass

from armslength.gateway.money import Budget
from armslength.search.search_folder import SearchFolder

ROOM = 1.5  # a layer may be this much dearer or slower than any so far


@dataclass
class Allowance:
    folder: SearchFolder
    author: Budget
    lent_usd: float = 0  # to the attempt that is running

    @property
    def _final_size(self) -> float:
        """Of one of its two arms, in attempts."""
        search = self.folder.state.search
        return len(search.held_out) / len(search.development)

    def _estimate(self, field: str) -> float:
        known = [self.folder.attempts[0], *self.folder.scored]
        return ROOM * max(float(getattr(attempt, field)) for attempt in known)

    def _reserve(self, field: str) -> float:
        start = ROOM * float(getattr(self.folder.attempts[0], field))
        return self._final_size * (start + self._estimate(field))

    @property
    def attempt_usd(self) -> float:
        return self._estimate("cost_usd")

    @property
    def attempt_s(self) -> float:
        return self._estimate("seconds")

    @property
    def unspent_usd(self) -> float:
        spent = self.author.spent + sum(attempt.cost_usd for attempt in self.folder.attempts)
        return (self.folder.state.search.budget_usd or math.inf) - spent

    @property
    def dollars(self) -> float:
        return self.unspent_usd - self.lent_usd - self._reserve("cost_usd")

    @property
    def seconds(self) -> float:
        left = self.folder.state.search.deadline.timestamp() - time.time()
        return left - self._reserve("seconds")

    @property
    def shortage(self) -> str | None:
        """Why no attempt can start."""
        if self.dollars < self.attempt_usd:
            return (
                f"an attempt may cost ${self.attempt_usd:.2f}, and ${max(self.dollars, 0):.2f} "
                "is left beside the final evaluation's share"
            )
        if self.seconds < self.attempt_s:
            return (
                f"an attempt may take {self.attempt_s:.0f} s, and {max(self.seconds, 0):.0f} s "
                "are left beside the final evaluation's share"
            )
        return None

    def lend(self, dollars: float) -> None:
        """The author's own requests may use all that is not lent or reserved."""
        self.lent_usd = dollars
        if self.folder.state.search.budget_usd:
            self.author.limit = max(self.author.spent + self.dollars, 0)
