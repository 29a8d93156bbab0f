"""A figure's settings as a file, to apply to other frames."""

import json
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import ValidationError

from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.faults import first_fault
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.toml import require_known_version
from polarlab.processing.storage.writing import save_bytes

_Settings = TypeVar("_Settings")

_MAX_BYTES = 100_000
_ADVICE = "Save one with Save preset in the figure composer."


class FigurePreset(Record, Generic[_Settings]):
    format: Literal["polarlab-figure"] = "polarlab-figure"
    version: Literal[1] = 1
    figure: _Settings


def write_preset(path: Path, settings: object, *, overwrite: bool = False) -> None:
    save_bytes(
        path, FigurePreset[object](figure=settings).model_dump_json(indent=2).encode() + b"\n", overwrite=overwrite
    )


def read_preset(path: Path, kind: type[_Settings]) -> _Settings:
    try:
        with path.open("rb") as file:
            values = json.loads(file.read(_MAX_BYTES))
    except OSError as error:
        raise InputError(f"{path}: Cannot read the preset ({error.strerror}). Check that it is there.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: It is not a figure preset. {_ADVICE}") from error
    if not isinstance(values, dict) or values.get("format") != "polarlab-figure":
        raise InputError(f"{path}: It is not a figure preset. {_ADVICE}")
    try:
        require_known_version(values, "a figure preset")
        return FigurePreset[kind].model_validate(values).figure  # type: ignore[valid-type]
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error).rstrip('.')}. {_ADVICE}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
