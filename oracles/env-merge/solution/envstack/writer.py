"""Writing settings back out as a .env file."""

import re

from .parser import NAME

_NEEDS_QUOTES = re.compile(r"""[\s'"]""")


def _quote(value):
    if not _NEEDS_QUOTES.search(value):
        return value
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def render(values):
    """Return the text of a .env file, sorted by name."""
    lines = []
    for name, value in sorted(values.items()):
        if not NAME.fullmatch(name):
            raise ValueError(f"invalid name {name!r}")
        lines.append(f"{name}={_quote(value)}\n")
    return "".join(lines)
