"""The judging page, as Chromium shows it, and what its server refuses."""

import base64
import http.client
import json
import os
import pty
import re
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
import typst
from armslength.judging.judges_folder import JudgesFolder
from armslength.results.judgements import Vote
from playwright.sync_api import expect
from support.judging_page import make_folder
from support.studies import PROGRAM, armslength

pytestmark = pytest.mark.long

GIF = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")
JSON = {"Content-Type": "application/json"}


def saved(folder, judge="ann"):
    votes = JudgesFolder(folder).ballot(judge).votes
    return {pair: (vote.choice, vote.note) for pair, vote in votes.items()}


def ask(url, path, body=None, headers=None):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    path = path if path.startswith("/") else parts.path + path
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
    response = connection.getresponse()
    return response.status, dict(response.headers), response.read()


def at(page, pair):
    expect(page.locator(".prompt")).to_have_text(f"Prompt {pair}")


def test_no_choice_is_lost_to_a_reload_or_a_killed_server(page, serve, tmp_path):
    server = serve(folder := make_folder(tmp_path / "sent"))
    page.goto(server.url)
    at(page, "001")
    expect(page.locator("#rehearsal")).to_be_visible()
    page.keyboard.press("Control+b")
    page.keyboard.type("na bit better")
    page.keyboard.press("Escape")
    expect(page.locator("#progress")).to_have_text("0 of 3 judged by ann")
    page.keyboard.down("a")
    page.keyboard.press("ArrowRight")
    at(page, "002")
    page.keyboard.down("a")  # still held
    page.keyboard.up("a")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.reload()
    at(page, "002")
    assert saved(folder) == {"001": ("A", "a bit better")}

    server.kill()
    server.wait()
    page.fill("#note", "while down")
    page.click("[data-choice=B]")
    expect(page.locator("#saved")).to_have_text("Unsaved")
    assert (server := serve(folder)).url == page.url
    expect(page.locator("#saved")).to_have_text("Saved")
    assert saved(folder)["002"] == ("B", "while down")
    page.keyboard.press("ArrowRight")
    at(page, "003")

    server.kill()
    server.wait()
    page.keyboard.press("t")
    expect(page.locator("#trouble")).to_contain_text("1 unsaved change")
    page.goto("about:blank")
    page.goto((server := serve(folder)).url)
    expect(page.locator("#away")).to_be_visible()
    page.click("#marks button >> nth=0")
    expect(page.locator("#note")).to_have_value("a bit better")
    page.keyboard.press("b")
    expect(page.locator("#saved")).to_have_text("Saved")
    final = {"001": ("B", "a bit better"), "002": ("B", "while down"), "003": ("tie", "")}
    assert saved(folder) == final

    (folder / "LOCKED").touch()
    expect(page.locator("[data-choice=A]")).to_be_disabled()
    assert ask(server.url, "vote", {"pair": "001", "choice": "A"}, JSON)[0] == 409
    server.send_signal(signal.SIGINT)
    assert "3 of 3 pairs judged" in server.communicate()[1]
    assert (server.returncode, saved(folder)) == (0, final)


def test_typing_and_double_clicks_vote_on_no_other_pair_and_a_choice_can_be_undone(
    page, serve, tmp_path
):
    page.goto(serve(folder := make_folder(tmp_path / "sent", answer="Long\n\n" * 200)).url)

    def stored():
        expect(page.locator("#saved")).not_to_have_text("Saving…")
        return saved(folder)

    at(page, "001")
    page.keyboard.press("b")
    stored()
    page.keyboard.type("better table\nand tabs")
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight"):  # one too many
        page.keyboard.press(key)
    page.keyboard.type(" too")
    assert stored() == {"001": ("B", "better table\nand tabs too")}
    assert page.evaluate("scrollY") == 0
    page.keyboard.press("ArrowRight")
    at(page, "002")

    page.dblclick("[data-choice=A]", delay=150)
    page.dblclick("#next", delay=150)
    at(page, "003")
    page.keyboard.type("what about this")  # its first letter chooses nothing
    assert (stored()["002"], stored()["003"]) == (("A", ""), (None, "what about this"))

    expect(page.locator("#chosen")).to_have_text("Pair 2: A is better.")
    page.click("#undo")
    at(page, "002")
    assert stored()["002"] == (None, "")
    for key in ("t", "Escape", "a"):
        page.keyboard.press(key)
    expect(page.locator("#chosen")).to_have_text("Pair 2: A is better (was: tie).")
    page.keyboard.press("Control+z")
    assert stored()["002"] == ("tie", "")


