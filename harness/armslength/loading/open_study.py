"""The study that a command is to work on, loaded from a snapshot of its files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from armslength.loading.inputs import find_inputs, snapshot
from armslength.loading.load import load_study
from armslength.sandbox.engine import Notify
from armslength.storage import scratch_directory
from armslength.study.model import Study


@contextmanager
def open_study(folder: Path | None, notify: Notify) -> Iterator[tuple[Path, Study]]:
    root, inputs, bundled = find_inputs(folder, lambda note: notify(f"warning: {note}"))
    with scratch_directory() as scratch:
        study = load_study(snapshot(inputs, scratch / "inputs.tar"))
        if bundled:
            notify("No study.toml here, so this is the bundled study")
        yield root, study
