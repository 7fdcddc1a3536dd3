"""JSON with comments, and with commas after last items, as some agents' settings are written."""

import re

STRING = r"""("(?:[^"\\\n]++|\\.)*+")"""
COMMENT = re.compile(rf"{STRING}|(//[^\n]*|/\*[\s\S]*?\*/)")
LAST_COMMA = re.compile(rf"{STRING}|,(?=\s*[\]}}])")


def without_json_comments(text: str) -> str:
    """As plain JSON, if it was valid but for those."""
    plain = COMMENT.sub(lambda found: found[1] or " ", text)
    return LAST_COMMA.sub(lambda found: found[1] or "", plain)


def json_comments(text: str) -> list[str]:
    return [comment for _, comment in COMMENT.findall(text) if comment]