def test_addresses_from_the_root_of_a_site_lead_to_its_own_files(page, serve, tmp_path):
    html = """<link rel=stylesheet href=/style.css><p id=out></p><img src=/workspace/a.gif>
        <script type=module src=/js/main.js></script><a href="/about">About</a>"""
    files = {
        "one/index.html": html,
        "one/style.css": "p { color: rgb(1, 1, 1) }",
        "one/js/main.js": 'out.textContent = await (await fetch("/da" + "ta.txt")).text()',
        "one/public/data.txt": "loaded",
        "one/about.html": "<h1>About us</h1>",
        "two/pages/index.html": html,
        "two/style.css": "p { color: rgb(2, 2, 2) }",
        "a.gif": GIF,
    }
    page.set_viewport_size({"width": 1200, "height": 4000})  # frames load when they are near
    page.goto(serve(make_folder(tmp_path / "sent", 1, "![x](/a.gif)", files)).url)
    side = page.locator("[data-side=A]")
    expect(side.locator(".answer img")).to_have_js_property("naturalWidth", 1)
    one, two = (side.frame_locator(f"[title='{p}/index.html']") for p in ("one", "two/pages"))
    expect(one.locator("#out")).to_have_text("loaded")
    expect(one.locator("#out")).to_have_css("color", "rgb(1, 1, 1)")
    expect(one.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(two.locator("#out")).to_have_css("color", "rgb(2, 2, 2)")
    one.get_by_text("About").click()
    expect(one.locator("h1")).to_have_text("About us")


def test_a_sent_folder_asks_for_a_name(tmp_path):
    folder = make_folder(tmp_path / "sent")
    with JudgesFolder(folder).editing("person") as ballot:
        ballot.votes["001"] = Vote(choice="B")
    message = " ".join(armslength("judge", folder, cwd=tmp_path, status=2).stderr.split())
    assert "choices by 'person'" in message and "--as NAME" in message

    ours, theirs = pty.openpty()
    os.write(ours, b"Bo\n")
    command = [*PROGRAM, "judge", folder]
    env = {**os.environ, "ARMSLENGTH_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, env=env) as server:
        try:
            state = json.loads(ask(server.stdout.readline().decode().strip(), "state")[2])
        finally:
            server.kill()
    assert (state["judge"], state["votes"]) == ("Bo", {})


def test_each_kind_of_output_is_shown_and_reaches_nothing(page, serve, tmp_path):
    other = socket.create_server(("127.0.0.1", 0))
    away = f"http://127.0.0.1:{other.getsockname()[1]}/"
    script = f"""
        const fails = (act) => Promise.try(act).then(() => "no", () => "yes");
        const tries = [() => fetch("{away}"), () => top.location = "{away}", () => top.document];
        out.textContent = [...await Promise.all(tries.map(fails)), document.referrer].join();"""
    files = {
        "site/index.html": '<link rel=stylesheet href="../s.css"><p id=out></p><img src=../a.gif>'
        f'<script type=module src=m.js></script><a href="{away}">leave</a>',
        "site/m.js": script,
        "s.css": "p { color: rgb(1, 2, 3) }",
        "a.gif": GIF,
        "b.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="7"><image href="{away}"/></svg>',
        "docs/c.md": f"# Title\n<b>raw</b> &#x202e; ![x]({away}) ![y](../a.gif) [z]({away})",
        "d.py": "\x1b[2J\u202enew\n",
        "e.bin": b"\0\1",
        "f.pdf": typst.compile(b"Hello"),
    }
    folder = make_folder(tmp_path / "sent", 1, "**Bold**", files, {"d.py": "@@\n-old\n+\u202enew"})
    page.goto(serve(folder).url)
    side = page.locator("[data-side=A]")
    expect(side.locator(".answer strong")).to_have_text("Bold")
    expect(side.locator(".prose h1 + p")).to_contain_text(r"<b>raw</b> \u202e")
    expect(side.locator(".added")).to_have_text(r"+\u202enew")
    expect(side).to_contain_text(r"\x1b[2J")
    assert not side.locator(".prose [href]").count()
    for image, width in zip(side.locator("img").all(), (1, 7, 1), strict=True):
        expect(image).to_have_js_property("naturalWidth", width)
    with page.expect_download() as download:
        side.locator(".file", has_text="A binary file").get_by_role("link").click()
    assert download.value.suggested_filename == "001-A-e.bin"
    side.locator("[title='f.pdf']").scroll_into_view_if_needed()
    for _ in range(50):  # the viewer is an extension, and starts only for a PDF that it may show
        if viewers := [frame for frame in page.frames if frame.url.startswith("chrome-extension:")]:
            break
        page.wait_for_timeout(100)
    assert viewers

    frame = side.frame_locator("[title='site/index.html']")
    expect(frame.locator("#out")).to_have_text("yes,yes,yes,")
    expect(frame.locator("#out")).to_have_css("color", "rgb(1, 2, 3)")
    expect(frame.locator("img")).to_have_js_property("naturalWidth", 1)
    side.get_by_text("Enlarge").first.click()
    page.keyboard.press("a")
    page.keyboard.press("Escape")
    assert (
        page.inner_text("#progress") == "0 of 1 judged by ann"
        and not page.locator(".large").count()
    )
    with page.expect_console_message(lambda message: "frame-src" in message.text):
        frame.get_by_text("leave").click()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    other.setblocking(False)
    with other, pytest.raises(BlockingIOError):
        other.accept()


def test_only_the_page_reads_or_votes(serve, tmp_path):
    folder = make_folder(tmp_path / "sent", files={"a.html": "mine", "link.txt": ""})
    (link := folder / "pairs/001/A/1-link.txt").unlink()
    link.symlink_to(folder / "pairs.json")
    with JudgesFolder(folder).editing("ann") as ballot:
        ballot.votes["002"] = Vote(choice="B")
    url, vote = serve(folder, "bo").url, {"pair": "001", "choice": "A"}
    token = re.search(rb"/files/(\w+)/", ask(url, "pairs/001")[2])[1].decode()
    file = f"/files/{token}/a.html"
    site = {"Host": f"{token}-0.localhost"}
    assert ask(url, file)[2] == ask(url, "/a.html", None, site)[2] == b"mine"
    assert "attachment" in str(ask(url, file, None, {"Sec-Fetch-Dest": "document"})[1])
    for status, *request in [
        (403, "state", None, {"Host": "other.example"}),
        (403, file, None, {"Host": "127.0.0.1.other.example"}),
        (403, file, None, {"Origin": "http://other.example"}),
        (403, "vote", vote, JSON | {"Origin": "http://127.0.0.1:1"}),
        (403, "vote", vote, JSON | {"Origin": "null"}),
        (415, "vote", vote, {"Content-Type": "text/plain"}),
        (404, f"/{token}/vote", vote, JSON),
        (404, f"/{token}/state"),
        (404, "/"),
        (404, "state", None, site),
        (404, "/../../pairs.json", None, site),
        (404, "/a.html", None, {"Host": f"{'0' * 32}-0.localhost"}),
        (403, "/a.html", None, site | {"Origin": "http://other.example"}),
        (403, "vote", vote, JSON | site),
        (404, f"/files/{token}/link.txt"),
        (404, f"/files/{token}/../../../pairs.json"),
        (400, "vote", vote | {"pair": "009"}, JSON),
        (400, "vote", vote | {"choice": "C"}, JSON),
    ]:
        assert ask(url, *request)[0] == status, request
    assert saved(folder, "bo") == json.loads(ask(url, "state")[2])["votes"] == {}
    assert ask(url, "vote", vote, JSON)[0] == 200
    assert saved(folder, "bo") == {"001": ("A", "")}


def test_given_equal_outputs_nothing_that_is_served_tells_the_sides_apart(
    serve, tmp_path, monkeypatch
):
    monkeypatch.setenv("ARMSLENGTH_STUDIES", str(tmp_path / "studies"))
    (skill := tmp_path / "tidy-notes").mkdir()
    (skill / "SKILL.md").write_text("---\nname: tidy-notes\ndescription: Tidies notes.\n---\nGo.\n")
    (tmp_path / "prompts.txt").write_text("One\nTwo\n")
    options = ["--skill", skill, "--prompts", "prompts.txt", "--sandbox", "bubblewrap"]
    armslength("compare", *options, "--command", "echo same | tee out.txt", cwd=tmp_path)
    [folder] = tmp_path.glob("studies/*/results/*/blind")
    (folder.parent / "key.json").unlink()
    url, served = serve(folder).url, set()
    state = json.loads(ask(url, "state")[2])
    assert state["unblind"] == f"armslength unblind {folder.parent.name}"
    for pair in state["pairs"]:
        html = ask(url, f"pairs/{pair}")[2].decode()
        assert "tidy" not in html
        for side, section in re.findall(r'(?s)data-side="(.)">(.*?)</section>', html):
            _, headers, body = ask(url, re.search(r'href="([^"&]+)', section)[1])
            del headers["Date"]
            assert body == b"same\n" and not {"Last-Modified", "ETag", "Etag"} & headers.keys()
            whole = section.replace(f"<b>{side}</b>", "") + str(headers)
            served.add(re.sub(r"/files/\w{32}/", "", whole))
    assert len(served) == 1


def test_a_port_in_use_gives_another(serve, tmp_path):
    first = serve(folder := make_folder(tmp_path / "sent"))
    port = urlsplit(first.url).port
    assert urlsplit(serve(folder).url).port != port
    refusal = armslength("judge", folder, "--as=bo", "--port", str(port), cwd=tmp_path, status=2)
    assert "in use" in refusal.stderr


@pytest.mark.parametrize("options", [("--as", " "), ("--as", "validator"), ("--budget", "1")])
def test_a_wrong_option_is_named(tmp_path, options):
    folder = make_folder(tmp_path / "sent")
    assert options[0] in armslength("judge", folder, *options, cwd=tmp_path, status=2).stderr
