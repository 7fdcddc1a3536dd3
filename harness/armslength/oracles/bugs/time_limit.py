"""A pytest plugin that fails a test at its time limit. It runs in sandboxes, on any Python 3.8+.

An exception raised by a signal leaves Playwright hanging, and a test could catch it. So a thread
writes the report and ends the process: one failure is all that a run needs to show.
"""

import os
import threading
import time
from collections.abc import Generator
from typing import Any
from xml.etree import ElementTree

import pytest

POLL_S = 0.05


class TimeLimitPlugin:
    """Counts down each test's time, and ends the process when it is up."""

    def __init__(self, seconds: float, report: str) -> None:
        self._seconds = seconds
        self._report = report
        self._test = ""
        self._left = seconds
        self._is_running = False
        # Bound now, since a test may replace the clock.
        self._now = time.monotonic
        self._sleep = time.sleep
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while self._left > 0:
            before = self._now()
            self._sleep(POLL_S)
            elapsed = self._now() - before
            if self._is_running:
                self._left -= elapsed
        message = f"{self._test} ran for over {self._seconds:g} s"
        suite = ElementTree.Element("testsuite")
        case = ElementTree.SubElement(suite, "testcase", name=message)
        ElementTree.SubElement(case, "failure")
        try:
            ElementTree.ElementTree(suite).write(self._report)
        finally:
            os._exit(1)

    def _timed(self, is_running: bool) -> "Generator[None, Any, None]":
        was_running = self._is_running
        self._is_running = is_running
        yield
        self._is_running = was_running

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> "Generator[None, Any, None]":
        self._test = ascii(item.nodeid)[1:-1]
        self._left = self._seconds
        yield from self._timed(True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> "Generator[None, Any, None]":
        """What tests share, such as a browser, is not charged to the one that comes first."""
        yield from self._timed(self._is_running and fixturedef.scope == "function")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self) -> "Generator[None, Any, None]":
        """Nor to the last: tearing down has a limit of its own."""
        self._left = self._seconds
        yield


def pytest_configure(config: pytest.Config) -> None:
    seconds = float(os.environ["ARMSLENGTH_SECONDS_PER_TEST"])
    config.pluginmanager.register(TimeLimitPlugin(seconds, os.environ["JUNIT_XML"]))
