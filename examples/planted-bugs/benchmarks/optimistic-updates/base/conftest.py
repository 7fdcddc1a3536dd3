import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def base_url():
    return "http://shop:8200"


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, base_url):
    """In a new context, so the shop has no data for it yet."""
    with browser.new_context(base_url=base_url) as context:
        yield context.new_page()
