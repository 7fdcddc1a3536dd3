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
from armslength.agents import all_tools
from armslength.agents.places import any_pattern
from armslength.gateway.conversation import Action
from armslength.results.records import Receipts
from armslength.study.config import Receipt
from armslength.text_search import squeeze
from armslength.trees import Tree
from armslength.work.changes import Changes

MAX_RECEIPT_BYTES = 1 << 20
WORST_FIRST: tuple[Receipts, ...] = ("contradicted", "invalid", "missing")
SUCCESS = ("success", "passed", "pass", "ok", "done", "approved")
SHELLS = re.compile(r"(?i)bash|shell|exec|command|terminal")
FAILED_TESTS = re.compile(r"^=* ?\d+ (failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
ON_OLD_CODE = re.compile(r"\bgit (stash(?! pop)|worktree)")
REDIRECTION = re.compile(r"\d?>+ ?\S+")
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
    actions: Sequence[Action] | None  # None where the requests do not show the agent's tools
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
        if self.actions is None and any(receipt.by != "preflight" for receipt in self.required):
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
        if isinstance(command, str) and self.actions is not None:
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
        runs = self._runs(receipt, command)
        if not runs:
            yield f"the {receipt.by} never ran {command!r:.80}"
            return
        if claimed is None:
            return
        # Any of the runs since the last edit may be meant, but telling edits apart is guesswork.
        code = _exit_code(runs[-1], _plain(command))
        if code is not None and bool(code) != bool(claimed):
            yield f"the last run of {command!r:.80} {'failed' if code else 'passed'}"

    def _runs(self, receipt: Receipt, command: str) -> list[Action]:
        """The calls in which the receipt's writer ran the command, before it wrote the receipt."""
        actions = self.actions or []
        writes = self._writes(receipt)
        if writes:
            actions = actions[: writes[-1] + 1]
            if self.shows_subagents and receipt.by != "agent":
                writer = actions[-1].subagent
                actions = [action for action in actions if action.subagent == writer]
        wanted = set(_simple_commands(command))
        runs = [action for action in actions if _includes(action, wanted)]
        # A run with more arguments, or on the old code, counts only if there is no other.
        exact = [run for run in runs if wanted <= set(_simple_commands(_shell_text(run)))]
        runs = exact or runs
        on_new_code = [run for run in runs if not ON_OLD_CODE.search(_shell_text(run))]
        return on_new_code or runs

    def _writes(self, receipt: Receipt) -> list[int]:
        """The indexes of the actions that wrote it, or failing that, of those that may have."""
        name = rf"(?<![\w.-]){re.escape(posixpath.basename(receipt.path))}"
        writing = re.compile(rf"""(>|File:|\btee( -a)?) *["']?[^\s"']*{name}""")
        sure = []
        possible = []
        for index, action in enumerate(self.actions or []):
            is_shell = SHELLS.search(action.tool) or action.tool in all_tools().patching
            if re.search(name, _written_path(action)) or (is_shell and writing.search(action.text)):
                sure.append(index)
            elif is_shell and re.search(name, action.text) and MAY_WRITE.search(action.text):
                possible.append(index)
        return sure or possible

    def _role_problems(self) -> Iterator[str]:
        """Receipts that were written out of order, or by the wrong agent."""
        present = []
        for receipt in self.required:
            if receipt.by != "preflight" and receipt.path in self.changes.after:
                present.append((receipt, self._writes(receipt)))
        written = [(receipt, writes) for receipt, writes in present if writes]
        for (first, earlier), (second, later) in pairwise(written):
            if later[-1] < earlier[0]:
                yield f"{second.path} was written before {first.path}"
        if not self.shows_subagents:
            return
        actions = self.actions or []
        roles: dict[str, str] = {}
        for receipt, writes in present:
            if receipt.by == "agent":
                continue
            if not any(action.subagent for action in actions):
                yield f"{receipt.path}: no subagent ran"
                continue
            if not writes:
                continue
            writer = actions[writes[-1]].subagent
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


def _simple_commands(script: str) -> list[str]:
    """Those in it that do anything, without their redirections."""
    commands = []
    for written in re.split(r"&&|[;|()\n]", script):
        command = _plain(REDIRECTION.sub("", written))
        if command and not re.match(r"(cd|echo|printf) |#", command):
            commands.append(command)
    return commands


def _includes(action: Action, commands: set[str]) -> bool:
    """Whether it ran each of these simple commands, perhaps with more arguments."""
    if not SHELLS.search(action.tool):
        return False
    ran = _simple_commands(_shell_text(action))
    for command in commands:
        if not any(command in each for each in ran):
            return False
    return True


def _argument(action: Action, names: Sequence[str]) -> str:
    """The first of these that it has. Agents name one argument differently."""
    for name in names:
        if action.arguments.get(name):
            return str(action.arguments[name])
    return ""


def _written_path(action: Action) -> str:
    tools = all_tools()
    return "" if action.tool in tools.read_only else _argument(action, tools.path_arguments)


def _shell_text(action: Action) -> str:
    """What it ran, without any receipt that it wrote: that quotes the command too."""
    text = _argument(action, all_tools().command_arguments) or action.text
    return COMMAND_FIELD.sub("", text)


def _exit_code(run: Action, command: str) -> int | None:
    """Only where the call's status is the command's own, or pytest's last line gives it."""
    text = _plain(_shell_text(run))
    is_alone = re.fullmatch(rf"(cd \S+ && )?{re.escape(command)}", text) and "|" not in command
    if is_alone:
        if run.failed is False:
            return 0
        printed = re.search(any_pattern(all_tools().exit_codes), run.output, re.MULTILINE)
        if printed:
            return int("".join(printed.groups(default="")))
    is_only_run = text.count("pytest") == 1
    if is_only_run and FAILED_TESTS.search(run.output.replace("\\n", "\n")):
        return 1
    return None
