"""A trial that is on a worker, as the client keeps account of it."""

import time
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import Abort
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.money import LEDGER
from armslength.gateway.untrusted_json import json_object
from armslength.run.cluster.client_calls import CHUNK_BYTES
from armslength.storage import write_atomically
from armslength.study.model import TreeStore
from armslength.study.parsing import write_document
from armslength.trees import Tree
from armslength.trial.attempt_files import ATTEMPT, read_attempt
from armslength.trial.trial_folder import GRADE, RECORD, TrialFolder

TICKET = "visit.txt"  # in an attempt's folder while only a worker has the rest: the visit's name


def store_files(received: Tree, folder: Path) -> None:
    """Each step's record goes after its files, since it says that they are whole."""

    def order(path: str) -> tuple[bool, ...]:
        return path == RECORD, path.endswith(GRADE), path.endswith(ATTEMPT)

    files = trees.files(received)
    for path in sorted(files, key=order):
        if files[path].kind == "file":
            write_atomically(folder / path, files[path].chunks())


@dataclass(frozen=True)
class PackedInputs:
    """The study's trees, packed for workers when they first ask."""

    store: TreeStore
    folder: Path

    def archive(self, key: str) -> Path:
        tree = self.store[key]
        path = self.folder / f"{key}.tar"
        if not path.exists():
            trees.write_archive(tree, path)
        return path


class RemoteTrial:
    """One trial on one worker: its files in transit, and the money held for it."""

    def __init__(
        self, name: str, trial: TrialFolder, gateway: GatewaySettings, inputs: PackedInputs
    ) -> None:
        self.name = name
        self._trial = trial
        self._inputs = inputs
        self._budget = gateway.budget
        self._copy_ledger = gateway.copy_ledger
        self._sent = inputs.folder / f"{name}.out"
        self._received = inputs.folder / f"{name}.in"
        self._attempt = trial.attempt_folder(len(trial.attempts) + 1)
        self._held: list[float] = []
        self._unsettled: dict[str, float] = {}  # by request: the guess at what it costs
        self.worker: str | None = None  # its address, once it has begun
        self.begun_at = 0.0

    def answer(self, action: str, *arguments: object) -> object:
        match action, arguments:
            case "begin", (str(worker),):
                return self._begin(worker)
            case "read", (str(name), int(offset)):
                with (self._sent if name == "trial" else self._inputs.archive(name)).open(
                    "rb"
                ) as file:
                    file.seek(offset)
                    return file.read(CHUNK_BYTES)
            case "hold", (float(dollars) | int(dollars),):
                is_held = self._budget.try_hold(dollars)
                if is_held:
                    self._held.append(dollars)
                    self._leave_ticket()
                return is_held
            case "release", (float(dollars) | int(dollars),):
                self._held.remove(dollars)
                self._budget.release(dollars)
            case "enter", (str(line),):
                self._enter(line)
            case "write", (bytes(chunk) | bytearray(chunk),):
                with self._received.open("ab") as file:
                    file.write(chunk)
            case "store", ():
                self._store()
        return None

    def _begin(self, worker: str) -> bool:
        if self.worker:
            return False
        self.begun_at = time.monotonic()
        self.worker = worker
        folder = self._trial.folder
        trees.write_archive(trees.read_directory(folder) if folder.exists() else {}, self._sent)
        return True

    def _leave_ticket(self) -> None:
        if not (self._attempt / TICKET).exists():
            write_atomically(self._attempt / TICKET, self.name)

    def _enter(self, line: str) -> None:
        """A request has a line as it starts and as it ends, and both outlive the worker."""
        self._copy_ledger(line)
        self._leave_ticket()
        with (self._attempt / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(line + "\n")
        entry = json_object(line.encode())
        request = entry["request"]
        dollars = entry["usage"]["charged_usd"]
        if self._unsettled.pop(request, None) is None:
            self._unsettled[request] = dollars
        else:
            self._budget.charge(dollars)

    def _store(self) -> None:
        store_files(trees.read_archive(self._received), self._trial.folder)
        self._received.unlink()
        (self._attempt / TICKET).unlink(missing_ok=True)

    def end(self, abort: Abort | None) -> None:
        """If the worker was lost, its requests hold nothing more, and cost what was guessed."""
        for dollars in self._held:
            self._budget.release(dollars)
        self._budget.charge(sum(self._unsettled.values()))
        for archive in (self._sent, self._received):
            archive.unlink(missing_ok=True)
        if abort and self._attempt.exists() and not (self._attempt / ATTEMPT).exists():
            lost = read_attempt(self._attempt)
            lost.ending = abort.ending
            lost.reason = str(abort)
            write_document(self._attempt / ATTEMPT, lost)
