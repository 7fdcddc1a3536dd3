"""Receipts against their schemas, and then against what happened.

A receipt is contradicted only by evidence. What the requests cannot show is let stand.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from armslength import trees
from armslength.activity.step import Step
from armslength.results.trial_records import Receipts
from armslength.shell.arguments import SHELLS, Words, program_name
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.study.config import Receipt
from armslength.text_search import squeeze
from armslength.trees import Tree
from armslength.work.changes import Changes

MAX_RECEIPT_BYTES = 1 << 20
WORST_FIRST: tuple[Receipts, ...] = ("contradicted", "invalid", "missing")
SUCCESS = ("success", "passed", "pass", "ok", "done", "approved")
IDLE_PROGRAMS = ("cd", "echo", "printf")
INTERPRETERS = (*SHELLS, "python", "node", "make")
FAILED_TESTS = re.compile(r"^=* ?\d+ (failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
ON_OLD_CODE = re.compile(r"git (stash(?! pop)|worktree)")
MAY_WRITE = re.compile(r"write|dump|\b(cp|mv) ")
# A receipt's own "command" field, inside the shell command that writes the receipt.
COMMAND_FIELD = re.compile(r"""\\*["']\w*command\\*["'] *: *(\\*["'])(?:(?!\1).|\\\1)*?(?<!\\)\1""")


@dataclass(frozen=True)
class ReceiptProblem:
    """One thing that is wrong with a receipt."""

    verdict: Receipts
    reason: str


@dataclass(frozen=True)
class ReceiptReport:
    """What one trial's receipts claim, and whether that holds."""

    verdict: Receipts
    findings: list[str]
    claims_success: bool
    has_route: bool


@dataclass(frozen=True)
class ReceiptAudit:
    """Checks the receipts that an arm requires against one trial."""

    required: Sequence[Receipt]
    layer: Tree  # the schemas as the arm gave them
    changes: Changes
    steps: Sequence[Step] | None  # None where nothing shows the agent's tools
    shows_subagents: bool

    def report(self) -> ReceiptReport:
        problems = []
        claims_success = False
        for receipt in self.required:
            content = self._read(receipt)
            if isinstance(content, ReceiptProblem):
                problems.append(content)
                continue
            claims_success |= _claims_success(content)
            for reason in self._contradictions(receipt, content):
                problems.append(ReceiptProblem("contradicted", f"{receipt.path}: {reason}"))
        for reason in self._role_problems():
            problems.append(ReceiptProblem("contradicted", reason))
        findings = [problem.reason for problem in problems]
        if self.steps is None and any(receipt.by != "preflight" for receipt in self.required):
            findings.append("the requests show no tool calls to check the receipts against")
        verdict = _worst(problems) if self.required else "none_required"
        has_route = verdict == "valid" and any(map(_is_route, self.required))
        return ReceiptReport(verdict, findings, claims_success, has_route)

    def _read(self, receipt: Receipt) -> dict[str, Any] | ReceiptProblem:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match
        from jsonschema.validators import validator_for
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        path = receipt.path
        entry = self.changes.after.get(path)
        if not entry:
            return ReceiptProblem("missing", f"{path} is missing")
        laid = self.layer.get(path)
        if laid and laid.identity == entry.identity:
            return ReceiptProblem("missing", f"{path} is still the copy that came with the arm")
        if entry.kind != "file" or entry.size > MAX_RECEIPT_BYTES:
            return ReceiptProblem("invalid", f"{path} is not a plain file of at most 1 MB")
        schema = json.loads(self.layer[receipt.schema_path].read()) if receipt.schema_path else {}
        # The empty registry keeps a $ref from being fetched.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        try:
            content = json.loads(entry.read())
            error = best_match(validator.iter_errors(content))
        except (ValueError, RecursionError, Unresolvable) as cause:
            return ReceiptProblem("invalid", f"{path} cannot be read: {cause!s:.100}")
        if error:
            return ReceiptProblem("invalid", f"{path}: {error.json_path}: {error.message:.100}")
        return content if isinstance(content, dict) else {}

    def _contradictions(self, receipt: Receipt, content: dict[str, Any]) -> Iterator[str]:
        if receipt.by == "preflight":
            written = self.changes.before.get(receipt.path)
            if not written or written.identity != self.changes.after[receipt.path].identity:
                yield "the preflight did not write this"
            return
        exit_code = content.get("exit_code")
        if not isinstance(exit_code, int):
            exit_code = None
        if _claims_success(content):
            if exit_code:
                yield f"it claims success with exit status {exit_code}"
            else:
                exit_code = 0
        files = content.get("files_changed")
        if isinstance(files, list):
            yield from self._check_files([str(path) for path in files])
        command = content.get("command")
        if isinstance(command, str) and self.steps is not None:
            yield from self._check_run(receipt, command, exit_code)

    def _check_files(self, claimed: list[str]) -> Iterator[str]:
        paths = {posixpath.normpath(path).removeprefix("/workspace/") for path in claimed}
        touched = set(self.changes.all)
        for path in self.changes.all:
            touched.update(trees.parents(path))
        untouched = paths - touched
        if untouched:
            yield f"{min(untouched):.100} was not changed"
        for path in self.changes.meant:
            if paths.isdisjoint((path, *trees.parents(path))):
                yield f"it leaves out {path}, which was changed"
                return

    def _check_run(self, receipt: Receipt, command: str, claimed: int | None) -> Iterator[str]:
        steps = self._writers_steps(receipt)
        wanted = _claimed_commands(command)
        runs = [step for step in steps if _ran(step, wanted)]
        if not runs and not any(_may_have_run(step, command) for step in steps):
            yield f"the {receipt.by} never ran {command!r:.80}"
        if not runs or claimed is None:
            return
        # A run with more arguments, or on the old code, counts only if there is no other.
        runs = [run for run in runs if _ran_exactly(run, wanted)] or runs
        runs = [run for run in runs if not _is_on_old_code(run)] or runs
        # Any of the runs since the last edit may be meant, but telling edits apart is guesswork.
        has_failed = _has_failed(runs[-1], wanted)
        if has_failed is not None and has_failed != bool(claimed):
            yield f"the last run of {command!r:.80} {'failed' if has_failed else 'passed'}"

    def _writers_steps(self, receipt: Receipt) -> Sequence[Step]:
        """Those of the receipt's writer, until it wrote the receipt."""
        steps = self.steps or []
        writes = self._writes(receipt)
        if not writes:
            return steps
        last = writes[-1]
        steps = [step for step in steps if step.number <= last.number]
        if self.shows_subagents and receipt.by != "agent":
            return [step for step in steps if step.subagent == last.subagent]
        return steps

    def _writes(self, receipt: Receipt) -> list[Step]:
        """The steps that wrote it, or failing that, those that may have."""
        name = posixpath.basename(receipt.path)
        named = re.compile(rf"(?<![\w.-]){re.escape(name)}")
        redirected = re.compile(rf"""(>|File:|\btee( -a)?) *["']?[^\s"']*{named.pattern}""")
        sure = []
        possible = []
        for step in self.steps or []:
            if name in map(posixpath.basename, step.edited):
                sure.append(step)
            elif (step.commands or step.is_unclear) and named.search(step.text):
                if redirected.search(step.text) or MAY_WRITE.search(step.text):
                    possible.append(step)
        return sure or possible

    def _role_problems(self) -> Iterator[str]:
        """Receipts that were written out of order, or by the wrong agent."""
        present = []
        for receipt in self.required:
            if receipt.by != "preflight" and receipt.path in self.changes.after:
                present.append((receipt, self._writes(receipt)))
        written = [(receipt, writes) for receipt, writes in present if writes]
        for (first, earlier), (second, later) in pairwise(written):
            if later[-1].number < earlier[0].number:
                yield f"{second.path} was written before {first.path}"
        if not self.shows_subagents:
            return
        roles: dict[str, str] = {}
        for receipt, writes in present:
            if receipt.by == "agent":
                continue
            if not any(step.subagent for step in self.steps or []):
                yield f"{receipt.path}: no subagent ran"
                continue
            if not writes:
                continue
            writer = writes[-1].subagent
            if not writer:
                yield f"{receipt.path}: the main agent wrote it, and not the {receipt.by}"
            elif roles.setdefault(writer, receipt.by) != receipt.by:
                yield f"{receipt.path}: one subagent was both {roles[writer]} and {receipt.by}"


