"""The record of how a dataset's export was made."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from polarlab.processing.core.errors import InputError
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.storage.metadata import FileRecord, Record

MANIFEST_NAME = "polarlab-export.json"


class ExportedScene(Record):
    name: str
    file: Annotated[str, StringConstraints(pattern=r"^[a-z]+/[^./\\:][^/\\:]*$")]
    sha256: str
    tags: tuple[str, ...]
    flagged: bool
    simulated: bool
    sources: tuple[SourceFile, ...]

    def checked(self, folder: Path) -> Path:
        """Its file in the export's folder, unless that is missing or no longer what was written."""
        path = folder / self.file
        if SourceFile.of(path).sha256 != self.sha256:
            raise InputError(f"{path} is damaged, or was edited. Restore it from a copy, or export the dataset again.")
        return path


class ExportManifest(FileRecord):
    format: Literal["polarlab-dataset-export"] = "polarlab-dataset-export"
    version: Literal[1, 2, 3] = 2
    """From version 2, the scenes keep their clipping marks. Only the format results needs version 3."""
    export_format: str
    contents: str
    dataset: str
    layout: str | None
    """Of mosaics."""
    chosen_tags: tuple[str, ...]
    bits: int | None
    black_level: float | None = None
    notes: tuple[str, ...]
    scenes: tuple[ExportedScene, ...]


def read_export_manifest(path: Path) -> ExportManifest:
    try:
        return ExportManifest.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check its permissions.") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged or from a newer Polarlab. Export the dataset again.") from error
