"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option


def _folders_of(parent: str) -> Callable[[Context], list[str]]:
    """For the shell to complete."""

    def names(context: Context) -> list[str]:
        return sorted(
            path.name for path in Path(context.params.get("study") or "").glob(f"{parent}/*/")
        )

    return names


StudyFolder = Annotated[
    Path | None,
    Option("--study", metavar="DIR", help="The study's folder, if it is not the current one."),
]
RunName = Annotated[
    Path | None, Argument(metavar="[RUN]", help="A folder of results/. By default the newest.")
]
Runs = Annotated[
    list[Path] | None,
    Argument(metavar="[RUN]...", help="Runs or results files, to pool. By default the newest."),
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
    bool, Option("--until-decided", help="Stop at a planned look, on a verdict or on futility.")
]
Repeats = Annotated[
    int | None,
    Option(
        "--repeat",
        min=1,
        max=10_000,
        metavar="N",
        help="By default study.toml's; in a rehearsal, 1.",
    ),
]
Agent = Annotated[
    Literal["claude", "codex", "command"] | None, Option("--agent", help="By default study.toml's.")
]
Model = Annotated[
    str | None, Option("--model", metavar="ID", help="The model's full id. This spends money.")
]
Budget = Annotated[
    float | None, Option("--budget", metavar="USD", help="A hard stop for the cost.")
]
TrialBudget = Annotated[
    float | None,
    Option(
        "--trial-budget",
        metavar="USD",
        help="A cap on each trial's cost. By default about a quarter of --budget.",
    ),
]
Price = Annotated[
    str | None,
    Option(
        "--price", metavar="IN,OUT", help="Dollars for a million tokens, if not the list price."
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")]
Setup = Annotated[
    str | None,
    Option("--setup", metavar="COMMAND", help="Run once in the Docker image, to install things."),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="DIR", help="For the study. By default your data folder."),
]
AgentCommand = Annotated[
    str | None, Option("--command", metavar="COMMAND", help="Any program as the agent.")
]
Limit = Annotated[
    int | None, Option("--limit", min=1, metavar="N", help="The most tasks to mine. By default 30.")
]
Pins = Annotated[
    Path | None,
    Option("--pins", metavar="FILE", help="Mine only these commits. By default .armslength-tasks."),
]
TestCommand = Annotated[
    str | None,
    Option("--test-command", metavar="COMMAND", help="In place of pytest. It writes $JUNIT_XML."),
]
WholeSuite = Annotated[
    bool, Option("--whole-suite", help="Make the whole suite the oracle, however slow it is.")
]
Packages = Annotated[
    list[str] | None,
    Option("--package", metavar="NAME", help="One more Python package. Can be repeated."),
]
Checks = Annotated[
    list[str] | None,
    Option("--check", metavar="NAME=COMMAND", help="Run on each finished tree. Can be repeated."),
]
Secrets = Annotated[
    list[str] | None,
    Option(
        "--secret",
        metavar="NAME",
        help="Pass this variable to the agent, and store its value nowhere. Can be repeated.",
    ),
]
Patience = Annotated[
    int, Option(min=1, metavar="N", help="For that policy: attempts with no gain before it stops.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document on standard output.")]
All = Annotated[bool, Option("--all", help="Everything that no other option narrows (default).")]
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
    list[str] | None, Option("--suite", metavar="NAME", help="Only this suite. Can be repeated.")
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, max=256, metavar="N", help="How many to run at a time."),
]
SandboxKind = Annotated[
    Literal["docker", "bubblewrap"] | None,
    Option("--sandbox", help="By default Docker, or bubblewrap where no engine answers."),
]
Image = Annotated[
    str | None,
    Option(
        "--image",
        metavar="IMAGE",
        help="The Docker image for tasks that name none. Also ARMSLENGTH_IMAGE.",
    ),
]
