from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.shared import check_spending, show_results, typed_arguments


def ablate(
    part: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Test only this section, skill or file. Can be repeated."),
    ] = None,
    primary: Annotated[
        str | None,
        Option(metavar="OUTCOME", help="Judge the parts by this check, in place of the pass rate."),
    ] = None,
    check: options.Checks = None,
    rules: options.Rules = None,
    study: options.StudyFolder = None,
    arm: Annotated[
        str | None, Option(metavar="NAME", help="In a study, the arm whose layer to split.")
    ] = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    limit: options.Limit = None,
    pins: options.Pins = None,
    test_command: options.TestCommand = None,
    whole_suite: options.WholeSuite = False,
    package: options.Packages = None,
    install_host: options.InstallHosts = None,
    no_model_prompts: options.NoModelPrompts = False,
    output: options.Output = None,
    repeat: Annotated[
        int | None,
        Option(
            min=1,
            max=10_000,
            metavar="N",
            help="Trials of each mix of parts on each task. By default 1.",
        ),
    ] = None,
    jobs: options.Jobs = None,
    agent: options.Agent = None,
    command: options.AgentCommand = None,
    model: options.Model = None,
    budget: options.Budget = None,
    trial_budget: options.TrialBudget = None,
    price: options.Price = None,
    yes: options.Yes = False,
    sandbox: options.SandboxKind = None,
    image: options.Image = None,
    setup: options.Setup = None,
    secret: options.Secrets = None,
    plugin_copy: options.PluginCopies = None,
    plugin_option: options.PluginOptions = None,
    json: options.Json = False,
) -> None:
    """Find which sections and skills of a layer help.

    It runs mixes of the parts, drops those that show no sign of helping, and tests the trimmed
    layer on other tasks. A part stays if it makes a rule work, or asks for something that was not
    tested. With no --model, it is a free rehearsal.

    \b
    Examples:
      armslength ablate
      armslength ablate --model claude-sonnet-5-5 --budget 200
      armslength ablate --study my-study --arm mine
    """
    from rich.console import Console

    from armslength.report.live_progress import TerminalProgress
    from armslength.report.summary import summarize
    from armslength.report.terminal import show_findings
    from armslength.run.planning.plan import Choices
    from armslength.workbench.opening import EngineChoice, require_git

    require_git()
    from armslength.compare.ablation import ablate_layer
    from armslength.compare.ablation_setup import LayerSource
    from armslength.compare.repository_setup import CompareOptions
    from armslength.generated_study import prices_of
    from armslength.loading.plugin_copies import PluginFlags
    from armslength.mining.mining_options import MiningOptions

    check_spending(model, budget, yes, trial_budget)
    chosen = Choices(
        tasks=task or (),
        suites=suite or (),
        repeats=repeat,
        agent=agent,
        model=model,
        budget_usd=budget,
        trial_budget_usd=trial_budget,
    )
    mining = MiningOptions(
        limit=limit,
        pins=pins,
        image=image,
        test_command=test_command,
        packages=package or (),
        install_hosts=install_host or (),
        whole_suite=whole_suite,
    )
    compare_options = CompareOptions(
        choices=chosen,
        engine=EngineChoice(sandbox, image, jobs),
        mining=mining,
        command=command,
        setup=setup,
        checks=check or (),
        output=output,
        prices=prices_of(model, price),
        secrets=secret or (),
        rules=rules,
        model_prompts=not no_model_prompts,
        plugins=PluginFlags(plugin_copy or (), plugin_option or (), secret or ()),
    )
    source = LayerSource(study, arm, part or (), primary)
    with TerminalProgress(yes) as progress:
        done = ablate_layer(source, compare_options, progress)
    last = done.confirmation or done.parts
    if done.confirmation:
        show_findings(Console(stderr=json), summarize(done.parts.results))
        Console(stderr=json).print()
    arguments = typed_arguments("ablate")
    show_results(
        last.results,
        last.folder,
        json,
        arguments=arguments,
        notes=done.notes,
        document=done.document,
    )
