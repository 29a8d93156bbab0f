"""Opening anything that Polarlab reads."""

from collections.abc import Iterable
from pathlib import Path

from polarlab.processing.files.headerless import SizeNeededError
from polarlab.processing.files.import_preset import ImportPreset
from polarlab.processing.files.input import Input, Item
from polarlab.processing.files.reading import BitsNeededError, LayoutNeededError, find_frames, read_frame
from polarlab.processing.files.recording import Recording, is_recording

__all__ = [
    "INPUT_SUFFIXES",
    "BitsNeededError",
    "ImportPreset",
    "Input",
    "Item",
    "LayoutNeededError",
    "SizeNeededError",
    "find_inputs",
    "open_input",
]

INPUT_SUFFIXES = (".png", ".tif", ".tiff")


def open_input(path: Path | str, preset: ImportPreset | None = None) -> Input:
    """Open a file, a dataset or scene folder, or a four-angle set (by its folder or any of its files)."""
    path, stated = Path(path), preset or ImportPreset()
    if is_recording(path):
        recording = Recording(path)
        return Input(path, "recording", len(recording), recording.__getitem__, path.stem, release=recording.close)
    return Input(path, "frame", 1, lambda _: read_frame(path, layout=stated.layout, bits=stated.bits), path.stem)


def find_inputs(paths: Iterable[Path | str], preset: ImportPreset | None = None) -> list[Path]:
    """One path for each input among files and in folders, in natural order. A dataset or an angle set counts once."""
    return [found for path in map(Path, paths) for found in (find_frames(path) if path.is_dir() else [path])]
