"""What was last answered for each folder. It fills in the dialog, and never opens a file unasked."""

from pathlib import Path
from typing import Any

from pydantic import Field

from polarlab.app.gui.base.settings import Remembered, Settings
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset

MAX_FOLDERS = 100


class _Remembered(Remembered):
    presets: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By folder and suffix, the latest last."""


class FolderAnswers:
    def __init__(self, settings: Settings) -> None:
        self._presets = settings.section("import_answers", _Remembered).presets

    def recall(self, path: Path) -> ImportPreset | None:
        try:
            return ImportPreset.of(self._presets[_key(path)])
        except (KeyError, InputError):
            return None

    def remember(self, path: Path, preset: ImportPreset) -> None:
        self._presets.pop(_key(path), None)
        self._presets[_key(path)] = preset.model_dump(mode="json", exclude_none=True, exclude={"insist"})
        for oldest in list(self._presets)[:-MAX_FOLDERS]:
            del self._presets[oldest]


def _key(path: Path) -> str:
    """A folder's headerless files and its TIFFs need different answers. A name may hold bytes that JSON cannot."""
    return ascii(str(path.absolute().parent / f"*{path.suffix.lower()}"))[1:-1]
