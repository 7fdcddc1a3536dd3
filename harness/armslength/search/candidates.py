"""A candidate layer as an arm of the study, and the reasons to refuse one for free."""

from collections.abc import Iterable
from functools import cached_property

from armslength import trees
from armslength.agents import AGENTS
from armslength.audit.screening import refuse_oracle_text
from armslength.errors import InputError
from armslength.generated_study import borrowed, toml
from armslength.layers.parts import find_parts, is_accepted, is_agent_file
from armslength.loading.load import load_study
from armslength.search.copied_text import find_copy
from armslength.study.config import MEGABYTE, AgentKind, Config
from armslength.study.input_folder import Folder
from armslength.study.model import Arm, Study
from armslength.trees import Entry, Tree

MAX_BYTES = 8 * MEGABYTE
MAX_FILES = 2000


class CandidateConfig(Config):
    """All that an author may put in arm.toml. The rest stays as the starting arm has it."""

    preamble: str = ""
    description: str = ""


class Candidates:
    """Turns the author's layers into arms and studies, and screens them.

    A layer here is the folder that the author edits: files/, home/ and arm.toml.
    """

    def __init__(self, study: Study, start: str, tasks: Iterable[str], agent: AgentKind) -> None:
        self._study = study
        self._start = study.arms[start]
        self._agent = agent
        self._tasks = [study.tasks[name] for name in tasks]
        self.arm_name = "searched" if start != "searched" else "searched-again"

    @cached_property
    def start(self) -> Tree:
        """The starting layer."""
        arm = self._start
        store = self._study.trees
        return {
            **trees.under("files", store[arm.files]),
            **trees.under("home", store[arm.home]),
            "arm.toml": toml({"preamble": arm.preamble}),
        }

    def arm(self, layer: Tree) -> Tree:
        """As an ordinary arm's folder."""
        start = self._start
        given = Folder("layer", layer).config("arm.toml", CandidateConfig)
        receipts = [each.model_dump(by_alias=True, exclude_none=True) for each in start.receipts]
        settings = {
            **given.model_dump(),
            "preflight": start.preflight,
            "invoke": start.invoke,
            "setup": start.setup,
            "accept_cuts": list(start.accept_cuts),
            "receipts": receipts,
        }
        return {**layer, "arm.toml": toml(settings)}

    def study(self, candidate: Tree | None = None) -> Study:
        """With the starting layer as its control, and any candidate beside it."""
        inputs, settings = borrowed(self._study)
        settings["analysis"] = self._study.config.analysis.model_dump(exclude={"claim"})
        inputs["study.toml"] = toml({**settings, "control": self._start.name})
        inputs |= trees.under(f"arms/{self._start.name}", self.arm(self.start))
        if candidate is not None:
            inputs |= trees.under(f"arms/{self.arm_name}", self.arm(candidate))
        return load_study(trees.overlay(inputs))

    def screen(self, layer: Tree) -> None:
        """Raise if a layer must not be tried. No refusal names a task, which may be held out."""
        _refuse_bad_layout(layer)
        study = self.study(layer)
        arm = study.arms[self.arm_name]
        changed, _ = trees.difference(self.start, layer)
        new = trees.files(changed)
        self._refuse_copies(study, arm, new)
        self._refuse_replaced_files(new)
        self._refuse_undelivered(study, arm, new)

    def _refuse_copies(self, study: Study, arm: Arm, new: Tree) -> None:
        try:
            refuse_oracle_text(study, [study.tasks[task.name] for task in self._tasks], [arm])
        except InputError:
            raise InputError(
                "The layer copies a task's solution or tests. Take that out."
            ) from None
        settings = Entry.of(f"{arm.preamble}\n{arm.description}".encode())
        path = find_copy({**new, "arm.toml": settings}, self._tasks, self._study.trees, self.start)
        if path:
            raise InputError(
                f"layer/{path} copies the text of a task or its solution. Take it out."
            )

    def _refuse_replaced_files(self, new: Tree) -> None:
        for path in trees.subtree(new, "files"):
            if is_agent_file(path) or f"files/{path}" in self.start:
                continue
            if any(path in self._study.trees[task.base] for task in self._tasks):
                raise InputError(f"layer/files/{path} would replace a task's own file. Rename it.")

    def _refuse_undelivered(self, study: Study, arm: Arm, new: Tree) -> None:
        parts = find_parts(study.trees[arm.files], study.trees[arm.home], self._agent)
        for part in parts:
            if part.flaw and not is_accepted(part, arm.accept_cuts):
                raise InputError(f"{part.name} would not reach the model: {part.flaw}.")
        if not AGENTS[self._agent].is_known:  # it may read any file
            return
        adds_files = bool(new.keys() - {"arm.toml"})
        adds_to_prompt = bool(arm.preamble.strip() or arm.preflight)
        is_loaded = any(part.kind != "file" for part in parts)
        if adds_files and not (adds_to_prompt or is_loaded):
            advice = AGENTS[self._agent].reader.advice_to_authors
            raise InputError(f"Nothing in the layer would reach the model. {advice}")


def _refuse_bad_layout(layer: Tree) -> None:
    if len(layer) > MAX_FILES or sum(entry.size for entry in layer.values()) > MAX_BYTES:
        raise InputError(f"The layer is over {MAX_BYTES // MEGABYTE} MB or {MAX_FILES} files.")
    if not all(path.isprintable() for path in layer):
        raise InputError("A file's name has a hidden character. Rename it.")
    remedy = "The repository's files go under files/."
    Folder("layer", layer).allow_only("files", "home", "arm.toml", remedy=remedy)
