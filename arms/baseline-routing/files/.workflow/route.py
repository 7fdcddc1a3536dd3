"""Choose a route card for the issue on standard input, print it and leave a receipt.

Usage: python3 .workflow/route.py < issue.md

A card from routes.json scores one point for each of its keywords in the issue, and a second if
that keyword is in the title. The highest score wins; a tie goes to the earlier card.
"""

from __future__ import annotations

import hashlib
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUTES = HERE / "routes.json"
RECEIPT = HERE / "receipts" / "route.json"

# One passing mention of a keyword says too little about the kind of work.
MIN_SCORE = 2


@dataclass(frozen=True)
class Card:
    name: str
    work: str
    keywords: list[str]
    advice: list[str]

    def matches(self, text: str) -> list[str]:
        """Return the keywords that occur in `text` as words, plain or with a regular ending."""
        words = set(re.findall(r"[^\W_]+", text.casefold()))
        return [keyword for keyword in self.keywords if words & word_forms(keyword)]

    def score(self, issue: str) -> int:
        title = issue.strip().partition("\n")[0]
        return len(self.matches(issue)) + len(self.matches(title))

    def render(self) -> str:
        lines = [f"Route card: {self.name}", f"{self.work}.", ""]
        lines += [f"- {advice}" for advice in self.advice]
        return "\n".join(lines) + "\n"


def word_forms(keyword: str) -> set[str]:
    stem = keyword.removesuffix("e")
    return {keyword, f"{keyword}s", f"{stem}es", f"{stem}ed", f"{stem}ing"}


def choose(issue: str, cards: list[Card], fallback: Card) -> Card:
    best = max(cards, key=lambda card: card.score(issue), default=fallback)
    return best if best.score(issue) >= MIN_SCORE else fallback


def main() -> None:
    raw = sys.stdin.buffer.read()
    issue = raw.decode("utf-8", errors="replace")
    routes = json.loads(ROUTES.read_text(encoding="utf-8"))
    cards = [Card(**fields) for fields in routes["cards"]]
    card = choose(issue, cards, Card(**routes["fallback"]))

    receipt = {
        "route": card.name,
        "matched_keywords": card.matches(issue),
        "score": card.score(issue),
        "issue_sha256": hashlib.sha256(raw).hexdigest(),
    }
    RECEIPT.parent.mkdir(exist_ok=True)
    RECEIPT.write_text(json.dumps(receipt, indent=2) + "\n", encoding="utf-8")
    sys.stdout.buffer.write(card.render().encode("utf-8"))


if __name__ == "__main__":
    main()
