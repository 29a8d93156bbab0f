"""Numbers and paths as they are typed into a form. A mistake is an `InputError` that begins with the field's label."""

import re
from pathlib import Path

from polarlab.processing.core.errors import InputError

_COMMA_IN_NUMBER = re.compile(r"\d,\d")
_UNSTATED = ("", "auto")


def text_of(value: float | None, factor: float = 1) -> str:
    return "" if value is None else f"{value * factor:.12g}"


def number(text: str, label: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        raise InputError(f"{label}: {text!r:.30} is not a number. Write decimals with a point, and no unit.") from None


def numbers(text: str, label: str) -> list[float]:
    text = text.replace("°", " ").strip()
    if _COMMA_IN_NUMBER.search(text) and re.search(r"[\s;]", text):
        raise InputError(f"{label}: A comma inside a number is ambiguous. Write decimals with a point, as in 22.5.")
    return [] if text.lower() in _UNSTATED else [number(word, label) for word in re.findall(r"[^\s,;]+", text)]


def whole(text: str, label: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{label}: {text!r:.30} is not a whole number. Type one.") from None


def seconds(milliseconds: float) -> float:
    return float(f"{milliseconds / 1000:.12g}")


def exposure_s(text_ms: str, label: str) -> float | None:
    return None if text_ms.strip().lower() in _UNSTATED else seconds(number(text_ms, label))


def path(text: str, label: str) -> Path:
    # Windows copies paths in quotes.
    whole_path = Path(text.strip().strip('"')).expanduser()
    if not whole_path.is_absolute():
        raise InputError(f"{label}: {text!r:.60} is no whole path. Choose it with the button beside the box.")
    return whole_path


def positions(text: str) -> int | None:
    """None where the text gives `pairs`, or nothing."""
    return None if "_" in text or text.strip().lower() in _UNSTATED else whole(text, "Positions")


def pairs(text: str) -> list[list[float]]:
    """Written as in the names of frames: `0_0 30_150`."""
    words = [word.split("_") for word in re.findall(r"[^\s,;]+", text)] if "_" in text else []
    if any(len(word) != 2 for word in words):
        raise InputError("Positions: Each pair has two angles. Write them as in 0_0 22.5_150.")
    return [[number(angle, "Positions") for angle in word] for word in words]
