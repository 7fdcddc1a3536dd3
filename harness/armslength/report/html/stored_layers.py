"""The texts of a run's layers, from the inputs that it stored."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from armslength import trees
from armslength.agents import AGENTS, all_places
from armslength.errors import InputError
from armslength.layers.layer_texts import prose_parts
from armslength.layers.parts import layer_files
from armslength.loading.load_arm import load_arm
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.reading import StoredResults
from armslength.run.stored.store import INPUTS
from armslength.study.input_folder import Folder
from armslength.study.model import TreeStore
from armslength.text_search import text_of
from armslength.trees import Tree


class LayerText(NamedTuple):
    """A file of a layer, or its preamble."""

    name: str
    text: str


class StoredLayers:
    """Each run's inputs are read once, when they are first needed."""

    def __init__(self, stored: StoredResults) -> None:
        self._stored = stored
        self._arm_folders: dict[Path, dict[str, Folder]] = {}

    def texts(self, arm: str) -> list[LayerText]:
        """Empty if no run that has the arm still has its inputs."""
        results = self._stored.results
        agent = results.setup and results.setup.solver(arm).agent
        if not agent or agent not in AGENTS:
            return []
        stored_names = {}
        for trial in results.trials:
            if trial.arm == arm:
                run, name, _ = trial.origin or (results.run, arm, trial.repeat)
                stored_names[run] = name
        for run, name in stored_names.items():
            # The figures do not depend on the inputs, so damage to them must not cost the report.
            with suppress(OSError, InputError):
                folders = self._arms_of(run)
                if name in folders:
                    return _texts_of_arm(name, folders, agent)
        return []

    def _arms_of(self, run: str) -> dict[str, Folder]:
        folder = self._stored.folders.get(run)
        if not folder or (folder / INPUTS).is_symlink() or not (folder / INPUTS).is_file():
            return {}
        if folder not in self._arm_folders:
            arms = trees.subtree(read_whole_archive(folder / INPUTS), "arms")
            self._arm_folders[folder] = Folder("arms", arms).folders()
        return self._arm_folders[folder]


def _texts_of_arm(name: str, folders: dict[str, Folder], agent: str) -> list[LayerText]:
    store = TreeStore()
    arm = load_arm(name, folders, store)
    texts = _texts_of_layer(store[arm.files], store[arm.home], agent)
    texts.append(LayerText("The preamble", arm.preamble))
    seen = {each.text for each in texts}
    for task, (files, home) in arm.by_task.items():
        for each in _texts_of_layer(store[files], store[home], agent):
            if each.text not in seen:
                seen.add(each.text)
                texts.append(LayerText(f"{each.name}, in the task {task}", each.text))
    return texts


def _texts_of_layer(files: Tree, home: Tree, agent: str) -> list[LayerText]:
    layer = layer_files(files, home)
    texts = []
    for part in prose_parts(files, home, agent):
        is_settings = all_places().kind_of(part.name) == "settings"
        if part.plugin:  # its manifest may hold the text
            text = part.document.header + part.document.body or part.text
        else:
            text = part.text if is_settings else text_of(layer[part.name])
        texts.append(LayerText(part.name, text))
    return texts
