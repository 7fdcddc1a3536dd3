from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options
from armslength.cli.shared import print_json

KINDS = "harbor, swebench, aec-bench, commit0, programbench or appworld."


def import_(
    kind: Annotated[str, Argument(metavar="KIND", help=KINDS)],
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A folder, a file of rows, or a Hugging Face dataset.")
    ],
    sample: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Import only a random sample of this many tasks."),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The seed for --sample. By default 0.")
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Only tasks whose names match. Can be repeated."),
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="The split of a dataset. By default its test split."),
    ] = None,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="The group to put the tasks in. By default KIND.")
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Add a public benchmark's tasks to a study.

    The study is created if there is none.

    \b
    Examples:
      armslength import swebench SWE-bench/SWE-bench_Verified --sample 50 --seed 7
      armslength import harbor ~/terminal-bench-2 --study my-study
    """
    from armslength.benchmarks.importer import BenchmarkSource
    from armslength.benchmarks.known_benchmarks import IMPORTERS
    from armslength.external.benchmark_import import SKILLS_ARM, Selection, import_into
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.numbers import counted

    root = (study or Path.cwd()).resolve()
    wanted = Selection(task or (), sample, seed, suite)
    with TerminalProgress() as progress:
        done = import_into(root, kind, BenchmarkSource(source, split, progress.notify), wanted)
        for name, reason in done.refused.items():
            progress.warn(f"{name} is left out. Not supported: {reason}")
        if done.benchmark.caveat:
            progress.warn(done.benchmark.caveat)
        if done.want_network:
            progress.warn(
                f"{counted(done.want_network, 'task')} would have the open network in Harbor, and "
                "will have none here. To open it, set allow_hosts or verifier_hosts in study.toml"
            )
        if done.has_skills:
            progress.notify(f"The tasks' own skills are now only in the arm '{SKILLS_ARM}'.")
        message = (
            f"Imported {len(done.tasks)} of {counted(done.benchmark.tasks, 'task')} into {root}. "
            "Run `armslength validate` there to check that each one's reference solution passes."
        )
        if IMPORTERS[kind].needs_docker:
            message += " They need Docker."
        progress.notify(message)
    if json:
        listed = {"tasks": done.tasks, "refused": done.refused}
        print_json({"benchmark": done.benchmark.model_dump(), **listed})
