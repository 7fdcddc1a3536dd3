import os
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from armslength import storage
from armslength.errors import Interrupted
from armslength.storage import cache_lock, scratch_directory
from armslength.workbench.parallel import signals_cancel
from filelock import FileLock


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


@pytest.mark.parametrize("ended_by", ["signal", "event"])
def test_a_wait_for_a_lock_is_told_of_and_can_be_ended(tmp_path, monkeypatch, capsys, ended_by):
    monkeypatch.setenv("ARMSLENGTH_CACHE", str(tmp_path))
    monkeypatch.setattr(storage, "QUIET_WAIT_S", 0)
    cancel = threading.Event()

    def take():
        with cache_lock("one", "baking", cancel):
            return "taken"

    assert take() == "taken"
    others = FileLock(tmp_path / "locks/one")
    with ThreadPoolExecutor(1) as pool, signals_cancel(threading.Event()), others:
        waiting = pool.submit(take)
        said = ""
        while "which is baking" not in said:
            with pytest.raises(TimeoutError):
                waiting.result(0.05)
            said += capsys.readouterr().err
        signal.raise_signal(signal.SIGTERM) if ended_by == "signal" else cancel.set()
        with pytest.raises(Interrupted):
            waiting.result(30)
    assert not storage.signalled.is_set()
