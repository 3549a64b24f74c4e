"""Numbers as people read them."""

import math


def readable(value: float, digits: int = 3) -> str:
    """A few significant digits, with thousands marked, and no exponent at ordinary sizes."""
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"  # adding zero drops the sign of -0
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
