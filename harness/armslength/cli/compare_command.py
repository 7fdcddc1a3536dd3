from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.shared import check_spending, print_json, show_results, typed_arguments
from armslength.errors import InputError

if TYPE_CHECKING:
    from armslength.compare.repository_setup import CompareOptions


def compare(
    without: Annotated[
        str | None,
        Option(
            metavar="PART", help="Compare with the same layer less this section, skill or file."
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="REV|DIR",
            help="Compare with the layer at this git revision, or this other skill or plugin.",
        ),
    ] = None,
    check: options.Checks = None,
    rules: options.Rules = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="GATE",
            help="For CI: exit 1 if the layer hurts (hurts), has a rule kept less often (rules), "
            "does not reach the model (delivery), or grows by more than a ratio (cost=RATIO, "
            "tokens=RATIO).",
        ),
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the summary in Markdown.")
    ] = None,
    limit: options.Limit = None,
    pins: options.Pins = None,
    test_command: options.TestCommand = None,
    whole_suite: options.WholeSuite = False,
    no_oracle: options.NoOracle = False,
    package: options.Packages = None,
    install_host: options.InstallHosts = None,
    skill: Annotated[
        Path | None,
        Option(metavar="DIR", help="Test this skill on prompts, in place of a repository."),
    ] = None,
    plugin: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Test this Claude Code plugin: on prompts, on a study's tasks or on this "
            "repository's. For one of a marketplace's plugins, write NAME@DIR.",
        ),
    ] = None,
    repository: Annotated[
        bool,
        Option("--repository", help="Test --plugin on this repository, even if it has evals."),
    ] = False,
    plugin_copy: options.PluginCopies = None,
    plugin_option: options.PluginOptions = None,
    prompts: Annotated[
        list[Path] | None,
        Option(
            "--prompts",
            "--triggers",
            metavar="FILE",
            help="Prompts for --skill or --plugin: text, Markdown, evals or trigger queries. Can "
            "be repeated. By default its own evals.",
        ),
    ] = None,
    forced: Annotated[
        bool, Option("--forced", help="Also test telling the agent to use the skill.")
    ] = False,
    invoke: Annotated[
        str | None,
        Option(metavar="NAME", help="As --forced, with this skill or command of --plugin."),
    ] = None,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="Test --skill or --plugin on this study's tasks.")
    ] = None,
    task: options.Tasks = None,
    suite: options.Suites = None,
    no_model_prompts: options.NoModelPrompts = False,
    output: options.Output = None,
    repeat: options.Repeats = None,
    focus: options.Focus = False,
    reuse: options.Reuse = False,
    jobs: options.Jobs = None,
    agent: options.Agent = None,
    all_agents: Annotated[
        bool,
        Option("--all-agents", help="Only show which parts of the layer reach which agent. Free."),
    ] = False,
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
    json: options.Json = False,
) -> None:
    """Test this repository's CLAUDE.md or AGENTS.md, a skill or a plugin.

    It makes tasks from the repository's past commits, and runs the agent on each with your
    instructions and without them. With no --model, it is a free rehearsal: a dry run in which a
    script stands in for the model.

    \b
    Examples:
      armslength compare
      armslength compare --model claude-sonnet-5-5 --budget 40
      armslength compare --all-agents
      armslength compare --check 'lint=ruff check .' --package ruff
      armslength compare --against origin/main --fail-on hurts
      armslength compare --skill my-skill --prompts prompts.txt
      armslength compare --skill new --against old --model claude-sonnet-5-5 --budget 10
      armslength compare --plugin my-plugin
    """
    from armslength.report.live_progress import TerminalProgress
    from armslength.run.planning.plan import Choices
    from armslength.workbench.opening import EngineChoice, require_git

    require_git()
    from armslength.compare.plugins.plugin_comparison import PluginComparison
    from armslength.compare.pull_request import FailConditions
    from armslength.compare.repository_arms import layer_contest
    from armslength.compare.repository_layer import compare_layer
    from armslength.compare.repository_setup import CompareOptions
    from armslength.compare.skills.skill_comparison import compare_skill
    from armslength.compare.skills.skill_study import SkillStudy
    from armslength.generated_study import prices_of
    from armslength.loading.plugin_copies import PluginFlags
    from armslength.mining.mining_options import MiningOptions
    from armslength.storage import default_place

    check_spending(model, budget, yes, trial_budget)
    for_repositories: dict[str, object] = {
        "--repository": repository,
        "--without": without,
        "--check": check,
        "--fail-on": fail_on,
        "--summary": summary,
        "--limit": limit,
        "--pins": pins,
        "--test-command": test_command,
        "--whole-suite": whole_suite,
        "--no-oracle": no_oracle,
        "--no-model-prompts": no_model_prompts,
        "--package": package,
        "--install-host": install_host,
    }
    for_prompts = {"--prompts": prompts, "--forced": forced, "--invoke": invoke, "--study": study}
    if all_agents:
        others: dict[str, object] = {"--skill": skill, "--plugin": plugin, "--against": against}
        others |= {"--agent": agent, "--command": command, "--model": model}
        why = "does not go with --all-agents, which only looks at this repository's layer."
        _refuse_any({**others, **for_repositories, **for_prompts}, why)
    elif skill:
        for_plugins = {
            "--plugin": plugin,
            "--invoke": invoke,
            "--plugin-copy": plugin_copy,
            "--plugin-option": plugin_option,
        }
        why = "does not go with --skill DIR. Leave one of them out."
        _refuse_any({**for_repositories, **for_plugins}, why)
    elif plugin:
        _refuse_any({"--without": without}, "does not go with --plugin. Leave one of them out.")
        if any(for_repositories.values()):
            flag = next(flag for flag, value in for_repositories.items() if value)
            why = f"does not go with {flag}, which is for a repository's tasks. Leave one out."
            _refuse_any(for_prompts, why)
    else:
        _refuse_any(for_prompts, "needs --skill DIR or --plugin DIR. Name one, or leave it out.")
    chosen = Choices(
        tasks=task or (),
        suites=suite or (),
        repeats=repeat,
        agent=agent,
        model=model,
        budget_usd=budget,
        trial_budget_usd=trial_budget,
        focus=focus,
        reuse=reuse,
    )
    mining = MiningOptions(
        limit=limit,
        pins=pins,
        image=image,
        test_command=test_command,
        packages=package or (),
        install_hosts=install_host or (),
        whole_suite=whole_suite,
        no_oracle=no_oracle,
    )
    wanted = CompareOptions(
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
    on_prompts = SkillStudy(
        skill or Path(),
        against=Path(against) if against else None,
        prompts=prompts or (),
        study=study,
        forced=forced,
        agent=agent,
        command=command,
        image=image,
        setup=setup,
        prices=wanted.prices,
        secrets=wanted.secrets,
        rules=rules,
    )
    if all_agents:
        _show_all_agents(wanted, json)
        return
    conditions = FailConditions.parse(fail_on or ())
    with TerminalProgress(yes) as progress:
        comparison = PluginComparison.of(plugin, against, wanted, progress) if plugin else None
        if skill:
            _refuse_output_inside(output, skill, on_prompts.against)
            place = output or default_place(skill)
            done = compare_skill(on_prompts, place, chosen, wanted.engine, progress)
        elif (
            comparison
            and not any(for_repositories.values())
            and comparison.has_prompts_or_study(on_prompts)
        ):
            done = comparison.on_prompts(on_prompts, invoke)
        else:
            if comparison:
                _refuse_any(for_prompts, "needs prompts. Add --prompts FILE or --study DIR.")
                contest = comparison.contest
            else:
                contest = partial(layer_contest, part=without, revision=against)
            done = compare_layer(wanted, contest, conditions, progress)
            progress.notify(f"Summary: {done.write_summary(summary)}")
    show_results(
        done.results,
        done.folder,
        json,
        arguments=typed_arguments("compare"),
        notes=done.notes,
        failures=done.failures,
    )


def _show_all_agents(wanted: "CompareOptions", json: bool) -> None:
    from rich.console import Console

    from armslength.compare.agent_reach import check_all_agents
    from armslength.report.live_progress import TerminalProgress
    from armslength.report.terminal import say, show_table

    with TerminalProgress(assume_yes=False) as progress:
        reach = check_all_agents(wanted, progress)
    console = Console(stderr=json)
    table = reach.table()
    show_table(console, table)
    for line in (*table.note.splitlines(), reach.sizes(), "", *reach.problems()):
        say(console, line, wrap=True)
    if json:
        print_json(reach)


def _refuse_any(options: Mapping[str, object], why: str) -> None:
    for option, value in options.items():
        if value:
            raise InputError(f"{option} {why}")


def _refuse_output_inside(output: Path | None, *skills: Path | None) -> None:
    for skill in skills:
        if output and skill and output.resolve().is_relative_to(skill.resolve()):
            raise InputError(f"--output is inside {skill}. Name a folder outside it.")
