"""Made-up folders for the judging page, and office files to put in them."""

import io
import re

import docx
import openpyxl
import pptx
from armslength.results.judgements import OutputFile, Outputs, Pair, Pairs
from openpyxl.chart import BarChart, Reference


def make_folder(path, count=3, answer="Done.", files=None, diffs=None):
    """Both sides of every pair are the same."""
    pairs = []
    for name in (f"{number:03}" for number in range(1, count + 1)):
        outputs = Outputs(answer=answer)
        for number, (file, content) in enumerate((files or {}).items()):
            stored = re.sub(r"[^\w.-]", "_", f"{number}-{file.rpartition('/')[2]}", flags=re.ASCII)
            diff = (diffs or {}).get(file)
            outputs.files.append(OutputFile(path=file, stored=stored, size=len(content), diff=diff))
            for side in "AB":
                (place := path / "pairs" / name / side).mkdir(parents=True, exist_ok=True)
                (place / stored).write_bytes(content.encode() if type(content) is str else content)
        pairs.append(Pair(id=name, prompt=f"Prompt {name}", sides={"A": outputs, "B": outputs}))
    path.mkdir(exist_ok=True)
    index = Pairs(key_sha256="0" * 64, rehearsal=True, pairs=pairs)
    (path / "pairs.json").write_text(index.model_dump_json())
    return path


def _saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def office_files(text):
    """One of each kind, as skills make them. Each shows this text."""
    letter = docx.Document()
    letter.add_heading(text)
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = text
    book = openpyxl.Workbook()
    for row in ([text], [1234.5, "=A2*2"]):
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active["A2"].number_format = "$#,##0.00"
    chart = BarChart()
    chart.add_data(Reference(book.active, min_col=1, min_row=2, max_row=2))
    book.active.add_chart(chart)
    return {"letter.docx": _saved(letter), "talk.pptx": _saved(slides), "予算.xlsx": _saved(book)}
