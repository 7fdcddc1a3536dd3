"""Progress where no bar can be drawn, and its questions."""

import signal
import threading
from types import SimpleNamespace

import pytest
from armslength.report import live_progress
from armslength.workbench.parallel import signals_cancel


def test_a_silence_is_broken_with_the_stage_and_how_far_it_is(monkeypatch):
    lines = []
    spoke_twice = threading.Event()

    def say(console, message, style=""):
        lines.append(message)
        if "1 of 5" in message:
            spoke_twice.set()

    monkeypatch.setattr(live_progress, "say", say)
    monkeypatch.setattr(live_progress, "FIRST_SILENCE_S", 0.01)
    with live_progress.TerminalProgress() as progress:
        progress.begin("Tasks to mine", 5)
        progress.advance()
        assert spoke_twice.wait(60)
    assert lines[-1].startswith("  Still working, after 0:")
    assert lines[-1].endswith("Tasks to mine: 1 of 5 done.")


def test_ctrl_c_ends_a_question_that_is_asked_amid_mining(monkeypatch):
    def readline():
        signal.raise_signal(signal.SIGINT)
        return "y\n"

    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=readline))
    with signals_cancel(threading.Event()), pytest.raises(KeyboardInterrupt):
        live_progress.TerminalProgress().ask("Write them?")
