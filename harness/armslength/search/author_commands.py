"""The author's four commands. They are served from outside its sandbox, and trust nothing."""

import asyncio
import base64
import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from pydantic import Base64Bytes, ValidationError

from armslength import trees
from armslength.errors import ArmslengthError, InputError, Interrupted
from armslength.results.search_records import SearchAttempt
from armslength.search.allowance import Allowance
from armslength.search.candidates import MOST_FILES
from armslength.search.evaluation import Evaluator, outcome
from armslength.storage import scratch_directory
from armslength.study.config import Config
from armslength.trees import Tree
from armslength.trial.git_repository import patch_between

USAGE = """\
search time                    the time that is left
search budget                  the money that is left
search attempt [--note TEXT]   evaluate /workspace/layer on the development tasks
search submit NUMBER           end the search with that attempt"""
MOST_WAITING = 4
MOST_ATTEMPTS = 200
MOST_DIFF = 1 << 16


class Request(Config):
    words: list[str]
    layer: Base64Bytes = b""


@dataclass(frozen=True)
class CommandReply:
    text: str
    status: int = 0
    files: Tree = field(default_factory=dict)


class AuthorCommands:
    def __init__(self, evaluator: Evaluator, allowance: Allowance) -> None:
        self._evaluator, self._allowance, self._folder = evaluator, allowance, evaluator.folder
        self._line, self._waiting = ThreadPoolExecutor(1), 0  # one attempt at a time
        self.failure: BaseException | None = None  # the harness's own, which ends the search

    def is_closed(self) -> bool:
        is_over = self._folder.state.search.chosen is not None or self._allowance.seconds <= 0
        return bool(self.failure) or is_over

    def settle(self) -> None:
        """Wait for what the author left running."""
        self._line.submit(lambda: None).result()
        if self.failure:
            raise self.failure

    def close(self) -> None:
        self._line.shutdown(cancel_futures=True)

    async def serve(self, command: str, body: bytes) -> bytes:
        try:
            answer = await self._answer(Request.model_validate_json(body))
        except ValidationError:
            answer = CommandReply(
                f"Refused: that is no request of the `search` command.\n{USAGE}", 2
            )
        files = {
            p: base64.b64encode(e.read()).decode() for p, e in trees.files(answer.files).items()
        }
        return json.dumps({"text": answer.text, "status": answer.status, "files": files}).encode()

    async def _answer(self, request: Request) -> CommandReply:
        allowance = self._allowance
        match request.words:
            case ["time"]:
                return CommandReply(
                    f"{max(allowance.seconds, 0):.0f} s are left. "
                    f"An attempt needs up to {allowance.attempt_s:.0f} s."
                )
            case ["budget"] if math.isinf(allowance.dollars):
                return CommandReply("Nothing is paid for, so only time is limited.")
            case ["budget"]:
                return CommandReply(
                    f"${max(allowance.dollars, 0):.2f} is left, for attempts and for your own "
                    f"requests, which have cost ${allowance.author.spent:.2f}. "
                    f"An attempt needs up to ${allowance.attempt_usd:.2f}."
                )
            case ["attempt"] | ["attempt", "--note", _]:
                note = "".join(request.words[2:])[:500]
                return await self._in_turn(partial(self._attempt, request.layer, note))
            case ["submit", number] if number.isascii() and number.isdigit() and len(number) < 9:
                return await self._in_turn(partial(self._submit, int(number)))
        is_help = request.words in ([], ["--help"], ["-h"], ["help"])
        return (
            CommandReply(USAGE)
            if is_help
            else CommandReply(f"Refused: no such command or setting.\n{USAGE}", 2)
        )

    async def _in_turn(self, work: Callable[[], CommandReply]) -> CommandReply:
        """It goes on if the caller leaves, since it may be half paid for."""
        if self._waiting >= MOST_WAITING:
            return CommandReply(f"Refused: {MOST_WAITING} calls are waiting already.", 1)

        def guarded() -> CommandReply:
            try:
                return (
                    CommandReply("Refused: the search is over.", 1) if self.is_closed() else work()
                )
            except BaseException as error:
                self.failure = self.failure or error
                return CommandReply("The search was stopped from outside.", 3)

        def ended(_: object) -> None:
            self._waiting -= 1

        self._waiting += 1
        running = asyncio.wrap_future(self._line.submit(guarded))
        running.add_done_callback(ended)
        return await asyncio.shield(running)

    def _submit(self, number: int) -> CommandReply:
        if number not in [attempt.attempt for attempt in self._folder.scored]:
            return CommandReply(
                f"Refused: {number} is not an attempt of yours that has a score.", 1
            )
        search = self._folder.state.search
        search.chosen, search.was_submitted = number, True
        self._folder.save()
        return CommandReply(f"Attempt {number} is submitted, and the search is over.")

    def _attempt(self, packed: bytes, note: str) -> CommandReply:
        attempts = self._folder.state.attempts
        with scratch_directory() as scratch:
            (archive := scratch / "layer.tar").write_bytes(packed)
            try:
                layer = trees.read_archive(archive, 2 * MOST_FILES)
                digest = trees.digest(trees.files(layer))
            except (trees.TreeTooLarge, OSError, ValueError):
                return CommandReply(
                    "Refused: /workspace/layer is missing, or has too many files.", 1
                )
            if digest == trees.digest(trees.files(self._evaluator.candidates.start)):
                return CommandReply("Refused: that is the starting layer, which is attempt 0.", 1)
            # The same layer again would only be another throw of the dice.
            attempt = next((each for each in attempts if each.layer == digest), None)
            if not attempt or attempt.status == "incomplete":
                if len(attempts) >= MOST_ATTEMPTS or self._allowance.shortage:
                    why = self._allowance.shortage or f"there have been {MOST_ATTEMPTS} attempts"
                    return CommandReply(f"Refused: {why}. Submit one.", 1)
                attempt = attempt or self._admit(layer, digest, note)
                if attempt.status != "refused":
                    self.evaluate(attempt)
                self._evaluator.progress.notify(outcome(attempt))
        files = self._evaluator.feedback(attempt)
        text = f"{outcome(attempt)}\nSee /workspace/attempts/{attempt.attempt}/."
        return CommandReply(text, int(attempt.status != "scored"), files)

    def _admit(self, layer: Tree, digest: str, note: str) -> SearchAttempt:
        folder, candidates = self._folder, self._evaluator.candidates
        attempt = SearchAttempt(attempt=len(folder.attempts), note=note, layer=digest)
        try:
            candidates.screen(layer)
        except InputError as error:
            attempt.status = "refused"
            attempt.reason = str(error)
            attempt.note = ""
        else:
            folder.keep(f"layer-{attempt.attempt}", layer)
            patch = patch_between(candidates.start, layer)
            cut = b"\n[cut here]" if len(patch) > MOST_DIFF else b""
            attempt.diff = (patch[:MOST_DIFF] + cut).decode(errors="replace")
        folder.state.attempts.append(attempt)
        folder.save()
        return attempt

    def evaluate(self, attempt: SearchAttempt) -> None:
        """Start it, or finish it."""
        allowance = self._allowance
        was_begun = self._folder.run_of(attempt).exists()
        attempt.status, attempt.cost_usd = "running", self._folder.cost_of(attempt)
        self._folder.save()
        dollars = min(allowance.attempt_usd, allowance.dollars)
        is_paid = bool(self._folder.state.model)
        # One that was paid for in part is finished, even if the deadline passed meanwhile.
        seconds = max(allowance.seconds, allowance.attempt_s if was_begun else 0)
        allowance.lend(dollars)
        try:
            self._evaluator.attempt(attempt, dollars if is_paid else None, seconds)
        except Interrupted:
            raise
        except ArmslengthError as error:
            is_its_fault = error.exit_status == 2 and not self._folder.run_of(attempt).exists()
            attempt.status = "refused" if is_its_fault else "incomplete"
            attempt.reason = str(error)
        finally:
            allowance.lend(0)
            self._folder.save()
