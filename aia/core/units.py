"""A cost in a model's unit, for people.

A unit is what the prices count, such as "sentences"; or the currency sign that the file of --costs has; or "" where
that file does not say.
"""

CURRENCIES = frozenset("$€£¥₹")


def is_counted(unit: str) -> bool:
    """Whether prices count something, as against money or the user's own unnamed unit."""
    return bool(unit) and unit not in CURRENCIES


def amount(cost: float, unit: str = "") -> str:
    """
    >>> amount(2.0, "sentences"), amount(1, "patches"), amount(22.781), amount(0.00123), amount(12345.6)
    ('2 sentences', '1 patch', '22.78', '0.00123', '12,346')
    >>> amount(22.781, "$"), amount(1, "$"), amount(0.5, "€"), amount(0.00123, "$")
    ('$22.78', '$1', '€0.50', '$0.00123')
    """
    digits = (
        f"{cost:,.0f}" if cost >= 1000 else f"{cost:.3g}" if cost < 1 else f"{cost:.2f}".removesuffix(".00")
    )
    if unit in CURRENCIES:
        return unit + (f"{cost:.2f}" if 0.1 <= cost < 0.995 else digits)
    return f"{digits} {singular(unit) if digits == '1' else unit}".strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def singular(unit: str) -> str:
    return unit.removesuffix("es" if unit.endswith("ches") else "s")
