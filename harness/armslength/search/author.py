"""The agent that writes the layers, in a sandbox of its own."""

import shlex
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS, all_places, known_agents
from armslength.agents.agent import Rehearsable
from armslength.agents.places import SHARED_INSTRUCTIONS, Places
from armslength.errors import Interrupted, SandboxError
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.providers import Providers
from armslength.gateway.scripted import Script
from armslength.results.trial_records import Attempt
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.journal import Journal
from armslength.sandbox.layout import AGENT_FILES, WORKSPACE
from armslength.search.allowance import Allowance
from armslength.search.author_commands import USAGE, AuthorCommands
from armslength.search.evaluation import Evaluator
from armslength.search.feedback import feedback
from armslength.storage import make_folder
from armslength.study.config import AgentKind, Limits, StudyConfig
from armslength.trees import Entry, Tree
from armslength.trial.attempt import run_attempt
from armslength.trial.attempt_files import CHANGES, read_attempt
from armslength.trial.attempt_spec import AttemptSpec, Layer, Treatment
from armslength.trial.endings import ENDINGS
from armslength.workbench.environment import Environment

COMMAND = f"{AGENT_FILES}/bin/search"
MAX_IDLE_STARTS = 3  # in a row with no new attempt, after which it is not started again
BRIEF = """\
Improve an instruction layer, so that a coding agent ({agent}) scores higher on tasks like the
development ones. Your submission will be compared once with the starting layer, on other tasks that
you cannot see. So only what carries over to new tasks counts, and small gains here may be noise.

- /workspace/layer is the layer. Its files/ are laid over each task's repository, and its home/
  over the agent's HOME. In arm.toml you may set `preamble`, which goes before each prompt, and
  nothing else. {instructions}
- /workspace/attempts/N has each attempt's scores, prompts, transcripts and patches. Attempt 0 is
  the starting layer.{reference}

You have these commands, as {command}:

{usage}

An attempt can take long. If the command is cut off, give it again: the same layer is not paid for
twice. A layer that copies a task or a solution is refused. Your own requests count against the
budget. Submit before time or money runs out; otherwise your best attempt is taken.
"""
REFERENCE = f"\n- {AGENT_FILES}/reference has material for you to read."
CONTINUED = (
    "\nYou stopped earlier without submitting. Your attempts so far are in /workspace/attempts.\n"
)
REHEARSED = (
    "Read the whole issue, and the code that it names, before you change anything.",
    "Run the tests when you are done.",
    "Keep the change as small as it can be.",
)


