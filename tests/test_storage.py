import os
import tempfile
from pathlib import Path

from armslength.storage import scratch_directory


def test_another_runs_sweep_cannot_fail_the_work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    remove_folder = os.rmdir

    def remove_as_a_sweep_takes_the_lock(path, **options):
        if Path(path).parent == tmp_path:
            Path(path, ".lock").touch()
        remove_folder(path, **options)

    monkeypatch.setattr(os, "rmdir", remove_as_a_sweep_takes_the_lock)
    with scratch_directory() as scratch:
        (scratch / "work").touch()
    assert os.listdir(scratch.parent) == [".lock"]
