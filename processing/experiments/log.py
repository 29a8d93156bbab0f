"""A CSV file of measurements that grows as they are made."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.experiments.experiment import Experiment, Result
from polarlab.processing.experiments.table import Origin, cells_of, columns_of, rows_of
from polarlab.processing.storage.claim import NameClaim
from polarlab.processing.storage.writing import OutputExistsError, cause_and_remedy, discard


class MeasurementLog(Closing):
    """The rows of one experiment, whose settings may change. A reading is on disk at once, whole or not at all."""

    def __init__(self, path: Path | str, experiment: Experiment, *, overwrite: bool = False) -> None:
        self.path, self.rows, self._columns = Path(path), 0, columns_of(experiment)
        self._size = 0
        with ExitStack() as resources:
            resources.enter_context(NameClaim(self.path))
            try:
                self._file = resources.enter_context(io.FileIO(self.path, "w" if overwrite else "x"))
            except FileExistsError:
                raise OutputExistsError(self.path) from None
            except OSError as error:
                raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
            try:
                # Excel needs the byte order mark to read UTF-8.
                self._append([self._columns], "utf-8-sig")
            except PolarlabError:
                # An empty file would only stand in the way of the next try.
                self._file.close()
                if not overwrite:
                    discard(self.path)
                raise
            self._resources = resources.pop_all()

    def close(self) -> None:
        # Every row was written, or its failure reported, long before.
        with suppress(OSError):
            self._resources.close()

    def write(self, result: Result, origin: Origin | None = None) -> None:
        if columns_of(result.experiment) != self._columns:
            raise InputError(f"{self.path.name} has the columns of another experiment. Start a new log.")
        rows = rows_of(result, origin)
        self._append(map(cells_of, rows))
        self.rows += len(rows)

    def _append(self, rows: Iterable[Sequence[str]], encoding: str = "utf-8") -> None:
        csv.writer(text := io.StringIO()).writerows(rows)
        data, written = text.getvalue().encode(encoding, "replace"), 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            # A full disk would leave a row cut inside a number, which reads as another number.
            with suppress(OSError):
                self._file.truncate(self._size)
                self._file.seek(self._size)
            raise PolarlabError(f"Cannot write {self.path}: {cause_and_remedy(error)}") from error
        self._size += written
