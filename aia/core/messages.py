"""Users' text inside a message of one line."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names for a one-line message.

    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    shown = [brief(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def brief(text: str, most: int = 60) -> str:
    """Text from a file, made short and safe for a one-line message."""
    shown = "".join(char if char.isprintable() else " " for char in text[:most])
    return shown + ("..." if len(text) > most else "")
