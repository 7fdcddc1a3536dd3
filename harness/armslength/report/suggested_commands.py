"""The commands that a summary suggests, ready to paste into a shell."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.report.arm_names import LAYER, ArmNames
from armslength.report.numbers import round_up
from armslength.results.records import Results

PROGRAM = "armslength"
USUAL_BUDGET_USD = 40
EXPORTED_RESULTS = "armslength-results.json"
# A suggested command asks before it spends, and prints for a person.
UNWANTED_SWITCHES = ("--yes", "-y", "--json")
NARROWING_OPTIONS = ("--task", "--suite")


@dataclass(frozen=True)
class Whereabouts:
    """How the user's shell can reach some results.

    The default is for a document that may be read anywhere. Its commands have no path of this
    machine, and work in the study's folder.
    """

    runs: Sequence[str] = ()  # each run's name or path, as a command takes it
    study: str | None = None  # its path, if that is known: "." for the current folder
    arguments: Sequence[str] = ()  # of the command that has just made the results


@dataclass(frozen=True)
class SuggestedCommand:
    """A line for the shell, and the words that introduce it."""

    purpose: str  # it ends with no colon
    line: str
    writes_report: bool = False


@dataclass(frozen=True)
class NextStep:
    """What to do about a run."""

    advice: str
    command: SuggestedCommand

    @property
    def text(self) -> str:
        """All that stands before the command."""
        return f"{self.advice} {self.command.purpose}:"


class CommandWriter:
    """Writes the commands that act on one set of results."""

    def __init__(self, results: Results, where: Whereabouts) -> None:
        self._results = results
        self._where = where
        self._runs = list(where.runs or results.pooled or [results.run])
        self._started_by = where.arguments[0] if where.arguments else None

    def report(self, purpose: str = "To see the trials in a report") -> SuggestedCommand:
        if self._started_by != "analyze":
            return SuggestedCommand(purpose, _line("report", *self._runs), writes_report=True)
        export = f"{_line(*self._own_arguments(), '--json')} > {EXPORTED_RESULTS}"
        line = f"{export} && {_line('report', EXPORTED_RESULTS)}"
        return SuggestedCommand(purpose, line, writes_report=True)

    @property
    def has_just_run(self) -> bool:
        """Whether the user reads this at the end of the command that made the results."""
        return self._started_by is not None

    def judge(self) -> SuggestedCommand:
        return SuggestedCommand("This opens the pairs in a browser", _line("judge", self._runs[0]))

    def regrade(self, purpose: str, rules_file: str) -> SuggestedCommand:
        return SuggestedCommand(purpose, _line("regrade", self._runs[0], "--rules", rules_file))

    def power(self, sd: float, delta: float, repeats: int) -> SuggestedCommand:
        arms = max(len(self._results.arms), 2)
        line = _line(
            *("power", "--sd", f"{sd:.3g}", "--delta", f"{delta:g}"),
            *("--arms", str(arms), "--repeat", str(repeats)),
        )
        return SuggestedCommand(
            "This plans for work like these tasks. For another difference, change --delta",
            line,
        )

    def summarize_each(self) -> SuggestedCommand:
        line = " && ".join(_line("summarize", run) for run in self._runs)
        return SuggestedCommand("Each run's own summary says how to finish it", line)

    def resume(self, budget_usd: float | None) -> SuggestedCommand:
        words = self._resuming()
        purpose = "This runs only the trials that are missing"
        if budget_usd:
            amount = str(round_up(budget_usd))
            words += ["--budget", amount]
            purpose += f", and raises the total budget to ${amount}"
        return SuggestedCommand(purpose, _line(*words))

    def _resuming(self) -> list[str]:
        results = self._results
        if results.search:
            return ["search", "--resume", results.run, *self._study_option()]
        return ["run", "--resume", self._runs[0] if self._where.study else results.run]

    @property
    def can_reuse(self) -> bool:
        """Whether one run of `run` or `compare` made these results, and another can build on it."""
        results = self._results
        if not results.setup or len(results.runs) > 1 or results.search or results.looks:
            return False
        return self._started_by in (None, "run", "compare") and not results.judging

    @property
    def can_top_up(self) -> bool:
        return self.can_reuse and self._results.sized_by_budget

    def top_up(self, more_usd: float, switches: Sequence[str] = ()) -> SuggestedCommand:
        """A resumed run's budget includes what it has already spent."""
        results = self._results
        words = [*self._resuming(), *switches]
        purpose = "This adds to the run, and buys no stored trial again"
        if more_usd and results.setup and results.setup.model:
            total = (results.cost_usd or results.budget_usd or 0) + round_up(more_usd)
            total = round(total, 0 if total >= USUAL_BUDGET_USD else 2)
            if total == results.budget_usd:  # the same budget again adds nothing
                total += 1
            words += ["--budget", f"{total:.10g}"]
            purpose += ". Its --budget includes what is already spent"
        return SuggestedCommand(purpose, _line(*words))

    def focus(self, more_usd: float, repeats: int) -> SuggestedCommand:
        if self.can_reuse and (more_usd or not self._results.is_focused):
            return self.top_up(more_usd, ["--focus"])
        return self.new_run(
            "This makes a new run that does so",
            budget_usd=more_usd,
            repeats=2 * repeats,
            switches=["--focus"],
        )

    def more_repeats(self, more_usd: float, repeats: int) -> SuggestedCommand:
        if self.can_top_up:
            return self.top_up(more_usd)
        purpose = "This reuses the trials that are stored, and buys only the new repeats"
        return self.new_run(purpose, budget_usd=more_usd, repeats=repeats, switches=["--reuse"])

    @property
    def can_mine_more(self) -> bool:
        """Whether the command that made these results takes more tasks if it is asked to."""
        if self._results.sized_by_budget and not self._has_option("--pins"):
            return bool(self._results.mined)
        return self.repeats_a_comparison

    @property
    def repeats_a_comparison(self) -> bool:
        """Whether a new run is a `compare` that chooses its own commits."""
        if not self._started_by:
            return self._was_plain_comparison
        is_mining = self._started_by == "compare" and bool(self._results.mined)
        return is_mining and not self._has_option("--pins")

    @property
    def _was_plain_comparison(self) -> bool:
        """Whether `compare` in the repository would repeat this run, as far as its results show."""
        results = self._results
        if not (results.setup and results.mined and results.control) or results.checks:
            return False
        if {arm.arm for arm in results.arms} - results.generated.keys() != {results.control, LAYER}:
            return False  # it tested a skill or a plugin, which only its flag names
        is_built_in = isinstance(AGENTS[results.setup.agent], Rehearsable)
        return is_built_in and ArmNames(results).is_absence(results.control)

    def new_run(
        self,
        purpose: str,
        *,
        budget_usd: float | None = None,
        limit: int | None = None,
        repeats: int | None = None,
        switches: Sequence[str] = (),
        without: Collection[str] = (),
    ) -> SuggestedCommand:
        """The same run again, less the options `without`. Other people's results get a report."""
        results = self._results
        setup = results.setup
        if not setup:
            return self.report()
        options = {}
        if limit:
            options["--limit"] = str(limit)
        if repeats:
            options["--repeat"] = str(repeats)
        model = setup.model
        agent = AGENTS[setup.agent]
        if not model and isinstance(agent, Rehearsable):
            model = agent.usual_model
        if model:
            options["--model"] = model
        # A run's own budget may be only its share of a command's, which then stays as it was.
        if model and (budget_usd or not self._has_option("--budget")):
            options["--budget"] = str(
                round_up(budget_usd or results.budget_usd or USUAL_BUDGET_USD)
            )

        if self._started_by:
            words = self._own_arguments(without=[*options, *without])
        elif self._was_plain_comparison:
            words = ["compare", "--agent", setup.agent]
            purpose += " (run it in the repository, with any other options that you used)"
        else:
            words = ["search" if results.search else "run", *self._study_option()]
            words += ["--agent", setup.agent]
            place = "" if self._where.study else "run it in the study's folder; "
            purpose += f" ({place}it covers the whole study, unless you add --arm or --task)"
        if results.lacks_oracle and words[0] == "compare" and "--no-oracle" not in words:
            words.append("--no-oracle")  # a paid run may refuse to go without one unasked
        if repeats:  # these would place them otherwise
            words = [word for word in words if word not in ("--focus", "--until-decided")]
        words += [switch for switch in switches if switch not in words]
        for option, value in options.items():
            words += [option, value]
        return SuggestedCommand(purpose, _line(*words))

    def _study_option(self) -> list[str]:
        study = self._where.study
        return ["--study", study] if study and study != "." else []

    def _has_option(self, option: str) -> bool:
        return any(word.partition("=")[0] == option for word in self._where.arguments)

    def _own_arguments(self, without: Collection[str] = ()) -> list[str]:
        """`without` names options that take a value."""
        kept = []
        words = iter(self._where.arguments)
        for word in words:
            if word in without:
                next(words, None)
            elif word not in UNWANTED_SWITCHES and word.partition("=")[0] not in without:
                kept.append(word)
        return kept


def _line(*arguments: str) -> str:
    return shlex.join([PROGRAM, *arguments])
