"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Context, Option


def agent_kinds() -> list[str]:
    from armslength.agents import AGENTS

    return list(AGENTS)


def agent_kind(given: str) -> str:
    if given not in agent_kinds():
        raise BadParameter(f"{given!r} is not one of {', '.join(map(repr, agent_kinds()))}.")
    return given


def host(given: str) -> str:
    from armslength.study.config import checked_host

    try:
        return checked_host(given)
    except ValueError as error:
        raise BadParameter(f"{given!r} is not a host: {error}.") from None


def _folders_of(parent: str) -> Callable[[Context], list[str]]:
    """For the shell to complete."""

    def names(context: Context) -> list[str]:
        study = Path(context.params.get("study") or "")
        return sorted(path.name for path in study.glob(f"{parent}/*/"))

    return names


StudyFolder = Annotated[
    Path | None,
    Option("--study", metavar="DIR", help="The study's folder, if it is not the current one."),
]
RunName = Annotated[
    Path | None, Argument(metavar="[RUN]", help="A run's name or folder. By default the newest.")
]
Runs = Annotated[
    list[Path] | None,
    Argument(
        metavar="[RUN]...",
        help="Runs or results files. Several are pooled. By default the newest run.",
    ),
]
Arms = Annotated[
    list[str] | None,
    Option(
        "--arm",
        metavar="NAME",
        help="Only this arm. Can be repeated.",
        autocompletion=_folders_of("arms"),
    ),
]
UntilDecided = Annotated[
    bool,
    Option(
        "--until-decided",
        help="Check the results at planned points, and stop once a verdict is reached or unlikely.",
    ),
]
Focus = Annotated[
    bool,
    Option(
        "--focus",
        help="Run every task once, and spend the other repeats on tasks whose outcomes vary.",
    ),
]
Reuse = Annotated[
    bool,
    Option(
        "--reuse",
        help="Do not buy again what a run of the last 14 days has stored, such as the control's "
        "trials after an edit to the layer.",
    ),
]
Repeats = Annotated[
    int | None,
    Option(
        "--repeat",
        min=1,
        max=10_000,
        metavar="N",
        help="Trials of each arm on each task. By default the study's, or 1 in a rehearsal.",
    ),
]
Agent = Annotated[
    str | None,
    Option(
        "--agent",
        metavar="KIND",
        parser=agent_kind,
        autocompletion=agent_kinds,
        help="One of claude, codex, opencode and gemini. By default the study's, or claude.",
    ),
]
Model = Annotated[
    str | None,
    Option("--model", metavar="ID", help="The full id of the model to use. This spends money."),
]
Budget = Annotated[
    float | None, Option("--budget", metavar="USD", help="The most to spend in all, in dollars.")
]
TrialBudget = Annotated[
    float | None,
    Option(
        "--trial-budget",
        metavar="USD",
        help="The most that one trial may spend. By default about a quarter of --budget.",
    ),
]
Price = Annotated[
    str | None,
    Option(
        "--price",
        metavar="IN,OUT",
        help="Dollars for a million input and output tokens, if not the list price.",
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")]
Setup = Annotated[
    str | None,
    Option(
        "--setup",
        metavar="COMMAND",
        help="A command that installs what the tasks need. It runs once for each environment.",
    ),
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="DIR",
        help="Where to write the study and its results. By default in your data folder.",
    ),
]
AgentCommand = Annotated[
    str | None,
    Option(
        "--command",
        metavar="COMMAND",
        help="Test this shell command as the agent, in place of a built-in one.",
    ),
]
Limit = Annotated[
    int | None,
    Option(
        "--limit",
        min=1,
        metavar="N",
        help="The most tasks to make from past commits. By default 30.",
    ),
]
Pins = Annotated[
    Path | None,
    Option(
        "--pins",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="Use only the commits that this file lists. By default .armslength-tasks.",
    ),
]
TestCommand = Annotated[
    str | None,
    Option(
        "--test-command",
        metavar="COMMAND",
        help="Run the tests with this, in place of the usual runner. It must write a report to "
        "$JUNIT_XML.",
    ),
]
WholeSuite = Annotated[
    bool,
    Option("--whole-suite", help="Grade each task with the whole test suite, however slow it is."),
]
NoModelPrompts = Annotated[
    bool,
    Option(
        "--no-model-prompts",
        help="Make the tasks' prompts from their commits' words, and do not pay --model for them.",
    ),
]
NoOracle = Annotated[
    bool,
    Option(
        "--no-oracle",
        help="Make tasks that no tests grade, in any language. They show rules and cost, but not "
        "correctness.",
    ),
]
Packages = Annotated[
    list[str] | None,
    Option("--package", metavar="NAME", help="Also install this package. Can be repeated."),
]
InstallHosts = Annotated[
    list[str] | None,
    Option(
        "--install-host",
        metavar="HOST",
        parser=host,
        help="Let the install of dependencies reach this host too, beside your package "
        "registries. Trials stay offline. Can be repeated.",
    ),
]
Checks = Annotated[
    list[str] | None,
    Option(
        "--check",
        metavar="NAME=COMMAND",
        help="Also compare how often this command, such as a linter, passes on the agent's work. "
        "Can be repeated.",
    ),
]
Rules = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Count how often the agent keeps each rule in this file. By default "
        ".armslength-rules.toml, in the repository or the skill's folder.",
    ),
]
Secrets = Annotated[
    list[str] | None,
    Option(
        "--secret",
        metavar="NAME",
        help="Pass this variable to the agent, and store its value nowhere. Can be repeated.",
    ),
]
PluginCopies = Annotated[
    list[Path] | None,
    Option(
        metavar="DIR",
        help="A copy of a plugin that the settings enable, or of its marketplace. Can be repeated.",
    ),
]
PluginOptions = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Set an option that a plugin asks for. Can be repeated."),
]
Patience = Annotated[
    int,
    Option(min=1, metavar="N", help="Attempts with no gain after which the patience policy stops."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document on standard output.")]
All = Annotated[
    bool, Option("--all", help="Use all that no other option leaves out. This is the default.")
]
Tasks = Annotated[
    list[str] | None,
    Option(
        "--task",
        metavar="NAME",
        help="Only this task. Can be repeated.",
        autocompletion=_folders_of("benchmarks"),
    ),
]
Suites = Annotated[
    list[str] | None,
    Option("--suite", metavar="NAME", help="Only this group of tasks. Can be repeated."),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, max=256, metavar="N", help="How many to run at the same time."),
]
SandboxKind = Annotated[
    Literal["docker", "bubblewrap"] | None,
    Option(
        "--sandbox",
        help="What isolates the agent. By default Docker, or bubblewrap if Docker is not running.",
    ),
]
Image = Annotated[
    str | None,
    Option(
        "--image",
        metavar="IMAGE",
        help="The Docker image for tasks that name none. Also ARMSLENGTH_IMAGE.",
    ),
]
