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
from armslength.search.candidates import MAX_FILES
from armslength.search.evaluation import Evaluator
from armslength.search.feedback import describe_attempt, feedback
from armslength.storage import scratch_directory
from armslength.study.config import Config
from armslength.trees import Tree
from armslength.workbench.git_repository import patch_between

USAGE = """\
search time                    the time that is left
search budget                  the money that is left
search attempt [--note TEXT]   evaluate /workspace/layer on the development tasks
search submit NUMBER           end the search with that attempt"""
MAX_WAITING = 4
MAX_ATTEMPTS = 200
MAX_DIFF_BYTES = 1 << 16
MAX_NOTE_LENGTH = 500


class CommandRequest(Config):
    """What the `search` program in the author's sandbox sends."""

    words: list[str]
    layer: Base64Bytes = b""  # a tar archive


@dataclass(frozen=True)
class CommandReply:
    """What the `search` program prints, its exit status, and files for it to write."""

    text: str
    status: int = 0
    files: Tree = field(default_factory=dict)

    def encode(self) -> bytes:
        files = {}
        for path, entry in trees.files(self.files).items():
            files[path] = base64.b64encode(entry.read()).decode()
        return json.dumps({"text": self.text, "status": self.status, "files": files}).encode()


def _refusal(reason: str) -> CommandReply:
    return CommandReply(f"Refused: {reason}", status=1)


def _usage_error(reason: str) -> CommandReply:
    return CommandReply(f"Refused: {reason}\n{USAGE}", status=2)


