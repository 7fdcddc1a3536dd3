import pytest
from support.pages import write


@pytest.fixture(scope="module")
def tab(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def show(tab, tmp_path):
    """Writes the report and opens it. Any error, dialog or request fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.is_navigation_request() or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def opened(*runs, root=tmp_path, width=1280):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(write(root, *runs).report.as_uri())
        return tab

    yield opened
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
