"""The HTML report, as Firefox shows it."""

import io

import pytest
from pypdf import PdfReader
from support.pages import write
from support.results import grid, simulated, store

pytestmark = pytest.mark.xdist_group("firefox")


def test_it_fits_a_phone_follows_the_theme_and_prints(firefox, tmp_path):
    store(tmp_path, simulated(6, native=0, rules=0.2), rehearsal=True)
    firefox.navigate(write(tmp_path).report.as_uri())
    firefox.resize(360)
    assert firefox.evaluate("document.documentElement.scrollWidth") <= 360
    for theme, ink in (("dark", "rgb(230, 233, 237)"), ("light", "rgb(28, 33, 40)")):
        firefox.set_theme(theme)
        firefox.until(f"getComputedStyle(document.body).color === '{ink}'")
    sheets = PdfReader(io.BytesIO(firefox.pdf())).pages
    assert len(sheets) > 1
    assert "REHEARSAL" in sheets[0].extract_text()
    firefox.find("#grid button").click()
    firefox.until("document.querySelector('#viewer').open")


def test_a_lost_task_has_an_address_that_a_reload_and_back_follow(firefox, tmp_path):
    store(tmp_path, grid(2, native="111", layer="101"))
    firefox.resize(1280)
    firefox.navigate(write(tmp_path).report.as_uri())
    firefox.find("[data-show]").click()
    firefox.find("#grid tr:not([hidden]) td + td button").click()
    firefox.until("location.hash.includes('task=task-001')")
    firefox.refresh()
    firefox.until("document.querySelector('#trail').innerText.includes('hidden tests failed it')")
    firefox.go_back()
    firefox.until("!document.querySelector('#viewer').open")
    assert firefox.evaluate("document.querySelector('#shown').value") == "1 of 3 tasks"
