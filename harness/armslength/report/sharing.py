"""What every file that leaves this machine goes through: its templates, and what is taken out."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_eval_context, select_autoescape
from jinja2.nodes import EvalContext
from markupsafe import Markup

from armslength.gateway.providers import KEY_VARIABLES
from armslength.key_shapes import hide_keys
from armslength.sandbox.layout import HOME

MASKS = (
    "Anything shaped like a key is shown as [key]. The home folder of whoever wrote this page is "
    "shown as [home]. Other paths that start like a home folder are numbered, as in [home 1]: "
    "the same number is the same text."
)
_numbered_homes: ContextVar[dict[str, int]] = ContextVar("numbered_homes")
# Not src/home/index.js. In quoted JSON, a path may follow an escaped line break.
_AT_ROOT = r"(?:(?<![\w.\]})]/)|(?<=\\[nt]/))"
_NAME = r"\w(?:[\w.@-]*\w)?"
_PATH_ENDS = r"(?![\w-]|\.\w)"
HOME_SHAPE = re.compile(
    rf"/{_AT_ROOT}(?!{HOME[1:]}{_PATH_ENDS})"
    rf"(?:(?:var/|usr/|export/)?home|(?:(?:mnt/)?[a-z]/|host_mnt/)?Users)/{_NAME}"
)
WINDOWS_HOME = re.compile(
    rf"[A-Za-z]:[\\/]+Users[\\/]+(?:{_NAME}(?: {_NAME}){{1,2}}(?=\\)|{_NAME})"
)
# Controls but tab and line feed, what reorders or hides text, and what UTF-8 or XML cannot hold.
UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff\U000e0000-\U000e007f]"
)


@contextmanager
def one_document() -> Iterator[None]:
    """Within it, a hidden path has the same number in every text."""
    token = _numbered_homes.set({})
    try:
        yield
    finally:
        _numbered_homes.reset(token)


def scrubbed(text: str, other_home: Callable[[re.Match[str]], str] | str = "[home]") -> str:
    """Without keys and the host's home folders. The sandbox's HOME says nothing about anyone."""
    variables = [name for names in KEY_VARIABLES.values() for name in names]
    text = hide_keys(text, [os.environ.get(name, "").strip() for name in variables])
    home = os.path.expanduser("~").rstrip("/")
    if home.startswith("/") and home != HOME and home in text:
        # A home such as /root is also the end of many other paths.
        start = _AT_ROOT if home.count("/") == 1 else ""
        text = re.sub(f"/{start}{re.escape(home[1:])}{_PATH_ENDS}", "[home]", text)
    if "Users" in text:
        text = WINDOWS_HOME.sub(other_home, text)
    return HOME_SHAPE.sub(other_home, text)


def shareable(text: str) -> str:
    """Scrubbed, and with each character that would not show written as its escape."""
    numbers = _numbered_homes.get({})

    def numbered(path: re.Match[str]) -> str:
        """A route such as /home/feed looks like a home folder, and may be where patches differ."""
        return f"[home {numbers.setdefault(path[0], len(numbers) + 1)}]"

    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], scrubbed(text, numbered))


@pass_eval_context
def _finalize(context: EvalContext, value: object) -> object:
    """In HTML and SVG, no template can forget it."""
    is_text = context.autoescape and isinstance(value, str) and not isinstance(value, Markup)
    return shareable(str(value)) if is_text else value


templates = Environment(
    loader=PackageLoader("armslength.report"),
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html", "svg"]),
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
