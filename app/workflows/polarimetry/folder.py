"""A folder of frames that are named for the wave plates' angles."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.files.inputs import ImportPreset, Item, input_suffixes, open_input
from polarlab.processing.files.reading import find_frames
from polarlab.processing.polarimetry.named import angles_in_names


@dataclass(frozen=True)
class SweepFolder:
    files: tuple[Path, ...]
    angles_deg: tuple[tuple[float, ...], ...]
    """For each file, in rising order."""
    preset: ImportPreset
    notes: tuple[str, ...]

    def frames(self, progress: Progress | None = None, cancel: Event | None = None) -> Iterator[Item]:
        """One for each file, read when it is asked for."""
        for index, path in enumerate(self.files):
            raise_if_cancelled(cancel)
            with open_input(path, self.preset, prefer_raw=True, quiet=index > 0, alone=True) as opened:
                if len(opened) != 1:
                    raise InputError(f"{path.name} holds {len(opened)} frames. Keep one frame in each angle's file.")
                yield opened[0]
            if progress:
                progress((index + 1) / len(self.files))


def open_sweep(folder: Path | str, plates: int = 1, preset: ImportPreset | None = None) -> SweepFolder:
    """Each name holds an angle for each of the `plates`. Other files are left out, and named in the notes."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds one frame for each angle.")
    files = find_frames(folder, input_suffixes())
    try:
        angles = angles_in_names([_stem(path) for path in files], plates)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    order = sorted(angles, key=angles.__getitem__)
    others = [path.name for index, path in enumerate(files) if index not in angles]
    notes = (f"Left out, as no part of the sweep: {', '.join(others)}.",) * bool(others)
    return SweepFolder(tuple(files[i] for i in order), tuple(angles[i] for i in order), preset or ImportPreset(), notes)


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".ome")
