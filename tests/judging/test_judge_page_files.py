"""Office files, Markdown and pictures on the judging page, and the page on a phone."""

import io
import json
import urllib.request

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader
from support.judging_page import make_folder, office_files
from support.pages import MARKUP

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8" width="8"><circle r="4"/></svg>'
NOTES = """---
title: Notes
---
# Heading

- [x] done

one<br>two `<br>` Vec<String> <details onclick=alert(1)>

<details>
<summary>More</summary>

inside

</details></details></details>
"""


def test_office_files_are_drawn_and_download_under_their_own_names(page, serve, tmp_path):
    files = {**office_files(MARKUP), "broken.docx": b"PK\0\0"}
    page.goto(serve(make_folder(tmp_path / "sent", 1, files=files)).url)
    side = page.locator("[data-side=B]")
    for name in files:
        side.locator(f"[title='{name}']").scroll_into_view_if_needed()
        body = side.frame_locator(f"[title='{name}']").locator("body")
        text = "cannot be shown here" if name == "broken.docx" else MARKUP
        expect(body).to_contain_text(text, timeout=30_000)
    sheet = side.frame_locator("[title='予算.xlsx']")
    assert sheet.locator("td").all_inner_texts() == [MARKUP, "$1,234.50", "=A2*2"]
    expect(sheet.locator("body")).to_contain_text("Not shown: its charts (1)")
    with page.expect_download() as download:
        side.locator(".file", has_text="予算").get_by_role("link").click()
    assert download.value.suggested_filename == "001-B-予算.xlsx"


def test_without_the_libraries_office_files_can_still_be_downloaded(
    page, serve, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("npm_config_registry", (tmp_path / "none").as_uri())
    monkeypatch.delenv("NPM_CONFIG_REGISTRY", raising=False)
    server = serve(make_folder(tmp_path / "sent", 1, files=office_files("Hello")))
    assert "office files cannot be shown" in server.stderr.readline()
    page.goto(server.url)
    expect(page.get_by_text("Download it to see it")).to_have_count(6)


def test_markdown_is_drawn_as_on_a_forge_and_its_html_stays_text(page, serve, tmp_path):
    page.goto(serve(make_folder(tmp_path / "sent", 1, files={"notes.md": NOTES})).url)
    prose = page.locator("[data-side=A] .file .prose")
    expect(prose.locator("pre")).to_have_text("title: Notes")
    assert prose.locator("h1, h2").all_inner_texts() == ["Heading"]
    expect(prose.locator("input")).to_be_checked()
    assert "one\ntwo <br> Vec<String> <details onclick=alert(1)>" in prose.inner_text()
    expect(prose.get_by_text("inside")).to_be_hidden()
    prose.get_by_text("More").click()
    expect(prose.get_by_text("inside")).to_be_visible()
    assert page.locator(".sides > .side .file > details > .more").count() == 2


def test_a_phone_switches_sides_a_picture_enlarges_and_print_has_both(page, serve, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve(make_folder(tmp_path / "sent", 1, files={"dot.svg": SVG})).url)
    expect(page.locator(".side:visible")).to_have_attribute("data-side", "A")
    page.get_by_role("button", name="Output B").click()
    expect(page.locator(".side:visible")).to_have_attribute("data-side", "B")
    picture = page.locator("[data-side=B] img")
    picture.click()
    assert picture.bounding_box()["width"] > 300
    page.keyboard.press("Escape")
    assert picture.bounding_box()["width"] == 8
    assert PdfReader(io.BytesIO(page.pdf())).pages[0].extract_text().count("Done.") == 2


def test_an_unfinished_run_is_given_commands_that_work(page, serve, study):
    study.write("arms/other/files/AGENTS.md", "Multiply.\n")
    study.configure(top='control = "native"')
    study.agent("echo Done.")
    run = study.root / "results" / study.run("--repeat=2")["run"]
    (run / "trials/double/other/2/record.json").unlink()
    url = serve(run).url
    page.goto(url)
    page.get_by_role("button", name="Tie").click()
    expect(page.locator("#saved")).to_have_text("Saved")
    page.click("#next")
    expect(page.locator("#done")).to_contain_text("lack a graded trial, and are not shown: 1")
    with urllib.request.urlopen(f"{url}state") as answer:
        state = json.load(answer)
    assert page.inner_text("#resume") == state["resume"]
    study.command(*page.inner_text("#unblind").split()[1:])


@pytest.mark.xdist_group("firefox")
def test_in_firefox_it_draws_each_kind_takes_a_vote_and_fits_a_phone(firefox, serve, tmp_path):
    site = {"index.html": "<link rel=stylesheet href=/s.css><p>Hello", "s.css": "p{color:red}"}
    files = {**office_files("Hello"), **site}
    firefox.resize(1280)
    firefox.navigate(serve(make_folder(tmp_path / "sent", 1, files=files)).url)
    firefox.until("document.querySelector('iframe')")
    for frame in firefox.find_elements("css selector", "[data-side=A] iframe"):
        firefox.execute_script("arguments[0].scrollIntoView()", [frame])
        name = frame.get_attribute("title")
        firefox.switch_to_frame(frame)
        firefox.until("document.body?.innerText.includes('Hello')")
        if name == "index.html":
            firefox.until("getComputedStyle(document.querySelector('p')).color == 'rgb(255, 0, 0)'")
        firefox.switch_to_frame()
    firefox.find("[data-choice=B]").click()
    firefox.until("document.querySelector('#saved').textContent === 'Saved'")
    assert len(PdfReader(io.BytesIO(firefox.pdf())).pages) > 1
    firefox.resize(360)
    assert firefox.evaluate("document.documentElement.scrollWidth") <= 360
