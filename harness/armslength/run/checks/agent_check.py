"""Free checks in a real sandbox, so that a broken set-up is never mistaken for a failing agent."""

from collections.abc import Mapping

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.agent import Access
from armslength.errors import SetupError
from armslength.sandbox.execution import Command
from armslength.sandbox.layout import WORKSPACE
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import cache_entry, scratch_directory, tail, write_atomically
from armslength.study.config import MEGABYTE, AgentConfig, Limits
from armslength.study.model import TreeHash
from armslength.trees import Entry
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

CHECK_TIMEOUT_S = 120
# `command -v` would name a shell's builtin, such as `true`, and not the program that is run.
NEEDS = """\
need() {
  case $1 in
    */*) [ -f "$1" ] && [ -x "$1" ] && return ;;
    *) (IFS=:; for folder in $PATH; do [ -x "$folder/$1" ] && exit; done; exit 1) && return ;;
  esac
  echo "$1: not found"; exit 1
}
"""
# Where the loader is missing, a shell says only that the program was not found.
BUILD_STARTS = """\
need bash && { "$1" --version || {
  if [ -f /etc/alpine-release ]; then echo "(this is Alpine, which has no glibc)"; fi
  false
}; }"""


def round_trip(workbench: Workbench, spec: SandboxSpec, check: str, *arguments: str) -> str | None:
    """Run a shell check, and send a file in and out. It returns what failed, if anything did."""
    argv = ["sh", "-c", f"{NEEDS}cp sent returned && {check}", "sh", *arguments]
    with (
        signals_cancel(workbench.cancel),
        scratch_directory() as scratch,
        workbench.engine.sandbox(spec, workbench.cancel) as sandbox,
    ):
        sandbox.put({WORKSPACE: {"sent": Entry.of(b"probe")}})
        output = scratch / "output"
        outcome = sandbox.exec(Command(argv, CHECK_TIMEOUT_S, output))
        if outcome.exit_code or outcome.limit:
            return outcome.limit or tail(output) or f"exit status {outcome.exit_code}"
        returned = sandbox.get(f"{WORKSPACE}/returned", scratch / "tar", MEGABYTE)
        if [entry.read() for entry in trees.files(returned).values()] != [b"probe"]:
            return "a file did not come back from the sandbox"
    return None


def prepare_agent(
    workbench: Workbench,
    config: AgentConfig,
    files: TreeHash,
    environments: Mapping[str, Environment],
) -> None:
    """Install the agent's build, and check that it can start in each image."""
    engine = workbench.engine
    agent = AGENTS[config.kind]
    program = agent.argv(config, Access(model=None, token=""))[0]
    if agent.build:
        check = BUILD_STARTS
        remedy = "Use an image with bash and glibc, or exclude each such task in study.toml."
    elif "/" in program and not program.startswith("/"):
        return  # it is in each task's repository
    else:
        check = 'need "$1"'
        remedy = "Correct 'agent.command' in study.toml, or make that file executable."

    failures = {}
    for image in dict.fromkeys(environment.image for environment in environments.values()):
        if agent.build:
            engine.install(agent.build, image)
        passed = cache_entry("started", engine.description, image, files, agent.build, [program])
        if passed.exists() and engine.has_images:  # this machine's own programs may have changed
            continue
        spec = SandboxSpec(
            image, Limits(), workspace={}, agent_files=workbench.trees[files], build=agent.build
        )
        failure = round_trip(workbench, spec, check, program)
        if failure:
            failures[image] = failure
        else:
            write_atomically(passed, "")
    if failures:  # all of them, so that one edit of the study mends it
        raise SetupError(f"{_describe(failures, environments)}{remedy}")


def _describe(failures: Mapping[str, str], environments: Mapping[str, Environment]) -> str:
    """A line for each cause, with its tasks. `failures` are by image."""
    tasks: dict[str, list[str]] = {}
    for task, environment in environments.items():
        if environment.image in failures:
            tasks.setdefault(failures[environment.image], []).append(task)
    lines = ""
    for failure, names in tasks.items():
        where = "every task" if 1 < len(names) == len(environments) else ", ".join(names)
        lines += f"The agent cannot start in the sandbox of {where}: {failure}.\n"
    return lines
