"""How an export was made."""

import hashlib
from pathlib import Path
from typing import Any, Literal, Self

from polarlab.processing.errors import InputError
from polarlab.processing.files.metadata import FileRecord, FrameMetadata, Record
from polarlab.processing.image import PolarImage


class SourceFile(Record):
    name: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls(name=path.name, sha256=hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{path}: Cannot read the file ({error.strerror}). Check that it is there.") from error


class Provenance(FileRecord):
    format: Literal["polarlab-products"] = "polarlab-products"
    version: Literal[1] = 1
    source: SourceFile | None
    frame: FrameMetadata
    region: tuple[int, int, int, int]
    """The (x, y, width, height) of the frame that the arrays cover."""
    method: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, image: PolarImage, source: SourceFile | None) -> Self:
        return cls(
            source=source,
            frame=FrameMetadata.of(image.frame),
            region=image.region,
            method=image.method,
            settings=dict(image.settings),
        )
