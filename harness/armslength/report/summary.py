"""What every report says of a run, in words. The terminal, Markdown, HTML and paper draw it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted
from armslength.report.sections import verdicts
from armslength.report.sections.advice import next_step
from armslength.report.sections.arm_differences import differences_table
from armslength.report.sections.caveat import Caveat
from armslength.report.sections.caveats import caveats
from armslength.report.sections.habit_findings import habit_count
from armslength.report.sections.judges import judge_findings
from armslength.report.sections.layer_cost import layer_cost
from armslength.report.sections.rule_advice import how_to_get_rules
from armslength.report.sections.search_attempts import search_tables
from armslength.report.sections.skill_findings import skill_findings
from armslength.report.sections.verdicts import Conclusion
from armslength.report.sections.without_oracle import no_oracle_notice
from armslength.report.suggested_commands import (
    CommandWriter,
    NextStep,
    SuggestedCommand,
    Whereabouts,
)
from armslength.report.tables.arm_tables import arms_table
from armslength.report.tables.bug_tables import planted_tables
from armslength.report.tables.change_tables import change_tables
from armslength.report.tables.rule_tables import may_show_conduct
from armslength.report.tabular import Table
from armslength.results.records import Results

ANYWHERE = Whereabouts()


@dataclass(frozen=True)
class Summary:
    """A run's answer, what else it found, what to beware of, and what to do next."""

    title: str
    answers: list[Conclusion]  # one for each primary comparison, or one that says why there is none
    tables: list[Table]  # the brief ones; the report and the paper have fuller tables
    changes: list[Table]  # what each layer changed in what the agent does
    findings: list[str]
    grave_caveats: list[Caveat]  # they change what the answers mean, and stand beside them
    caveats: list[Caveat]
    tip: SuggestedCommand | None  # how to learn more from the same trials, if there is a way
    next_step: NextStep

    @property
    def statements(self) -> list[str]:
        """All that the run shows about its arms."""
        answered = [answer.text for answer in self.answers if answer.comparison]
        return [*answered, *self.findings]

    @property
    def caveat_lines(self) -> list[str]:
        """All caveats as plain text, with their details indented."""
        lines = []
        for caveat in (*self.grave_caveats, *self.caveats):
            lines.append(caveat.text)
            lines += [f"  {detail}" for detail in caveat.details]
        return lines


def summarize(results: Results, where: Whereabouts = ANYWHERE) -> Summary:
    every_caveat = list(caveats(results))
    commands = CommandWriter(results, where)
    changes = change_tables(results)
    step = next_step(results, commands)
    return Summary(
        title=_title(results),
        answers=_answers(results),
        tables=_tables(results),
        changes=changes,
        findings=[*_findings(results), *_habits_if_untold(results, changes)],
        grave_caveats=[caveat for caveat in every_caveat if caveat.is_grave],
        caveats=[caveat for caveat in every_caveat if not caveat.is_grave],
        tip=_tip(results, commands, step),
        next_step=step,
    )


def _tip(results: Results, commands: CommandWriter, step: NextStep) -> SuggestedCommand | None:
    if not results.rehearsal:
        return how_to_get_rules(results, commands)
    if commands.has_just_run and not (results.is_blind or step.command.writes_report):
        return commands.report()
    return None


def _title(results: Results) -> str:
    if len(results.runs) > 1:
        name = counted(len(results.pooled), "run")
    elif results.rehearsal:
        name = f"Rehearsal {results.run}"
    elif results.setup:
        name = f"Run {results.run}"
    else:
        name = f"Results from {results.run}"
    setup = results.setup
    if not setup:
        return name
    parts = [solver.program for solver in results.solvers]
    if not results.rehearsal:
        parts += [solver.model for solver in results.solvers if solver.model]
    return f"{name} ({', '.join(dict.fromkeys([*parts, setup.engine]))})"


def _answers(results: Results) -> list[Conclusion]:
    if not results.lacks_oracle or results.is_excluded:
        return _verdicts(results)
    if results.rehearsal:
        return [*_verdicts(results), no_oracle_notice(results)]
    if results.primary or results.is_blind:  # the study names another outcome
        return [no_oracle_notice(results), *_verdicts(results)]
    return [no_oracle_notice(results)]


