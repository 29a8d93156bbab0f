"""The wave plates' angles in file names, as people type them: `30`, `022.5deg`, `qwp_-15`, `30_150`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from polarlab.processing.core.errors import InputError

_MIN_SWEEP = 3
_MAX_ANGLE_DEG = 3600
_SEPARATORS = " _=([,;-"
_PLATE = r"[hq]wp|wave[ _-]?plate|plate|retarder|angle|ang|theta|axis|psg|psa"
_DEGREES = r"degrees?|degs?|°|º"
_SIGN = r"-|−|\+|minus|neg|plus|pos|(?<![a-z])[mnp]|(?<=wp)[mnp]"
_PLATE_BEFORE = re.compile(rf"(?:{_PLATE})(?:[12ab](?=[ _=-]))?[ _=-]*$")
_DEGREES_AFTER = re.compile(rf"[ _]?(?:{_DEGREES})(?![a-z])|d(?![a-z])")
_OTHER_UNIT = re.compile(r"(?:[mun]s|µs|[mnuc]m|µm|db|fps|hz|px|bits?|s)(?![a-z])")
_NO_FRAME = re.compile(r"(?<![a-z])(?:dark|bias|flat)(?![a-z])")
_FILLER = re.compile(rf"{_PLATE}|{_DEGREES}|minus|neg|plus|pos|(?<![a-z])[dmnp](?![a-z])|(?<=wp)[mnp]|[\W\d_]")
# What may stand between the whole degrees and their fraction, from the plainest reading on.
_POINTS = (r"[.p]\d+", r"[.p,]\d+", r"[.p]\d+|_(?:0|00|25|5|50|75)(?!\d)")


class _Number(NamedTuple):
    size: float
    sign: str
    is_sign_sure: bool
    is_labelled: bool


def angles_in_names(stems: Sequence[str], count: int = 1) -> dict[int, tuple[float, ...]]:
    """The `count` angles of each name that belongs to the sweep, by its index. The names have no suffix.

    Numbers that never change, or that carry another unit, are no angles. Of the rest, those beside a word such as
    `qwp` or `deg` are. Names that leave a doubt are refused.
    """
    lowered = [stem.lower() for stem in stems]
    example = "30.tif" if count == 1 else "30_150.tif"
    groups: dict[str, list[int]] = defaultdict(list)
    for index, stem in enumerate(lowered):
        if len(_numbers(stem, _POINTS[0])) >= count:
            groups[_FILLER.sub("", stem)].append(index)
    if not groups:
        raise InputError(f"No file is named for {'an angle' if count == 1 else 'two angles'}. Name them as {example}.")
    by_size = sorted(groups.values(), key=len, reverse=True)
    if len(by_size) > 1 and len(by_size[1]) >= _MIN_SWEEP:
        first, second = (stems[group[0]] for group in by_size[:2])
        raise InputError(f"{first} and {second} belong to different sweeps. Give each sweep a folder of its own.")
    members = by_size[0]
    for point in _POINTS:
        if angles := _angles([_numbers(lowered[index], point) for index in members], count):
            return dict(zip(members, angles, strict=True))
    raise InputError(
        f"Names such as {stems[members[-1]]} do not tell which numbers are the angles. Name the files as {example}, "
        "or write deg after each angle."
    )


def _numbers(stem: str, point: str) -> list[_Number]:
    found = []
    for match in re.finditer(rf"({_SIGN})?(\d+(?:{point})?)", "" if _NO_FRAME.search(stem) else stem):
        before, after = stem[: match.start()], stem[match.end() :]
        # The 1 of `qwp1_30` names the plate.
        is_index = match[0] in ("1", "2") and re.search(rf"(?:{_PLATE})$", before) and re.match(r"[ _=-]+\d", after)
        if not (is_index or _OTHER_UNIT.match(after)):
            is_labelled = bool(_PLATE_BEFORE.search(before) or _DEGREES_AFTER.match(after))
            is_sure = match[1] in ("−", "minus", "neg") or (match[1] == "-" and before[-1:] in _SEPARATORS)
            found.append(_Number(float(re.sub("[p,_]", ".", match[2])), match[1] or "", is_sure, is_labelled))
    return found


def _angles(rows: list[list[_Number]], count: int) -> list[tuple[float, ...]] | None:
    if len({len(row) for row in rows}) > 1:
        rows = [[number for number in row if number.is_labelled] for row in rows]
        if any(len(row) != count for row in rows):
            return None
    columns = list(zip(*rows, strict=True))
    if len(columns) > count:
        columns = [column for column in columns if len(set(column)) > 1]
    if len(columns) > count:
        columns = [column for column in columns if all(number.is_labelled for number in column)]
    if len(columns) != count or any(number.size > _MAX_ANGLE_DEG for column in columns for number in column):
        return None
    return list(zip(*map(_signed, columns), strict=True))


def _signed(column: Sequence[_Number]) -> list[float]:
    """A dash or an m that every name has in that place, as in `qwp-15` and `qwp-30`, only sets the number apart."""
    differs = len({number.sign for number in column}) > 1 and not (
        any(number.is_sign_sure for number in column) and all(number.sign for number in column)
    )
    return [
        -each.size if each.is_sign_sure or (differs and each.sign in ("-", "m", "n")) else each.size for each in column
    ]
