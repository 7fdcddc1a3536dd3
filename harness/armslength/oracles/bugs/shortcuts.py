"""Counts of what makes a browser test brittle, or goes around the page. They score nothing."""

import re

from armslength.text_search import text_of
from armslength.trees import Tree

SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?)$")
FOREIGN = frozenset({"node_modules", "site-packages"})
# Strings are matched first, so that the // of a URL or the # of a selector starts no comment.
# Each may lack its end, so no text is scanned twice.
STRING = r"""(?P<string>"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|`(?:\\.|[^`\\])*`?)"""
DOCSTRING = r"""^[ \t]*(?P<quotes>\"{3}|'{3})(?s:.*?)(?:(?P=quotes)|\Z)"""
BLOCK = r"""(?P<block>(?P<ends>\"{3}|'{3})(?s:.*?)(?:(?P=ends)|\Z))"""
PYTHON = re.compile(rf"{DOCSTRING}|{BLOCK}|{STRING}|#.*", re.MULTILINE)
JAVASCRIPT = re.compile(rf"{STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
SHORTCUTS = {
    "fixed_waits": r"\b(?:wait_for_timeout|waitForTimeout|sleep|setTimeout)\(",
    "skips": r"\b(?:mark|pytest|unittest|self|test|it|describe)"
    r"\.(?:skip(?:if|If|Unless|Test)?|importorskip|xfail|expectedFailure|fixme)\b|\btest\.fail\(",
    "page_evaluation": r"\.(?:evaluate(?:_all|_handle|All|Handle)?|eval_on_selector(?:_all)?"
    r"|\${1,2}eval|wait_for_function|waitForFunction|add_init_script|addInitScript"
    r"|add_script_tag|addScriptTag)\(",
    "route_mocks": r"\.route(?:_from_har|_web_socket|FromHAR|WebSocket)?\(",
    "clock_control": r"\.clock\.\w+\(|\b(?:freeze_time|useFakeTimers)\(|\bDate\.now ?=(?!=)",
    "test_hooks": r"\b(?:window|globalThis)(?:\.|\[[\"'])__\w|/__(?!\w{1,40}__)\w|/_test\b",
    "hard_coded_urls": r"\b(?:https?|wss?)://\w",
    "source_reads": r"[\"'`]/source/"
    r"|\b(?:get|goto|fetch|urlopen)\([^()\n]{0,200}\.(?:m?js|css)[\"'`]",
}


def _without_comments(path: str, text: str) -> str:
    def keep_strings(found: re.Match[str]) -> str:
        return found[0] if found.lastgroup in ("string", "block") else ""

    tokens = PYTHON if path.endswith(".py") else JAVASCRIPT
    return tokens.sub(keep_strings, text)


def count_shortcuts(written: Tree) -> dict[str, int]:
    """The places in these files' code, not how often each is reached."""
    counts = dict.fromkeys(SHORTCUTS, 0)
    for path, entry in written.items():
        if SOURCE.search(path) and FOREIGN.isdisjoint(path.split("/")):
            code = _without_comments(path, text_of(entry))
            for name, pattern in SHORTCUTS.items():
                counts[name] += len(re.findall(pattern, code))
    return counts
