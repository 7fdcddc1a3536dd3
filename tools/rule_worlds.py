"""Simulated runs with rules and habits, for calibrate.py."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from armslength.analysis.analyse import analysed
from armslength.results.habit_records import Habits
from armslength.results.records import Results
from armslength.results.trial_records import Trial

Rates = tuple[float, float]  # the chances that a rule is kept: in the control, and in other arms
COUNTS = {"turns": 12, "files_read": 5, "lines_changed": 40, "tests_added": 0.7}  # their means
PROGRAMS = 40


@dataclass(frozen=True)
class RuleWorld:
    """The arms differ only in how often they keep the rules, and in running mypy."""

    rules: Sequence[Rates]
    tasks: int = 30
    repeats: int = 1
    arms: int = 2
    comes_up: float = 0.6
    by_task: bool = True  # whether the task decides that a rule comes up. If not, each trial does
    runs_mypy: bool = False  # always in the other arms, and never in the control

    def run(self, random: np.random.Generator) -> Results:
        shape = (self.arms, self.repeats, self.tasks)
        drawn_for = (self.tasks,) if self.by_task else shape
        comes_up = random.random((*drawn_for, len(self.rules))) < self.comes_up
        chances = np.reshape(self.rules, (-1, 2)).T[np.minimum(range(self.arms), 1)]
        is_kept = random.random((*shape, len(self.rules))) < chances[:, None, None]
        kept = np.where(comes_up, is_kept, np.array(None))

        # A task makes some programs likelier, and a long trial has more of everything.
        effort = random.lognormal(0, 0.5, self.tasks) * random.lognormal(0, 0.4, shape)
        usual = random.lognormal(-1.5, 1.2, PROGRAMS) * random.lognormal(
            0, 0.7, (self.tasks, PROGRAMS)
        )
        ran = random.poisson(effort[..., None] * usual) > 0
        counts = random.poisson(effort[..., None] * list(COUNTS.values()))

        trials = []
        for place in np.ndindex(shape):
            arm, repeat, task = place
            programs = [f"program-{number}" for number in np.flatnonzero(ran[place])]
            mypy = ["mypy"] if arm and self.runs_mypy else []
            trial = Trial(
                task=f"task-{task}",
                arm=f"arm-{arm}",
                repeat=repeat + 1,
                status="graded",
                public_pass=None,
                oracle_pass=True,
                rules={f"rule-{number}": each for number, each in enumerate(kept[place])},
                habits=Habits(ran=programs + mypy, succeeded=mypy),
                metrics=dict(zip(COUNTS, counts[place].tolist(), strict=True)),
            )
            trials.append(trial)
        return analysed(Results(run="simulated", rehearsal=False, control="arm-0", trials=trials))
