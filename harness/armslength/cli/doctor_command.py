from dataclasses import asdict
from itertools import chain

from typer import Exit

from armslength.cli import options
from armslength.cli.shared import print_json


def doctor(
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Check that this machine and the study are ready to run.

    For anything that is missing, it says how to get it.

    \b
    Example:
      armslength doctor --sandbox bubblewrap
    """
    from rich.console import Console

    from armslength.external.benchmark_import import readiness
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.terminal import say
    from armslength.run.checks.doctor import examine
    from armslength.workbench.opening import EngineChoice

    console = Console(stderr=json)
    findings = []
    styles = {"ok": "", "note": "yellow", "lack": "red"}
    own = examine(study, EngineChoice(sandbox, image), TerminalProgress().notify)
    for finding in chain(own, readiness()):
        findings.append(finding)
        label = f"{finding.state:6}{finding.subject:13}"
        detail = finding.detail.replace("\n", "\n" + " " * len(label))
        say(console, label + detail, styles[finding.state])
    if json:
        print_json({"findings": list(map(asdict, findings))})
    raise Exit(1 if any(finding.state == "lack" for finding in findings) else 0)
