"""Rows from the hub, or from a file in a format that its library reads."""

import json
from pathlib import Path

from datasets import load_dataset


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    path = Path(request["place"])
    if path.is_file():
        rows = load_dataset(path.suffix[1:].lower(), data_files=str(path), split="train")
    else:
        rows = load_dataset(request["place"], split=request["split"])
    Path("answer.json").write_text(json.dumps(list(rows), default=str))


if __name__ == "__main__":
    main()
