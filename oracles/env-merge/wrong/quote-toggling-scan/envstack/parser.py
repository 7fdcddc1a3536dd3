"""Reading one .env file."""

import re

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_SINGLE = re.compile(r"'([^']*)'")
_DOUBLE = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPES = {"n": "\n", '"': '"', "\\": "\\"}


class ParseError(ValueError):
    """A line is not a valid assignment."""

    def __init__(self, source, line, reason):
        super().__init__(f"{source}:{line}: {reason}")
        self.source = source
        self.line = line


def _unescape(text):
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), text)


def _strip_comment(line):
    quote = None
    for index, char in enumerate(line):
        if quote:
            if char == quote and line[index - 1] != "\\":
                quote = None
        elif char in "'\"":
            quote = char
        elif char == "#" and (index == 0 or line[index - 1] in " \t"):
            return line[:index]
    return line


def _value(raw):
    text = raw.strip()
    if not text.startswith(("'", '"')):
        return text
    single = text[0] == "'"
    match = (_SINGLE if single else _DOUBLE).fullmatch(text)
    if not match:
        raise ValueError("badly quoted value")
    return match[1] if single else _unescape(match[1])


def _assignment(line):
    name, equals, raw = line.partition("=")
    name = re.sub(r"^export\s+", "", name.strip())
    if not equals:
        raise ValueError("expected NAME=value")
    if not NAME.fullmatch(name):
        raise ValueError(f"invalid name {name!r}")
    return name, _value(raw)


def parse(text, source="<text>"):
    """Return the assignments of one file as a dict."""
    values = {}
    for number, line in enumerate(text.split("\n"), start=1):
        line = _strip_comment(line).strip()
        if not line:
            continue
        try:
            name, value = _assignment(line)
        except ValueError as error:
            raise ParseError(source, number, str(error)) from None
        values[name] = value
    return values
