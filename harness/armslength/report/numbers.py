"""Figures as all reports write them."""

import math
from collections.abc import Sequence

from armslength.results.figures import Comparison

UNKNOWN = "n/a"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def round_up(amount: float) -> int:
    """To whole dollars, and to two digits."""
    whole = math.ceil(round(amount, 6))
    step = int(10 ** max(len(str(whole)) - 2, 0))
    return math.ceil(whole / step) * step


def rounded_dollars(amount: float) -> str:
    """For a sum that is only planned."""
    return f"${round_up(amount):,}"


def figure(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:.1f}{unit}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def and_list(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalized(words: str) -> str:
    """For the start of a sentence. It leaves a name such as `docs/AGENTS.md` as it is."""
    if not words.partition(" ")[0].replace("-", "").isalpha():
        return words
    return words[:1].upper() + words[1:]


def p_value(p: float | None, equals: str = "") -> str:
    if p is None:
        return UNKNOWN
    if p < 0.0001:
        return "< 0.0001"
    # More digits near 0.05, where rounding would seem to contradict the verdict.
    digits = 4 if 0.0495 < p < 0.0505 else 2
    return f"{equals}{p:.{digits}g}"


def _change(delta: float, is_ratio: bool) -> str:
    return _ratio(delta) if is_ratio else _points(delta)


def _ratio(percent: float) -> str:
    """With one more digit where rounding would make it 1."""
    if percent <= -99.5:
        return "under 0.01x"
    if percent >= 1e5:
        return "over 1,000x"
    digits = 3 if 1e-6 < abs(percent) < 0.5 else 2
    return f"{1 + percent / 100:.{digits}f}x"


def _points(delta: float) -> str:
    """With one more digit where rounding would put it on 0 or on a usual margin."""
    if abs(delta) >= 1000:  # a count, such as of tokens
        return f"{delta:+,.0f}"
    distance = abs(delta - 5 * round(delta / 5))
    digits = 2 if 1e-6 < distance < 0.05 else 1
    return f"{delta:+.{digits}f}"


def effect(found: Comparison) -> str:
    """Points with their sign, or a ratio such as 1.20x."""
    return UNKNOWN if found.delta is None else _change(found.delta, found.ratio is not None)


def interval(found: Comparison, of: str = "ci") -> str:
    """Its `ci`, or its `bounds`."""
    ends = getattr(found, of)
    if not ends:
        return UNKNOWN
    return " to ".join(_change(end, found.ratio is not None) for end in ends)