def _verdicts(results: Results) -> list[Conclusion]:
    if results.rehearsal:
        return [_rehearsal_notice(results)]
    if results.is_excluded:
        return [Conclusion("No verdict: this run is excluded", "study.toml leaves it out.")]
    is_graded = any(arm.graded for arm in results.arms)
    if is_graded and results.primary:
        return [verdicts.finding(found, results) for found in results.primary]
    if results.is_blind:
        return [_awaiting_judges(results)]
    if results.triggers and not results.counted:
        detail = "This run only measures whether the agent opens the skill when it should."
        return [Conclusion("No verdict on the agent's work", detail)]
    if not is_graded:
        return [Conclusion("No verdict: no graded trial counts")]
    return [Conclusion("No verdict: no arm is compared with a control")]


def _rehearsal_notice(results: Results) -> Conclusion:
    tested = [arm.arm for arm in results.arms if arm.arm != results.control]
    subject = ArmNames(results).noun(tested[0]) if len(tested) == 1 else "any arm"
    detail = "A script stood in for the model, so the figures only show that the study can run."
    if any(trial.oracle_pass is False for trial in results.counted):
        detail += (
            " Expect failures, even in most trials: the script hands in known wrong fixes on "
            "purpose, in all arms alike, for the hidden tests to catch."
        )
    return Conclusion(f"REHEARSAL: this free dry run is no evidence about {subject}", detail)


def _awaiting_judges(results: Results) -> Conclusion:
    tasks = len({trial.task for trial in results.counted})
    return Conclusion(
        "No verdict until the run is judged and unblinded",
        f"The outputs of {counted(tasks, 'task')} are paired, for a person or a model to choose "
        "the better of each pair without knowing which is which. Until then, no rule or habit is "
        "shown, since it could tell a judge whose an output is.",
    )


def _tables(results: Results) -> list[Table]:
    tables = []
    has_figures = results.counted or not (results.triggers or results.is_excluded)
    if has_figures and not results.parts:  # one mix against another answers nothing
        arms = arms_table(results, is_brief=True)
        names = ArmNames(results).key() or _meaning_of_the_control(results)
        legend = filter(None, (_meaning_of_a_pass(results), arms.note, names))
        if len(arms.headings) > 1:  # it has more than the arms' names
            tables.append(replace(arms, note=" ".join(legend)))
    tables += filter(None, [differences_table(results)])
    tables += planted_tables(results)[:2]  # each bug is left to the report
    tables += search_tables(results)
    return tables


def _meaning_of_a_pass(results: Results) -> str:
    if not results.setup:
        return (
            "These results were made elsewhere. armslength compared them, and did not check them."
        )
    trial = "An arm is one set-up of the agent, and a trial is one try at one task"
    if any(arm.oracle_graded for arm in results.arms):
        return f"{trial}. It passes if the task's hidden tests pass."
    return f"{trial}."


def _meaning_of_the_control(results: Results) -> str | None:
    if not results.control or len(results.arms) < 2:
        return None
    return f"{results.control!r} is the control: the arm that the others are compared with."


def _habits_if_untold(results: Results, changes: list[Table]) -> list[str]:
    """A table's note says how many habits were compared."""
    if changes or results.rehearsal or not (results.habits and may_show_conduct(results)):
        return []
    return [habit_count(results.habits)]


def _findings(results: Results) -> Iterator[str]:
    if results.is_excluded:
        return
    if results.rehearsal:
        yield from judge_findings(results)
        yield from skill_findings(results)
        return
    for found in verdicts.headlines(results):
        if not found.primary:
            yield verdicts.sentence(found, results)
    if results.parts:
        return
    yield from layer_cost(results)  # near the table of changes, which it explains
    for found in (*verdicts.checked(results), *verdicts.on_columns(results)):
        yield verdicts.sentence(found, results)
    yield from judge_findings(results)
    yield from skill_findings(results)
    for found in verdicts.against_placebo(results):
        yield verdicts.sentence(found, results)
    for line in (verdicts.claim_sentence(results), verdicts.side_effects(results)):
        if line:
            yield line