class AuthorCommands:
    """Serves the author's commands through the gateway. Attempts run one at a time."""

    def __init__(self, evaluator: Evaluator, allowance: Allowance) -> None:
        self._evaluator = evaluator
        self._allowance = allowance
        self._folder = evaluator.folder
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._waiting = 0
        self._failure: BaseException | None = None  # the harness's own, which ends the search

    def is_closed(self) -> bool:
        if self._failure or self._folder.state.search.chosen is not None:
            return True
        return self._allowance.seconds <= 0

    def finish_pending(self) -> None:
        """Wait for the commands that the author left running."""
        self._worker.submit(lambda: None).result()
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    async def serve(self, command: str, body: bytes) -> bytes:
        try:
            reply = await self._reply_to(CommandRequest.model_validate_json(body))
        except ValidationError:
            reply = _usage_error("that request did not come from the `search` command.")
        return reply.encode()

    async def _reply_to(self, request: CommandRequest) -> CommandReply:
        match request.words:
            case ["time"]:
                return self._time()
            case ["budget"]:
                return self._budget()
            case ["attempt"] | ["attempt", "--note", _]:
                note = "".join(request.words[2:])[:MAX_NOTE_LENGTH]
                return await self._in_turn(partial(self._attempt, request.layer, note))
            case ["submit", number] if number.isascii() and number.isdigit() and len(number) < 9:
                return await self._in_turn(partial(self._submit, int(number)))
            case [] | ["--help" | "-h" | "help"]:
                return CommandReply(USAGE)
        return _usage_error("no such command or setting.")

    def _time(self) -> CommandReply:
        return CommandReply(
            f"{max(self._allowance.seconds, 0):.0f} s are left. "
            f"An attempt needs up to {self._allowance.attempt_s:.0f} s."
        )

    def _budget(self) -> CommandReply:
        allowance = self._allowance
        if math.isinf(allowance.dollars):
            return CommandReply("Nothing is paid for, so only time is limited.")
        return CommandReply(
            f"${max(allowance.dollars, 0):.2f} is left, for attempts and for your own "
            f"requests, which have cost ${allowance.author_budget.spent:.2f}. "
            f"An attempt needs up to ${allowance.attempt_usd:.2f}."
        )

    async def _in_turn(self, work: Callable[[], CommandReply]) -> CommandReply:
        """It goes on if the caller leaves, since it may be half paid for."""
        if self._waiting >= MAX_WAITING:
            return _refusal(f"{MAX_WAITING} calls are waiting already.")

        def ended(_: object) -> None:
            self._waiting -= 1

        self._waiting += 1
        running = asyncio.wrap_future(self._worker.submit(self._guarded, work))
        running.add_done_callback(ended)
        return await asyncio.shield(running)

    def _guarded(self, work: Callable[[], CommandReply]) -> CommandReply:
        """A failure of the harness is kept for the search's own thread to raise."""
        try:
            if self.is_closed():
                return _refusal("the search is over.")
            return work()
        except BaseException as error:
            self._failure = self._failure or error
            return CommandReply("The search was stopped from outside.", status=3)

    def _submit(self, number: int) -> CommandReply:
        if number not in [attempt.attempt for attempt in self._folder.scored]:
            return _refusal(f"{number} is not an attempt of yours that has a score.")
        search = self._folder.state.search
        search.chosen = number
        search.was_submitted = True
        self._folder.save()
        return CommandReply(f"Attempt {number} is submitted, and the search is over.")

    def _attempt(self, packed: bytes, note: str) -> CommandReply:
        with scratch_directory() as scratch:
            archive = scratch / "layer.tar"
            archive.write_bytes(packed)
            try:
                layer = trees.read_archive(archive, 2 * MAX_FILES)
                digest = trees.digest(trees.files(layer))
            except (trees.TreeTooLarge, OSError, ValueError):
                return _refusal("/workspace/layer is missing, or has too many files.")
            if digest == trees.digest(trees.files(self._evaluator.candidates.start)):
                return _refusal("that is the starting layer, which is attempt 0.")

            # Scoring a layer again would only give the author another chance at a lucky score.
            attempt = self._folder.attempt_with(digest)
            if not attempt or attempt.status == "incomplete":
                obstacle = self._obstacle()
                if obstacle:
                    return _refusal(f"{obstacle}. Submit one.")
                attempt = attempt or self._admit(layer, digest, note)
                if attempt.status != "refused":
                    self.evaluate(attempt)
                self._evaluator.progress.notify(describe_attempt(attempt))
        return CommandReply(
            text=f"{describe_attempt(attempt)}\nSee /workspace/attempts/{attempt.attempt}/.",
            status=0 if attempt.status == "scored" else 1,
            files=feedback(self._folder, attempt),
        )

    def _obstacle(self) -> str | None:
        """Why no further attempt may start."""
        if self._allowance.shortage:
            return self._allowance.shortage
        if len(self._folder.state.attempts) >= MAX_ATTEMPTS:
            return f"there have been {MAX_ATTEMPTS} attempts"
        return None

    def _admit(self, layer: Tree, digest: str, note: str) -> SearchAttempt:
        """Store a new attempt, which is refused if its layer fails the free checks."""
        folder = self._folder
        candidates = self._evaluator.candidates
        attempt = SearchAttempt(attempt=len(folder.attempts), note=note, layer=digest)
        try:
            candidates.screen(layer)
        except InputError as error:
            attempt.status = "refused"
            attempt.reason = str(error)
            attempt.note = ""
        else:
            folder.save_layer(attempt.attempt, layer)
            patch = patch_between(candidates.start, layer)
            if len(patch) > MAX_DIFF_BYTES:
                patch = patch[:MAX_DIFF_BYTES] + b"\n[cut here]"
            attempt.diff = patch.decode(errors="replace")
        folder.state.attempts.append(attempt)
        folder.save()
        return attempt

    def evaluate(self, attempt: SearchAttempt) -> None:
        """Start it, or finish it."""
        folder = self._folder
        allowance = self._allowance
        was_begun = folder.run_of(attempt).exists()
        attempt.status = "running"
        attempt.cost_usd = folder.cost_of(attempt)
        folder.save()
        dollars = min(allowance.attempt_usd, allowance.dollars)
        # One that was paid for in part is finished, even if the deadline passed meanwhile.
        seconds = max(allowance.seconds, allowance.attempt_s if was_begun else 0)
        allowance.hold(dollars)
        try:
            self._evaluator.score(attempt, dollars if folder.state.model else None, seconds)
        except Interrupted:
            raise
        except ArmslengthError as error:
            is_layers_fault = error.exit_status == 2 and not folder.run_of(attempt).exists()
            attempt.status = "refused" if is_layers_fault else "incomplete"
            attempt.reason = str(error)
        finally:
            allowance.hold(0)
            folder.save()
