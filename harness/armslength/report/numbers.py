"""Figures as all reports write them."""

from armslength.results.figures import Comparison

UNKNOWN = "n/a"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def figure(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:.1f}{unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def p_value(p: float | None, equals: str = "") -> str:
    if p is None:
        return UNKNOWN
    # More digits near 0.05, where rounding would seem to contradict the verdict.
    return "< 0.0001" if p < 0.0001 else f"{equals}{p:.{4 if 0.0495 < p < 0.0505 else 2}g}"


def _change(delta: float, is_ratio: bool) -> str:
    """With one more digit where rounding would put it on 0 or on a usual margin."""
    distance = abs(delta - 5 * round(delta / 5))
    if is_ratio and not -99.5 < delta < 1e5:
        return "under 0.01x" if delta < 0 else "over 1,000x"
    if is_ratio:
        return f"{1 + delta / 100:.{3 if 1e-6 < abs(delta) < 0.5 else 2}f}x"
    return f"{delta:+.{2 if 1e-6 < distance < 0.05 else 1}f}"


def effect(found: Comparison) -> str:
    """Points with their sign, or a ratio such as 1.20x."""
    return UNKNOWN if found.delta is None else _change(found.delta, found.ratio is not None)


def interval(found: Comparison, of: str = "ci") -> str:
    """Its `ci`, or its `bounds`."""
    ends = getattr(found, of)
    return " to ".join(_change(end, found.ratio is not None) for end in ends) if ends else UNKNOWN
