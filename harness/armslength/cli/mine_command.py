from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options
from armslength.cli.shared import check_spending, print_json


def mine(
    repository: Annotated[Path, Argument(metavar="REPO", help="A git repository on this machine.")],
    limit: options.Limit = None,
    pins: options.Pins = None,
    test_command: options.TestCommand = None,
    whole_suite: options.WholeSuite = False,
    no_oracle: options.NoOracle = False,
    package: options.Packages = None,
    install_host: options.InstallHosts = None,
    image: options.Image = None,
    setup: options.Setup = None,
    plugin_copy: options.PluginCopies = None,
    model: Annotated[
        str | None, Option(metavar="ID", help="A model to rewrite the prompts. This spends money.")
    ] = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Add tasks made from a repository's past commits to a study.

    The study is created if there is none.

    \b
    Example:
      mkdir my-study && cd my-study && armslength mine ~/project --limit 20
    """
    from armslength.report.live_progress import TerminalProgress
    from armslength.workbench.opening import EngineChoice, require_git

    require_git()
    from armslength.loading.plugin_copies import PluginFlags
    from armslength.mining.add_tasks import mine_into
    from armslength.mining.mining_options import MiningOptions

    check_spending(model, budget, yes)
    wanted = MiningOptions(
        limit=limit,
        pins=pins,
        image=image,
        test_command=test_command,
        packages=package or (),
        install_hosts=install_host or (),
        whole_suite=whole_suite,
        no_oracle=no_oracle,
    )
    root = (study or Path.cwd()).resolve()
    choice = EngineChoice(sandbox, image, jobs)
    plugins = PluginFlags(plugin_copy or ())
    with TerminalProgress(yes) as progress:
        mined = mine_into(root, repository, wanted, setup, model, budget, choice, progress, plugins)
        progress.notify(f"Study: {root}. dropped.txt there says why any commit was not used.")
    if json:
        tasks = [{"task": each.name, "commit": each.change.commit.hexsha} for each in mined.kept]
        dropped = {reason: len(commits) for reason, commits in mined.dropped.items()}
        print_json({"tasks": tasks, "dropped": dropped})
