"""Free checks in a real sandbox, so that a broken set-up is never mistaken for a failing agent."""

from collections.abc import Mapping, Sequence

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


def round_trip(workbench: Workbench, spec: SandboxSpec, check: str, *arguments: str) -> str | None:
    """Run a shell check where a file must also go in and come back. Say what failed, if any."""
    argv = ["sh", "-c", f"{NEEDS}cp sent returned && {check}", "sh", *arguments]
    with (
        signals_cancel(workbench.cancel),
        scratch_directory() as scratch,
        workbench.engine.sandbox(spec, workbench.cancel) as sandbox,
    ):
        sandbox.put({WORKSPACE: {"sent": Entry.of(b"probe")}})
        outcome = sandbox.exec(Command(argv, 120, output := scratch / "output"))
        if outcome.exit_code or outcome.limit:
            return outcome.limit or tail(output) or f"exit status {outcome.exit_code}"
        returned = sandbox.get(f"{WORKSPACE}/returned", scratch / "tar", MEGABYTE)
        whole = [entry.read() for entry in trees.files(returned).values()] == [b"probe"]
    return None if whole else "a file did not come back from the sandbox"


def prepare_agent(
    workbench: Workbench,
    config: AgentConfig,
    files: TreeHash,
    environments: Mapping[str, Environment],
) -> None:
    agent = AGENTS[config.kind]
    if agent.build:
        workbench.engine.install(agent.build)
    program: Sequence[str] = agent.argv(config, Access(None, ""))[:1]
    if agent.build:
        check = 'need bash && "$1" --version'
        remedy = "Use an image with bash and glibc."
    elif "/" in program[0] and not program[0].startswith("/"):
        return  # it is in each task's repository
    else:
        check = 'need "$1"'
        remedy = "Correct 'agent.command' in study.toml, or make that file executable."
    for image, task in {e.image: task for task, e in environments.items()}.items():
        spec = SandboxSpec(
            image, Limits(), {}, agent_files=workbench.trees[files], build=agent.build
        )
        passed = cache_entry(
            "started", workbench.engine.description, image, files, agent.build, program
        )
        if passed.exists() and workbench.engine.has_images:  # only an image cannot change
            continue
        if failure := round_trip(workbench, spec, check, *program):
            raise SetupError(
                f"The agent cannot start in the sandbox of {task}: {failure}. {remedy}"
            )
        write_atomically(passed, "")
