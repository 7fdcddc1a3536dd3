"""Debian's Firefox, driven through Marionette, which is built into it."""

import base64
import socket
import subprocess
from contextlib import contextmanager

from marionette_driver import Wait
from marionette_driver.marionette import Marionette

PATIENCE = 120  # seconds, on a busy machine
THEMES = {"dark": 0, "light": 1}


class Firefox(Marionette):
    """Mozilla's client, with what tests of a page need besides."""

    def resize(self, width, height=800):
        """Of the page, since a window cannot be as narrow as a phone."""
        self.set_window_rect(width=max(width, 600), height=height + 200)
        script = """const [width, height] = arguments;
            gBrowser.selectedBrowser.style.cssText = `min-width: ${width}px; max-width: ${width}px;
                min-height: ${height}px; max-height: ${height}px`;"""
        with self.using_context("chrome"):
            self.execute_script(script, [width, height])
        self.until(f"innerWidth === {width}")

    def set_theme(self, name):
        self.set_pref("layout.css.prefers-color-scheme.content-override", THEMES[name])

    def find(self, selector):
        return self.find_element("css selector", selector)

    def evaluate(self, expression):
        return self.execute_script(f"return ({expression})")

    def until(self, expression):
        """Waits until it is true, and returns its value."""
        wait = Wait(self, PATIENCE / 4)
        return wait.until(lambda _: self.evaluate(expression), message=expression)

    def png(self):
        return self.screenshot(format="binary", full=False)

    def pdf(self):
        """On A4."""
        options = {"page": {"width": 21.0, "height": 29.7}, "background": True}
        return base64.b64decode(self._send_message("WebDriver:Print", options, key="value"))


@contextmanager
def started_firefox(program, home):
    """Headless, with a new profile in the folder `home`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "user.js").write_text(f'user_pref("marionette.port", {port});')
    flags = ["--headless", "--marionette", "--remote-allow-system-access", "--profile", home]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, *flags], env={"HOME": str(home)}, **quiet) as process:
        try:
            firefox = Firefox(port=port)
            firefox.start_session(timeout=PATIENCE)
            firefox.resize(1280)
            yield firefox
            firefox.delete_session()
        finally:
            process.terminate()
