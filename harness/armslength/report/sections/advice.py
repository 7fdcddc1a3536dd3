"""What to do next: one piece of advice, and a command that acts on it."""

from collections.abc import Iterable, Iterator

from armslength.analysis.power import fewest_tasks
from armslength.analysis.pricing import unevenly_priced_tasks
from armslength.metrics.table import metric_named
from armslength.report.arm_names import TRIMMED, ArmNames
from armslength.report.numbers import capitalized, counted
from armslength.report.pilot import trial_cost
from armslength.report.sections.judges import judges_disagree
from armslength.report.sections.more_evidence import MoreEvidence
from armslength.report.sections.rule_advice import KEEP_THE_UNTESTED, broken_rules, edits
from armslength.report.sections.verdicts import against_placebo, checked, quantity
from armslength.report.suggested_commands import (
    NARROWING_OPTIONS,
    CommandWriter,
    NextStep,
)
from armslength.results.figures import DECIDED, Comparison
from armslength.results.records import Results
from armslength.study.task_files import PINS_FILE

ROOM_TO_FINISH = 1.5  # for trials that cost more than those so far
TO_SHARE = "To write a report that you can share"
WITHOUT_ORACLE = (
    "Read the agent's changes in both arms before you choose one: work that costs less, or keeps "
    "more rules, may still be wrong."
)


def control_differs_from_copy(results: Results) -> bool:
    copies = (each for each in results.primary if results.generated.get(each.arm) == "aa")
    return any(each.verdict in DECIDED for each in copies)


def next_step(results: Results, commands: CommandWriter) -> NextStep:
    adviser = _Adviser(results, commands)
    unfinished = adviser.finish_run()
    if unfinished:
        return unfinished
    if results.lacks_oracle:
        return NextStep(" ".join([*edits(results), WITHOUT_ORACLE]), commands.report())
    step = adviser.mend_run() or adviser.act_on_verdicts()
    if control_differs_from_copy(results):  # then no verdict is trusted, a rule's included
        return step
    return _with_edits(step, results, commands)


def _with_edits(step: NextStep, results: Results, commands: CommandWriter) -> NextStep:
    """An edit is free, and comes before any further run."""
    advice = " ".join(edits(results))
    if not advice:
        return step
    if step.command.writes_report:
        return NextStep(f"{step.advice} {advice}", step.command)
    advice += f" As for {quantity(results.analysis.primary)}: {step.advice}"
    if broken_rules(results):
        return NextStep(advice, commands.report("To see where the agent broke each rule"))
    return NextStep(advice, step.command)


