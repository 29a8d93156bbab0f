"""What a batch did, or would do, with each input."""

import csv
import io
import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.spreadsheet import spreadsheet_text
from polarlab.processing.storage.writing import save_bytes

Status = Literal["planned", "written", "skipped", "failed", "cancelled"]
REPORT_VERSION = 1

_COLUMNS = ("source", "output", "format", "status", "files", "finished_before", "size_bytes", "message")


@dataclass(frozen=True)
class OutputOutcome:
    """One input in one format and view."""

    source: Path
    output: Path | None
    """A file, or a folder with a file for each frame. None if the input could not be opened."""
    format: str
    status: Status
    files: int = 0
    """How many were written, or would be."""
    finished_before: int = 0
    """How many files an earlier run had finished."""
    size_bytes: int = 0
    """Of `files`. An estimate while they are only planned."""
    message: str = ""
    """Why it failed. The text alone: an exception would keep its frame's arrays alive."""


@dataclass(frozen=True)
class Report:
    outcomes: tuple[OutputOutcome, ...]
    cancelled: bool = False

    @property
    def failures(self) -> tuple[OutputOutcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == "failed")

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """As JSON or CSV, by the suffix. An earlier report is replaced; any other file only with `overwrite`."""
        require_report_name(path, overwrite=overwrite)
        rows = [
            asdict(outcome) | {"source": str(outcome.source), "output": str(outcome.output or "")}
            for outcome in self.outcomes
        ]
        if path.suffix.lower() == ".json":
            header = {"format": "polarlab-report", "version": REPORT_VERSION, "polarlab_version": version("polarlab")}
            content = json.dumps(header | {"cancelled": self.cancelled, "outcomes": rows}, indent=1).encode()
        else:
            text = io.StringIO()
            table = csv.writer(text)
            table.writerow((*_COLUMNS, "report_version"))
            table.writerows([*(_as_text(row[column]) for column in _COLUMNS), REPORT_VERSION] for row in rows)
            # Excel reads UTF-8 only after a byte-order mark.
            content = text.getvalue().encode("utf-8-sig", "backslashreplace")
        save_bytes(path, content, overwrite=True)


def require_report_name(path: Path, *, overwrite: bool = False) -> None:
    """Refuse before hours of work what `Report.save` would refuse after them."""
    if path.suffix.lower() not in (".json", ".csv"):
        raise InputError(f"{path}: A report is JSON or CSV. End its name with .json or .csv.")
    try:
        # Opening it for writing shows that a spreadsheet holds it locked, as on Windows.
        with path.open("r+b") as file:
            start = file.read(200)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(
            f"Cannot write the report {path} ({error.strerror}). Close it, or choose another name."
        ) from error
    if not (overwrite or b'"polarlab-report"' in start or ",".join(_COLUMNS).encode() in start):
        raise InputError(f"{path} already exists and is not a report. Choose another name, or add --overwrite.")


def _as_text(value: object) -> object:
    return spreadsheet_text(value) if isinstance(value, str) else value