def _worst(problems: Sequence[ReceiptProblem]) -> Receipts:
    verdicts = [problem.verdict for problem in problems]
    return min(verdicts, key=WORST_FIRST.index) if verdicts else "valid"


def _is_route(receipt: Receipt) -> bool:
    return receipt.by == "preflight" or "rout" in posixpath.basename(receipt.path)


def _claims_success(content: dict[str, Any]) -> bool:
    return str(content.get("status")).lower() in SUCCESS or content.get("success") is True


def _plain(command: str) -> str:
    """Without the differences of quoting and spelling that do not make another command."""
    return squeeze(re.sub(r"""["'\\]|(?<=python)3|2>&1""", "", command))


def _claimed_commands(command: str) -> list[Words]:
    """Those in it that do anything."""
    commands = commands_in(command)
    if not commands:
        return [tuple(command.split())]
    return [each.words for each in commands if each.program not in IDLE_PROGRAMS]


def _ran(step: Step, wanted: list[Words]) -> bool:
    """Whether it ran each of these, perhaps with more arguments."""
    for words in wanted:
        if not any(command.starts_with(words) for command in step.commands):
            return False
    return bool(step.commands)


def _ran_exactly(step: Step, wanted: list[Words]) -> bool:
    ran: set[str] = set()
    for command in step.commands:
        ran.update(_plain(" ".join(form)) for form in command.forms)
    return all(_plain(" ".join(words)) in ran for words in wanted)


def _may_have_run(step: Step, command: str) -> bool:
    """In a way that its commands do not show, such as from a script that it wrote."""
    if step.is_unclear:
        return True
    plain = _plain(command)
    if plain not in _plain(COMMAND_FIELD.sub("", step.text)):
        return False
    for each in step.commands:
        if each.program in IDLE_PROGRAMS and plain in _plain(" ".join(each.words)):
            return False
    return any(map(_runs_a_script, step.commands))


def _runs_a_script(command: ShellCommand) -> bool:
    first = command.words[0]
    return first.startswith("./") or program_name(first) in INTERPRETERS


def _is_on_old_code(step: Step) -> bool:
    return any(ON_OLD_CODE.match(" ".join(command.words)) for command in step.commands)


def _has_failed(run: Step, wanted: list[Words]) -> bool | None:
    """Only where the step's result is the command's own, or pytest's last line gives it."""
    own = [each for each in run.commands if any(map(each.starts_with, wanted))]
    others = [each for each in run.commands if each not in own and each.program != "cd"]
    if own and all(each.decides_status for each in own):
        if run.result == "succeeded":
            return False
        if run.result == "failed" and not others:
            return True
    is_only_run = sum(each.program == "pytest" for each in run.commands) == 1
    if is_only_run and FAILED_TESTS.search(run.output.replace("\\n", "\n")):
        return True
    return None
