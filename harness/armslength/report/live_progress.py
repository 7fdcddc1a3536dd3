"""Live progress on standard error: a line for each trial, and in a terminal also a bar."""

import signal
import sys
import threading
import time
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from armslength.errors import InputError
from armslength.report.numbers import and_list, counted, dollars
from armslength.report.sizing import SPEND_ANYWAY, reach
from armslength.report.terminal import describe, describe_layer, describe_rehearsed, say
from armslength.results.trial_records import PartDelivery, TrialRecord
from armslength.run.planning.plan import Plan

NO_TERMINAL = "This spends money, and there is no terminal to ask in. Add --yes."
MAX_LAYERS = 8
# Where no bar can be drawn, a line follows this much silence. Each next one waits twice as long.
FIRST_SILENCE_S = 15.0
LONGEST_SILENCE_S = 60.0


class TerminalProgress:
    """Tells the user what a command is doing, and asks before it spends money."""

    def __init__(self, assume_yes: bool = False) -> None:
        self._console = Console(stderr=True)
        self._assume_yes = assume_yes
        self._proved: set[str] = set()
        self._said: set[str] = set()
        self._warned: set[str] = set()
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._stage = self._bar.add_task("")
        self._started = self._last_said = time.monotonic()
        self._silence_s = FIRST_SILENCE_S
        self._is_asking = False
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._break_silences, daemon=True).start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._ended.set()
        self._bar.live.stop()

    def _say(self, message: str, style: str = "") -> None:
        self._last_said = time.monotonic()
        self._silence_s = FIRST_SILENCE_S
        say(self._console, message, style)

    def _break_silences(self) -> None:
        while not self._ended.wait(FIRST_SILENCE_S / 15):
            now = time.monotonic()
            shows_bar = self._console.is_terminal and self._bar.live.is_started
            if shows_bar or self._is_asking or now - self._last_said < self._silence_s:
                continue
            minutes, seconds = divmod(int(now - self._started), 60)
            line = f"  Still working, after {minutes}:{seconds:02}."
            stage = self._bar.tasks[0]
            if stage.description and not stage.finished:
                line += f" {stage.description}: {stage.completed:.0f} of {stage.total:.0f} done."
            self._last_said = now
            self._silence_s = min(2 * self._silence_s, LONGEST_SILENCE_S)
            say(self._console, line)

    def notify(self, message: str) -> None:
        """Once, since a command of several runs opens the same sandbox for each."""
        if message not in self._said:
            self._said.add(message)
            self._say(message)

    def warn(self, message: str) -> None:
        """Once between two trials, since a command may look at the same layer twice."""
        if message not in self._warned:
            self._warned.add(message)
            self._say(f"warning: {message}", "yellow")

    def begin(self, stage: str, steps: int) -> None:
        self._say(f"{stage}: {steps}")
        self._bar.reset(self._stage, description=stage, total=steps)
        self._bar.start()

    def advance(self) -> None:
        self._bar.advance(self._stage)

    def trial_ended(self, record: TrialRecord) -> None:
        self.advance()
        self._warned.clear()
        stage = self._bar.tasks[0]
        place = f"{stage.completed}/{stage.total}"
        words = describe(record)
        if record.rehearsal:
            place = f"rehearsal {place}"
            words = describe_rehearsed(record)
        line = f"[{place}] {record.task}, {record.arm} #{record.repeat}: {words}"
        self._say(line, "" if record.status == "graded" else "yellow")

    def layer_proved(self, arm: str, parts: list[PartDelivery]) -> None:
        if arm not in self._proved and len(self._proved) < MAX_LAYERS:
            self._proved.add(arm)
            self.notify("\n".join(describe_layer(arm, parts)))

    def confirm(self, plan: Plan, trials: int) -> bool:
        self._bar.live.stop()
        if plan.untested_claim:
            self.warn(plan.untested_claim)
        question = "Run them?"
        if plan.compared and not plan.parts:
            can_show = reach(plan)
            if can_show.has_too_few_tasks:
                self.warn(can_show.words)
            elif not plan.fits_budget:  # then only the costs will tell its size
                self.notify(can_show.words)
            if can_show.is_futile:
                question = SPEND_ANYWAY
        self._say(_describe_spending(plan, trials))
        if plan.largest_share_usd:
            self.notify(
                f"A trial that has spent ${plan.largest_share_usd:.2f} is stopped with no grade, "
                "to leave money for the others. --trial-budget changes that cap."
            )
        elif plan.trial_budget_usd:
            self.notify(
                f"A trial that has spent ${plan.trial_budget_usd:.2f} is stopped, and graded on "
                "what it has done. --trial-budget changes that cap."
            )
        return self.ask(question)

    def ask(self, question: str) -> bool:
        """Before money is spent."""
        self._bar.live.stop()
        if self._assume_yes:
            return True
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError(NO_TERMINAL)
        self._is_asking = True
        self._console.print(Text(f"{question} [y/N] "), end="")
        answer = _read_answer()
        self._last_said = time.monotonic()
        self._is_asking = False
        return answer.strip().lower() in ("y", "yes")


def _read_answer() -> str:
    """Ctrl-C ends the wait, even amid work that would only take note of it."""
    if threading.current_thread() is not threading.main_thread():
        return sys.stdin.readline()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return sys.stdin.readline()
    finally:
        signal.signal(signal.SIGINT, handler)


def _describe_spending(plan: Plan, trials: int) -> str:
    may_be_fewer = plan.looks or plan.fits_budget or plan.focused_rounds
    count = f"up to {trials}" if may_be_fewer else str(trials)
    repeats = counted(plan.repeats, "repeat")
    if plan.focused_rounds:
        repeats += ", and then focused ones"
    factors = (counted(len(plan.arms), "arm"), counted(len(plan.tasks), "task"), repeats)
    if plan.budget_usd:
        limit = f"The budget is {dollars(plan.budget_usd)}."
    else:
        limit = "There is no --budget, so nothing limits the total cost."
    size = f"{'at most ' if plan.fits_budget else ''}{' x '.join(factors)}"
    solvers = and_list([str(solver) for solver in plan.solvers])
    return f"Trials to pay for: {count} (the run has {size}), by {solvers}. {limit}"
