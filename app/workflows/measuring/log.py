"""A CSV file of measurements that grows as they are made."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from polarlab.processing.errors import PolarlabError
from polarlab.processing.files.names import require_writable_name
from polarlab.processing.files.spreadsheet import spreadsheet_text
from polarlab.processing.files.writing import OutputExistsError, cause_and_remedy, make_folder
from polarlab.processing.measuring import RegionStatistics, Shape

LOG_VERSION = 1
_CONTEXT = ("time_utc", "frame", "averaged_frames", "region", "shape", "colour")
_NUMBERS = (
    *(f"{name}{part}" for name in ("s0", "dolp", "aop_deg") for part in ("", "_uncertainty", "_low95", "_high95")),
    *("s1", "s2", "dolp_uncorrected", "cells", "clipped_cells"),
)
_CONVENTION = "AoP in [0, 180) counter-clockwise from image right"


class MeasurementLog:
    """One row a region and colour, flushed at once. What is not known, such as a missing angle, is an empty cell."""

    def __init__(self, path: Path, *, overwrite: bool = False, extra_columns: Sequence[str] = ()) -> None:
        self.path, self.rows, self._extra_columns = Path(path), 0, tuple(extra_columns)
        require_writable_name(self.path)
        make_folder(self.path.parent)
        try:
            # Excel needs the byte order mark to read UTF-8.
            self._file = self.path.open("w" if overwrite else "x", encoding="utf-8-sig", errors="replace", newline="")
        except FileExistsError:
            raise OutputExistsError(self.path) from None
        except OSError as error:
            raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
        origin = ("source", "simulated", "calibration", "convention", "log_version")
        self._append([(*_CONTEXT, *_NUMBERS, *self._extra_columns, *origin)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # Every row was flushed, or its failure reported, when it was written.
        with suppress(OSError):
            self._file.close()

    def write(
        self,
        name: str,
        shape: Shape,
        statistics: RegionStatistics,
        *,
        time_s: float | None = None,
        frame: int = 0,
        averaged_frames: int = 1,
        source: str = "",
        simulated: bool = False,
        calibration: str = "",
        extra: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """`time_s` counts from 1970 UTC. `extra` gives extra columns one value a colour."""
        when = "" if time_s is None else datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")
        origin = (_text(source), int(simulated), _text(calibration), _CONVENTION, LOG_VERSION)
        rows = []
        for index, colour in enumerate(statistics.colour_names):
            numbers = []
            for quantity in ("s0", "dolp", "aop"):
                numbers += [getattr(statistics, quantity + part)[index] for part in ("", "_uncertainty")]
                numbers += list(getattr(statistics, f"{quantity}_interval")[index])
            numbers += [getattr(statistics, column)[index] for column in _NUMBERS[len(numbers) :]]
            numbers += [extra[key][index] if extra and key in extra else math.nan for key in self._extra_columns]
            cells = (f"{number:z.9g}" if math.isfinite(number) else "" for number in numbers)
            rows.append((when, frame, averaged_frames, _text(name), shape, colour, *cells, *origin))
        self._append(rows)
        self.rows += len(rows)

    def _append(self, rows: Iterable[Sequence[object]]) -> None:
        try:
            csv.writer(self._file).writerows(rows)
            self._file.flush()
        except OSError as error:
            raise PolarlabError(f"Cannot write {self.path}: {cause_and_remedy(error)}") from error


def _text(text: str) -> str:
    return text and spreadsheet_text(text)
