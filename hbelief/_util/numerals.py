"""Numbers as sentences and pages write them."""

import math

ABSENT = "–"


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−") if math.isfinite(value) else ABSENT


def estimate(value: float) -> str:
    """Three decimals suit a rate; beta's size depends on the rewards' unit."""
    size = abs(value)
    if 1e-12 < size < 0.0001:
        return f"{value:.1e}".replace("-", "−")
    if 0.0001 <= size < 0.001:
        return number(value, 5)
    return number(value, 1 if size >= 10 else 2 if size >= 1 else 3 if size >= 0.01 else 4)


def interval(lower: float, upper: float) -> str:
    return f"{estimate(lower)} to {estimate(upper)}" if math.isfinite(lower) else ABSENT


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def probability(value: float) -> str:
    """Never 0 or 1, which a finite sample cannot show."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else number(value, 3)


def percent(share: float) -> str:
    return f"{share:.0%}" if math.isfinite(share) else ABSENT
