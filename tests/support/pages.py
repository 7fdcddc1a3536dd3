"""The HTML report of a made-up run, and ways to read it in a browser."""

import base64
import gzip
import json
import re

from armslength.report.html.page import write_page
from armslength.run.stored.reading import open_results

MARKUP = "</script><!--<img src=x onerror=alert(1)><script>alert(1)</script>"
A4_WIDTH = 703  # in pixels, between the margins
CUT_OFF = """[...document.querySelectorAll("main :is(th, td)")].filter((cell) =>
  cell.getBoundingClientRect().right > innerWidth + 1 || cell.scrollWidth > cell.clientWidth + 1
).map((cell) => cell.textContent)"""


def write(root, *runs):
    return write_page(open_results(runs, root), root)


def fill(run, made, files, **record):
    folder = run / "trials" / made["task"] / made["arm"] / str(made["repeat"])
    (folder / "attempt-1").mkdir(parents=True)
    (folder / "record.json").write_text(json.dumps(made | {"rehearsal": False} | record))
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        path = folder / name if "/" in name else folder / "attempt-1" / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def everything_in(report):
    text = report.read_text("utf-8")
    packed = re.findall(r'id="task-\d+">([^<]*)<', text)
    return text + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


def panes(page, name):
    page.locator(f"#tab-{name}").dispatch_event("click")
    return page.locator(".content").all_text_contents()


def open_cell(page, number):
    page.locator("#grid button").nth(number).dispatch_event("click")
    page.locator("#viewer").wait_for()