class _Adviser:
    """Chooses the advice. A run must be finished, and then sound, before its verdicts count."""

    def __init__(self, results: Results, commands: CommandWriter) -> None:
        self._results = results
        self._commands = commands
        self._names = ArmNames(results)
        self._primary = [each for each in results.primary if each.arm not in results.generated]
        # For advice that may lead a user to drop a layer's text.
        self._caution = f" {KEEP_THE_UNTESTED}" if any(results.layers.values()) else ""

    def _read(self, advice: str) -> NextStep:
        return NextStep(advice, self._commands.report())

    def _decide(self, advice: str) -> NextStep:
        return NextStep(advice, self._commands.report(TO_SHARE))

    def _run_again(self, advice: str, *, without: tuple[str, ...] = ()) -> NextStep:
        return NextStep(advice, self._commands.new_run("Then make a new run", without=without))

    def _run_all_arms(self, advice: str) -> NextStep:
        return NextStep(advice, self._commands.new_run("This runs every arm", without=["--arm"]))

    def finish_run(self) -> NextStep | None:
        results = self._results
        if results.is_excluded:
            advice = "Name a run that is not excluded."
            return NextStep(advice, self._commands.new_run("Or make a new one"))
        has_errors = any(trial.status == "error" for trial in results.kept)
        is_unfinished = has_errors or results.trials_to_run or results.stopped
        if results.setup and is_unfinished and not results.judging:
            return self._resume(has_errors)
        if results.is_blind:
            return NextStep("Judge the pairs, then unblind them.", self._commands.judge())
        if results.rehearsal:
            step = self._run_for_real()
            sentences = dict.fromkeys([*self._before_paying(), step.advice])
            return NextStep(" ".join(sentences), step.command)
        if results.triggers and not results.counted:
            return self._run_again(
                "If the skill was missed or opened wrongly, reword its description, and write new "
                "queries to test it on."
            )
        return None

    def _before_paying(self) -> Iterator[str]:
        """What would stop a paid run."""
        results = self._results
        for arm in dict.fromkeys(each.arm for each in results.kept if each.status == "void"):
            yield f"First mend {self._names.noun(arm)}, which did not reach the model."
        setup = results.setup
        if not setup:
            return
        for summary in results.arms:
            solver = setup.solver(summary.arm)
            if solver.agent != setup.agent and not solver.model:
                yield f"If {solver.agent} cannot use --model, name a `model` in its arm.toml."

    def _run_for_real(self) -> NextStep:
        results = self._results
        purpose = "This spends up to its --budget, and asks first"
        tasks = len({trial.task for trial in results.counted})
        fewest = fewest_tasks(len(results.primary) or 1)
        # An ablation and a search rehearse fewer tasks than they would run.
        if results.parts or results.search:
            return NextStep("Run it with a real model.", self._commands.new_run(purpose))
        if results.lacks_oracle:
            advice = "To compare rules and cost, run it with a real model."
            if tasks < fewest:
                advice += (
                    f" A verdict on a rule takes {fewest} tasks or more, and this had {tasks}."
                )
            without = (*NARROWING_OPTIONS, "--limit") if tasks < fewest else ()
            return NextStep(advice, self._commands.new_run(purpose, without=without))
        if not 0 < tasks < fewest:
            return NextStep(
                "For evidence, run it with a real model.", self._commands.new_run(purpose)
            )
        advice = (
            f"A verdict takes at least {fewest} tasks, and this rehearsal had {tasks}. With enough "
            "tasks, run it with a real model."
        )
        command = self._commands.new_run(purpose, without=(*NARROWING_OPTIONS, "--limit"))
        return NextStep(advice, command)

    def _resume(self, has_errors: bool) -> NextStep:
        results = self._results
        if len(results.runs) > 1:
            return NextStep("Finish the runs that are incomplete.", self._commands.summarize_each())
        if results.stop and results.stop.cause == "budget":
            command = self._commands.resume(self._budget_to_finish())
            return NextStep("Finish the run, with a larger budget.", command)
        advice = "Finish the run."
        if has_errors:
            advice += " If an error above would come again, fix its cause first."
        return NextStep(advice, self._commands.resume(None))

    def _budget_to_finish(self) -> float:
        """A resumed run's budget includes what it has already spent."""
        results = self._results
        if results.search:
            return 2 * (results.search.budget_usd or 1)
        spent = max(results.cost_usd or 0, results.budget_usd or 0)
        each = trial_cost(results)
        if not each:
            return 2 * (spent or 1)
        errors = sum(trial.status == "error" for trial in results.kept)
        return spent + ROOM_TO_FINISH * each * max(results.trials_to_run + errors, 1)

    def mend_run(self) -> NextStep | None:
        results = self._results
        primary = self._primary
        if not primary:
            control = self._names.noun(results.control) if results.control else "a control"
            return self._run_all_arms(f"Run {control} and another arm together, to compare them.")
        if self._nothing_passed():
            return self._read(
                "Every trial failed, or nearly, so these tasks cannot tell the arms apart. Read a "
                "few trials to see whether the set-up works. If it does, add easier tasks."
            )
        is_open = _with_verdict("inconclusive", primary)
        if is_open and results.analysis.primary == "cost" and unevenly_priced_tasks(results):
            return self._run_all_arms("Run the arms together, so that they are priced alike.")
        metric = metric_named(results.analysis.primary)
        if metric.scale == "ratio" and results.complete and not any(c.tasks for c in primary):
            return self._read(f"No {metric.label} is recorded. Use a --model that has a price.")
        if any(map(_suffers_from_gaps, primary)):
            return self._fill_gaps()
        if judges_disagree(results):
            return self._read("The judges' verdicts differ: read the pairs on which they disagree.")
        if control_differs_from_copy(results):
            return self._read("Find what sets the control apart from its copy, and run again.")
        # With no verdict, there is nothing to confirm yet.
        if results.is_calibration and len(is_open) < len(primary):
            advice = (
                "Give the study tasks that the edited layer was not tuned on, in place of these."
            )
            if self._commands.repeats_a_comparison:
                advice += f" List other commits in {PINS_FILE}."
            return self._run_again(advice, without=NARROWING_OPTIONS)
        return None

    def _nothing_passed(self) -> bool:
        """Then even a lower cost is no reason to choose an arm."""
        about_work = [each for each in self._primary if each.ratio is None]
        if any(each.verdict in DECIDED for each in about_work):
            return False
        paired = [each for each in about_work or self._results.comparisons if each.tasks]
        return bool(paired) and all(each.at_floor == each.tasks for each in paired)

    def _fill_gaps(self) -> NextStep:
        results = self._results
        if results.judging and results.complete and results.kept:
            advice = "Some pairs were not judged, and count as missing."
            return NextStep(advice, self._commands.new_run("Judge all the pairs of a new run"))
        if not results.setup:
            return self._read("Some trials have no result. Run those again, and add their rows.")
        return self._run_again("Some trials have no result. Fix the causes that are listed above.")

    def act_on_verdicts(self) -> NextStep:
        results = self._results
        primary = self._primary
        if results.parts:
            return self._read(
                "Keep the parts that help, or that make a rule work. Drop the others only once a "
                "trimmed layer is confirmed on other tasks, as `armslength ablate` does."
                f"{self._caution}"
            )
        lost = _with_verdict("hurts", checked(results))
        if lost and len(primary) < 2 and not _with_verdict("hurts", primary):
            using = self._names.using(lost[0].arm)
            label = metric_named(lost[0].outcome).label
            return self._read(f"Read the trials {using} that failed the {label}.")
        # A change in the pass rate outweighs one in cost or in evidence.
        raw = {each.arm: each.verdict for each in results.comparisons if not each.primary}
        harmless = [each for each in primary if raw.get(each.arm) != "hurts"]
        helping = _with_verdict("helps", harmless)
        if helping:
            return self._adopt(helping)
        gained = _with_verdict("helps", checked(results))
        if gained and results.mined and not _with_verdict("hurts", primary):
            layer = self._names.noun(gained[0].arm)
            label = metric_named(gained[0].outcome).label
            return self._decide(f"Keep {layer} for the {label}, if that is worth its cost.")
        for found in primary:
            if raw.get(found.arm) == "helps":
                return self._run_again(
                    f"{capitalized(self._names.noun(found.arm))} passed more, but that was not "
                    'the question asked. To confirm it, set primary = "oracle" in study.toml.'
                )
        if _with_verdict("inconclusive", harmless):
            return self._without_verdict(_with_verdict("inconclusive", harmless))
        if _with_verdict("equivalent", harmless):
            return self._choose_otherwise()
        fault = "oracle" if "hurts" in raw.values() else results.analysis.primary
        return self._keep_control(metric_named(fault).label)

    def _without_verdict(self, undecided: list[Comparison]) -> NextStep:
        """On work like these tasks. A loss on the tasks themselves is worth a look first."""
        if all(found.verdict_on_these_tasks == "hurts" for found in undecided):
            layer = self._names.noun(undecided[0].arm) if len(undecided) == 1 else "the arms"
            return self._read(
                f"Before you pay for more tasks, see why {layer} did worse on these very ones."
            )
        return MoreEvidence(self._results, self._primary, self._commands).next_step()

    def _adopt(self, helping: list[Comparison]) -> NextStep:
        results = self._results
        if all(self._names.is_told(each.arm) for each in helping):
            return self._run_again(
                "The skill is only shown to help when the agent is told to use it. Reword its "
                "description, so that the agent opens it unasked."
            )
        best = max(helping, key=lambda each: abs(each.delta or 0))
        layer = self._names.noun(best.arm)
        passed = [t for t in results.counted if t.arm == best.arm and t.oracle_pass]
        flagged = sum("tamper" in trial.flags for trial in passed)
        if flagged:
            return self._read(
                f"Before you adopt {layer}, read its {counted(flagged, 'trial')} that passed with "
                "signs of tampering with the tests."
            )
        for found in against_placebo(results):
            if found.arm == best.arm and found.verdict != "helps":
                return self._read(
                    f"Do not credit the content of {layer} yet: it is not shown to beat neutral "
                    "text of the same length."
                )
        if results.departures:
            advice = f"Confirm the gain from {layer} in a run that keeps to its preregistration."
            return NextStep(advice, self._commands.new_run("Undo the departures, and run again"))
        if best.outcome not in (results.comparisons[0].outcome, "preference"):
            return self._decide(
                f"Before you adopt {layer}, check that you could accept the low end of the "
                "interval for its pass rate."
            )
        if any(use.arm == best.arm and use.trials and not use.opened for use in results.firing):
            return self._read(
                f"Before you adopt {layer}, read a few of its trials: no record shows that the "
                "agent opened the skill, so check that the gain comes from it."
            )
        advice = f"Use {layer} for work like these tasks, if the gain is worth its cost."
        if any(arm.trial_cost_usd is None for arm in results.arms):
            advice += " These results do not give that cost."
        if best.arm == TRIMMED:
            advice += self._caution
        return self._decide(advice)

    def _choose_otherwise(self) -> NextStep:
        results = self._results
        if self._primary[0].ratio:
            choice = "pass rate"
        elif any(arm.trial_cost_usd is None for arm in results.arms):
            choice = "cost, once you know each arm's"
        else:
            choice = "cost"
        what = quantity(results.analysis.primary)
        advice = f"Nothing tested improves {what} enough to matter: choose by {choice}."
        return self._decide(advice + self._caution)

    def _keep_control(self, fault: str) -> NextStep:
        control = self._primary[0].control
        if len(self._primary) > 1:
            loser = "the others"
        else:
            loser = self._names.noun(self._primary[0].arm)
        if self._names.is_absence(control):
            choice = f"Work {self._names.using(control)}, or rewrite it.{self._caution}"
        else:
            choice = f"Keep {self._names.noun(control)}."
        advice = f"{choice} Read the trials in which {loser} lost on {fault}."
        failed = [t for t in self._results.counted if t.arm != control and t.oracle_pass is False]
        idle = sum("no_action" in trial.flags for trial in failed)
        if 2 * idle > len(failed):
            advice += " In most failures the agent changed nothing, so see first why it stopped."
        return self._read(advice)


def _suffers_from_gaps(found: Comparison) -> bool:
    return bool(found.withheld or (found.unpaired and found.verdict == "inconclusive"))


def _with_verdict(verdict: str, comparisons: Iterable[Comparison]) -> list[Comparison]:
    return [each for each in comparisons if each.verdict == verdict]
