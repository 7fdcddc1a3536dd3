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
EXIT_CODE = re.compile(
    r'\AExit code (\d+)|^Process exited with code (\d+)|"exit_code": ?(\d+)', re.M
)
FAILED_TESTS = re.compile(r"^=* ?\d+ (failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
ON_OLD_CODE = re.compile(r"\bgit (stash(?! pop)|worktree)")
Problem = tuple[Receipts, str]


@dataclass(frozen=True)
class ReceiptReport:
    verdict: Receipts
    findings: list[str]
    claims_success: bool
    has_route: bool


@dataclass(frozen=True)
class ReceiptAudit:
    required: Sequence[Receipt]
    layer: Tree  # the schemas as the arm gave them
    changes: Changes
    actions: Sequence[Action] | None  # None where the requests do not show the agent's tools
    shows_subagents: bool

    def report(self) -> ReceiptReport:
        problems, claims = list[Problem](), False
        for receipt in self.required:
            content = self._read(receipt)
            if isinstance(content, tuple):
                problems.append(content)
                continue
            claims |= _claims_success(content)
            for reason in self._contradictions(receipt, content):
                problems.append(("contradicted", f"{receipt.path}: {reason}"))
        problems += [("contradicted", reason) for reason in self._role_problems()]
        verdicts = {verdict for verdict, _ in problems}
        verdict: Receipts = next((v for v in WORST_FIRST if v in verdicts), "valid")
        findings = [reason for _, reason in problems]
        if self.actions is None and any(r.by != "preflight" for r in self.required):
            findings.append("the requests show no tool calls to check the receipts against")
        is_route = (
            r.by == "preflight" or "rout" in posixpath.basename(r.path) for r in self.required
        )
        return ReceiptReport(
            verdict if self.required else "none_required",
            findings,
            claims,
            verdict == "valid" and any(is_route),
        )

    def _read(self, receipt: Receipt) -> dict[str, Any] | Problem:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match
        from jsonschema.validators import validator_for
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        if not (entry := self.changes.after.get(receipt.path)):
            return "missing", f"{receipt.path} is missing"
        laid = self.layer.get(receipt.path)
        if laid and laid.identity == entry.identity:
            return "missing", f"{receipt.path} is as the arm laid it"
        if entry.kind != "file" or entry.size > MAX_RECEIPT_BYTES:
            return "invalid", f"{receipt.path} is not a plain file of at most 1 MB"
        schema = json.loads(self.layer[receipt.schema_path].read()) if receipt.schema_path else {}
        # The empty registry keeps a $ref from being fetched.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        try:
            error = best_match(validator.iter_errors(content := json.loads(entry.read())))
        except (ValueError, RecursionError, Unresolvable) as cause:
            return "invalid", f"{receipt.path} cannot be read: {cause!s:.100}"
        if error:
            return "invalid", f"{receipt.path}: {error.json_path}: {error.message:.100}"
        return content if isinstance(content, dict) else {}

    def _contradictions(self, receipt: Receipt, content: dict[str, Any]) -> Iterator[str]:
        if receipt.by == "preflight":
            written = self.changes.before.get(receipt.path)
            if not written or written.identity != self.changes.after[receipt.path].identity:
                yield "the preflight did not write this"
            return
        exit_code = content.get("exit_code")
        success = _claims_success(content)
        if success and isinstance(exit_code, int) and exit_code:
            yield f"it claims success with exit status {exit_code}"
        if isinstance(claimed := content.get("files_changed"), list):
            yield from self._check_files([str(path) for path in claimed])
        if isinstance(command := content.get("command"), str) and self.actions is not None:
            claimed_code = exit_code if isinstance(exit_code, int) else 0 if success else None
            yield from self._check_run(receipt, command, claimed_code)

    def _check_files(self, claimed: list[str]) -> Iterator[str]:
        paths = {posixpath.normpath(path).removeprefix("/workspace/") for path in claimed}
        touched = {
            *self.changes.all,
            *(p for path in self.changes.all for p in trees.parents(path)),
        }
        if untouched := sorted(paths - touched):
            yield f"{untouched[0]!s:.100} was not changed"
        unnamed = (p for p in self.changes.meant if paths.isdisjoint((p, *trees.parents(p))))
        if left_out := next(unnamed, None):
            yield f"it leaves out {left_out}, which was changed"

    def _check_run(self, receipt: Receipt, command: str, claimed: int | None) -> Iterator[str]:
        actions, writes = self.actions or [], self._writes(receipt)
        steps = _steps(command)
        runs = [
            action
            for action in actions[: writes[-1] + 1 if writes else None]
            if SHELLS.search(action.tool)
            and all(any(step in ran for ran in _steps(_shell_text(action))) for step in steps)
        ]
        if self.shows_subagents and receipt.by != "agent" and writes:
            runs = [run for run in runs if run.subagent == actions[writes[-1]].subagent]
        # A run with more arguments, or on the old code, speaks only if there is no other.
        runs = [run for run in runs if set(steps) <= set(_steps(_shell_text(run)))] or runs
        runs = [run for run in runs if not ON_OLD_CODE.search(_shell_text(run))] or runs
        if not runs:
            yield f"the {receipt.by} never ran {command!r:.80}"
        # Any of the runs since the last edit may be meant, but telling edits apart is guesswork.
        elif claimed is not None and (code := _exit_code(runs[-1], _plain(command))) is not None:
            if bool(code) != bool(claimed):
                yield f"the last run of {command!r:.80} {'failed' if code else 'passed'}"

    def _writes(self, receipt: Receipt) -> list[int]:
        """The places among the actions of those that wrote it, or failing that, named it."""
        name = rf"(?<![\w.-]){re.escape(posixpath.basename(receipt.path))}"
        writing = re.compile(rf"""(>|File:|\btee( -a)?) *["']?[^\s"']*{name}""")
        sure, possible = [], []
        for place, action in enumerate(self.actions or []):
            target = str(action.arguments.get("file_path")) if action.tool != "Read" else ""
            is_shell = SHELLS.search(action.tool) or action.tool == "apply_patch"
            if re.search(name, target) or (is_shell and writing.search(action.text)):
                sure.append(place)
            elif is_shell and re.search(name, action.text):
                possible += [place] if re.search(r"write|dump|\b(cp|mv) ", action.text) else []
        return sorted(sure or possible)

    def _role_problems(self) -> Iterator[str]:
        actions = self.actions or []
        present = [r for r in self.required if r.by != "preflight" and r.path in self.changes.after]
        written = [(r, places) for r in present if (places := self._writes(r))]
        for (first, earlier), (second, later) in pairwise(written):
            if later[-1] < earlier[0]:
                yield f"{second.path} was written before {first.path}"
        if not self.shows_subagents:
            return
        roles: dict[str | None, str] = {}
        for receipt in (receipt for receipt in present if receipt.by != "agent"):
            places = self._writes(receipt)
            writer = actions[places[-1]].subagent if places else None
            if not any(action.subagent for action in actions):
                yield f"{receipt.path}: no subagent ran"
            elif places and not writer:
                yield f"{receipt.path}: the main agent wrote it, and not the {receipt.by}"
            elif places and roles.setdefault(writer, receipt.by) != receipt.by:
                yield f"{receipt.path}: one subagent was both {roles[writer]} and {receipt.by}"


def _claims_success(content: dict[str, Any]) -> bool:
    return str(content.get("status")).lower() in SUCCESS or content.get("success") is True


def _plain(command: str) -> str:
    """Without the differences of quoting and spelling that do not make another command."""
    return squeeze(re.sub(r"""["'\\]|(?<=python)3|2>&1""", "", command))


def _steps(script: str) -> list[str]:
    """The simple commands in it that do anything, without their redirections."""
    parts = (_plain(re.sub(r"\d?>+ ?\S+", "", part)) for part in re.split(r"&&|[;|()\n]", script))
    return [part for part in parts if part and not re.match(r"(cd|echo|printf) |#", part)]


def _shell_text(action: Action) -> str:
    """What it ran, without any receipt that it wrote: that quotes the command too."""
    text = str(action.arguments.get("command") or action.arguments.get("cmd") or action.text)
    field = r"""\\*["']\w*command\\*["'] *: *(\\*["'])(?:(?!\1).|\\\1)*?(?<!\\)\1"""
    return re.sub(field, "", text)


def _exit_code(run: Action, command: str) -> int | None:
    """Only where the call's status is the command's own, or pytest's last line gives it."""
    text = _plain(_shell_text(run))
    codes = EXIT_CODE.findall(run.output)
    if re.fullmatch(rf"(cd \S+ && )?{re.escape(command)}", text) and "|" not in command:
        if codes or run.failed is False:
            return int("".join(codes[0])) if codes and run.failed is not False else 0
    only_run = text.count("pytest") == 1
    return 1 if only_run and FAILED_TESTS.search(run.output.replace("\\n", "\n")) else None
