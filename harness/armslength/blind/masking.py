"""Hiding the words by which an output would name its side."""

import re
from collections.abc import Iterable

MASK = "…"
HINT = re.compile(r"(?i)\b(the|this|your|that) skill\b|SKILL\.md")


def _masked(match: re.Match[str]) -> str:
    """A bare name may be a variable or a tag, and the code has to go on working."""
    bare = re.fullmatch(r"[A-Za-z0-9]+([-_])[\w-]+", match[0])
    return f"masked{bare[1]}name" if bare else MASK


class Mask:
    """It treats both sides alike, so a word that either could use honestly must be left alone."""

    def __init__(self, skills: Iterable[str], prompt: str) -> None:
        shapes = [r"(/workspace/|\./)?\.(claude|agents|codex)/skills(/[\w.-]+)?"]
        for name in sorted(skills, key=len, reverse=True):
            words = [re.escape(word) for word in name.split("-")]
            loose, exact = "[-_ ]".join(words), "[-_]".join(words)
            shapes += [rf"\b{loose}[`'\"*]* skill\b", rf"\bskill:? [`'\"*]*{loose}\b"]
            if len(words) > 1 and not re.search(loose, prompt, re.IGNORECASE):
                shapes.append(rf"(?<![a-z0-9]){exact}(?![a-z0-9])")
        self._pattern = re.compile("|".join(shapes), re.IGNORECASE)
        self._hints_matter = not HINT.search(prompt)
        self.found = False  # a mask, or a hint that cannot be masked, may still give the side away

    def text(self, text: str) -> str:
        masked, count = self._pattern.subn(_masked, text)
        self.found |= bool(count or (self._hints_matter and HINT.search(masked)))
        return masked

    def content(self, content: bytes) -> bytes:
        """Only text is changed."""
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text or text.startswith("%PDF"):
            self.text(content.decode("latin-1"))
            return content
        return self.text(text).encode()
