"""How far a number on a sheet is from the one that was asked."""

import math

from banditfw.search.space.variables import Range, log_share


def is_as_displayed(shown: float, known: float, variable: Range) -> bool:
    """Tell whether it has only lost digits that no one could set, as a spreadsheet's display does.

    It must keep six digits, or four digits and two decimals: 334.77 does, and 335 does not.
    """
    width, error = _width(variable, known), abs(shown - known)
    if variable.step:
        return error <= 1e-14 * abs(known) + min(1e-5 * width, 1e-3 * variable.step)
    if error <= 1e-14 * abs(known) + 1e-9 * width:
        return True
    unit = 10.0 ** math.floor(math.log10(abs(known))) if known else 0.0  # of the first digit
    last_digit = max(1e-5 * unit, min(1e-3 * unit, 0.01))
    return error <= min(0.500001 * last_digit, 1e-3 * width)


def is_rounded(shown: float, known: float, variable: Range) -> bool:
    """Tell whether it is rounded, up or down, by under 1% of the range."""
    width, error = _width(variable, known), abs(shown - known)
    if variable.step or error > 0.01 * (width or abs(known)):
        return False
    units = (step * 10.0**-digits for digits in range(-6, 16) for step in (1, 0.5, 0.25))
    return error <= 1e-5 * width or any(
        error < 0.999 * unit and math.isclose(shown / unit, round(shown / unit), abs_tol=1e-9)
        for unit in units
    )


def _width(variable: Range, known: float) -> float:
    width = variable.upper - variable.lower
    return min(width, 10 * abs(known)) if log_share(variable) else width
