"""Tables and plots as plain data, and their files."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.storage.spreadsheet import spreadsheet_text
from polarlab.processing.storage.writing import save_bytes


@dataclass(frozen=True)
class NumberTable:
    """A `str` is text, and stays so in a spreadsheet. None and NaN are empty cells. Headings carry the units."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    is_formatted: bool = False
    """The cells are already as a CSV file holds them, such as those of a log."""

    def as_text(self, delimiter: str = ",") -> str:
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
            row if self.is_formatted else map(_cell, row) for row in (self.headings, *self.rows)
        )
        return text.getvalue()

    def save(self, path: Path) -> None:
        # Excel needs the byte order mark to read UTF-8.
        save_bytes(path, self.as_text().encode("utf-8-sig", "replace"), overwrite=True)


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    x: Array
    y: Array
    colour: str | None = None
    """As on screen, such as "#ff8800". It is darkened where paper needs that."""
    marks: Sequence[str] = ()
    """One text a point, empty where it is valid. Marked points are crossed."""
    uncertainty: Array | None = None
    """Of `y`, to either side."""
    is_joined: bool = True
    """Otherwise it is drawn as points."""


@dataclass(frozen=True, eq=False)
class LinePlot:
    """Labels carry the units."""

    x_label: str
    y_label: str
    curves: Sequence[Curve]
    period: float | None = None
    """Of an angle on the y axis. No stroke joins the two sides of its wrap."""

    def table(self) -> NumberTable:
        """One row a point, so curves need not share their x."""
        has_uncertainty = any(curve.uncertainty is not None for curve in self.curves)
        has_marks = any(len(curve.marks) for curve in self.curves)

        def rows(curve: Curve) -> Iterator[tuple[object, ...]]:
            count = len(curve.x)
            columns: list[Sequence[object] | Array] = [[curve.name] * count, curve.x, curve.y]
            if has_uncertainty:
                columns.append([None] * count if curve.uncertainty is None else curve.uncertainty)
            if has_marks:
                columns.append(curve.marks if len(curve.marks) else [""] * count)
            return zip(*columns, strict=True)

        headings = ["Curve", self.x_label, self.y_label, *["Uncertainty"] * has_uncertainty, *["Marks"] * has_marks]
        return NumberTable(headings, [row for curve in self.curves for row in rows(curve)])


def _cell(value: object) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    is_missing = value is None or (isinstance(value, float | np.floating) and math.isnan(value))
    return "" if is_missing else str(value)