@dataclass(frozen=True)
class Author:
    """The agent that edits the layer and asks for attempts, until it submits one."""

    evaluator: Evaluator
    allowance: Allowance
    commands: AuthorCommands
    config: StudyConfig
    providers: Providers | None

    def work(self) -> None:
        """Start it again and again, until it submits or nothing more can be tried."""
        folder = self.evaluator.folder
        idle_starts = 0
        faults = 0
        while idle_starts < MAX_IDLE_STARTS and self._may_go_on():
            attempts_before = len(folder.attempts)
            ended = self._start(folder.own / f"author/{len(folder.author_starts) + 1}")
            self.commands.finish_pending()
            if self.evaluator.workbench.cancel.is_set():
                raise Interrupted
            if ended.ending == "budget" and self.allowance.shortage:
                return
            policy = ENDINGS[ended.ending]
            if policy.action == "grade" or ended.ending == "budget":
                was_idle = len(folder.attempts) == attempts_before
                idle_starts = idle_starts + 1 if was_idle else 0
                faults = 0
            elif policy.action in ("retry", "pause") and faults < self.config.outages.retries:
                faults += 1
                self._wait_after_fault(ended, faults)
            else:
                message = f"The author cannot go on: {ended.reason}. {policy.advice}"
                raise SandboxError(message.strip())

    @property
    def _tested_agent(self) -> AgentKind:
        """The one that the layers are for. The author may be another."""
        return self.evaluator.folder.state.agent or self.config.agent.kind

    def _may_go_on(self) -> bool:
        return not (self.commands.is_closed() or self.allowance.shortage)

    def _wait_after_fault(self, ended: Attempt, faults: int) -> None:
        self.evaluator.progress.warn(f"the author: {ended.reason}. It is started again")
        now = time.time()
        until = max(ended.retry_at, now + self.config.outages.backoff_s * faults)
        self.evaluator.workbench.wait_until(min(until, now + self.allowance.seconds))

    def _workspace(self) -> Tree:
        """As it was last left, with all that the attempts have shown."""
        folder = self.evaluator.folder
        admitted = [each for each in folder.state.attempts if each.status != "refused"]
        layer = self.evaluator.candidates.start
        if admitted:
            layer = folder.layer(admitted[-1].attempt)
        shown = [feedback(folder, attempt) for attempt in folder.attempts]
        return trees.overlay(self._notes(), *shown, trees.under("layer", layer))

    def _notes(self) -> Tree:
        """The files that it wrote for itself in its earlier starts."""
        written: dict[str, Entry] = {}
        for start in self.evaluator.folder.author_starts:
            if (start / CHANGES).exists() and read_attempt(start).ending != "interrupted":
                with suppress(OSError):  # it can do without its notes
                    written |= read_whole_archive(start / CHANGES)
        notes = {}
        for path, entry in written.items():
            if path.split("/")[0] not in ("layer", "attempts"):
                notes[path] = entry
        return notes

    def _start(self, place: Path) -> Attempt:
        folder = self.evaluator.folder
        spec = self._attempt_spec()
        agent = spec.treatment.program
        script = None
        if isinstance(agent, Rehearsable) and not spec.treatment.model:
            script = self._script(agent)
        journal = Journal(folder.own)
        settings = GatewaySettings(
            upstream=self.providers,
            prices=self.config.prices if self.providers else None,
            budget=self.allowance.author_budget,
            outages=self.config.outages,
            commands=self.commands,
            copy_ledger=partial(journal.add_request, place),
        )
        make_folder(place.parent)
        with journal.writing():
            return run_attempt(
                spec,
                self.evaluator.workbench,
                settings,
                place,
                script=script,
                must_ask_model=agent.is_known,  # a user's program can search without a model
            )

    def _attempt_spec(self) -> AttemptSpec:
        folder = self.evaluator.folder
        workbench = self.evaluator.workbench
        store = workbench.trees
        given = folder.author_files
        client = Entry.of(Path(__file__).with_name("author_client.py").read_bytes(), 0o755)
        treatment = Treatment(
            agent=folder.state.author,
            agent_files=store.add(trees.overlay(given, {"bin/search": client})),
            model=folder.state.search.author_model,
            layer=Layer(files=store.add({}), home=store.add({})),
        )
        prompt = BRIEF.format(
            agent=self._tested_agent,
            instructions=AGENTS[self._tested_agent].reader.advice_to_authors,
            reference=REFERENCE if "reference" in given else "",
            command=COMMAND,
            usage=USAGE,
        )
        if folder.author_starts:
            prompt += CONTINUED
        seconds = max(self.allowance.seconds, 1)
        variables: dict[str, str] = {}
        for agent in known_agents():  # the user's own author may wrap any of them
            variables.update(agent.long_command_variables(seconds))
        environment = Environment(
            image=workbench.engine.resolve_image(None),
            limits=Limits(timeout_s=seconds, all_requests_mb=1 << 14),
            variables=variables,
        )
        return AttemptSpec(treatment, prompt, store.add(self._workspace()), environment)

    def _script(self, agent: Rehearsable) -> Script:
        """A rehearsal: the attempts that are still to be made, and the last one's submission."""
        done = len(self.evaluator.folder.state.attempts)
        commands = [f"{COMMAND} time", f"{COMMAND} budget"]
        choose_file = _choose_instruction_file(AGENTS[self._tested_agent].places)
        for advice in REHEARSED[done:]:
            commands.append(
                f"cd {WORKSPACE}/layer/files; {choose_file}; "
                f"echo {shlex.quote(advice)} >>$f; {COMMAND} attempt --note {shlex.quote(advice)}"
            )
        commands.append(f"{COMMAND} submit {len(REHEARSED)}")
        turns = [[agent.shell(command)] for command in commands]
        return [turns]


def _choose_instruction_file(places: Places) -> str:
    """Shell that sets $f to the layer's file that the tested agent reads, or else to a new one."""
    own = places.main_instructions or (SHARED_INSTRUCTIONS,)
    also_read = [name for name in all_places().main_instructions if places.kind_of(name)]
    names = " ".join([*own, *also_read, own[0]])  # the last is taken if none exists
    return f"for f in {names}; do [ -e $f ] && break; done"
