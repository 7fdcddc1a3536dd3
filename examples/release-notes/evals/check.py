"""A validator for `armslength count`: notes are at most 200 words, in files or in the answer."""

import json
import os
from pathlib import Path

notes = sorted(Path().rglob("*.md")) or [Path(os.environ["ARMSLENGTH_ANSWER"])]
lengths = {path.name: len(path.read_text(errors="replace").split()) for path in notes}
problems = [f"{name} has {words} words" for name, words in lengths.items() if not 0 < words <= 200]
print(json.dumps({"assets": len(notes), "problems": problems}))
