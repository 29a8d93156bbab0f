"""Counts and lists, as messages give them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def in_words(names: Iterable[str], conjunction: str) -> str:
    """Such as "a, b or c"."""
    *others, last = list(names) or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
