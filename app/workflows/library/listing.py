"""What a folder holds. Listing it reads only the start of a file; `describe` reads one frame, when it is wanted."""

import os
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image

from polarlab.app.workflows.library.importing import cause, read_first
from polarlab.app.workflows.library.survey import survey_samples
from polarlab.app.workflows.live.saving.snapshot import THUMBNAIL_SUFFIX
from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.words import in_words
from polarlab.processing.figures.thumbnails import planes_preview, thumbnail
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.inputs import (
    ImportPreset,
    LayoutNeededError,
    SizeNeededError,
    find_inputs,
    input_suffixes,
)
from polarlab.processing.files.raw.arrays import ArrayNeededError, RowOrderNeededError
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from polarlab.processing.files.reading import natural
from polarlab.processing.files.recording.reader import Recording, is_recording
from polarlab.processing.images.formats import output_for, suffixes_of
from polarlab.processing.images.products import PRODUCT_TITLES
from polarlab.processing.render.painting import letterboxed
from polarlab.processing.storage.decoding import DAMAGED, decoding

_PHOTOGRAPH_SUFFIXES = (".jpg", ".jpeg")
_MAX_PICTURE_PIXELS = 64_000_000
_HEAD_BYTES = 4096


class EntryKind(Enum):
    FOLDER = "Folder"
    SNAPSHOT = "Snapshot"
    RECORDING = "Recording"
    DATASET = "Dataset"
    EXPORT = "Export"
    FRAME = "Frame"
    PICTURE = "Picture"
    """A figure, photograph or video, which holds no numbers to open."""


@dataclass(frozen=True)
class LibraryEntry:
    path: Path
    kind: EntryKind
    size_bytes: int = 0
    """0 for a folder or a dataset."""
    modified_s: float = 0.0

    @property
    def name_order(self) -> tuple[list[str | int], str]:
        return natural(self.path)


@dataclass(frozen=True)
class Description:
    kind: EntryKind
    thumbnail: Bytes | None = None
    size_px: tuple[int, int] | None = None
    count: int | None = None
    """Frames, or a dataset's scenes."""
    layout: str = ""
    is_simulated: bool = False
    is_cut_off: bool = False
    notes: tuple[str, ...] = ()
    fault: str = ""


def list_folder(folder: Path, cancel: Event | None = None) -> list[LibraryEntry]:
    """Sub-folders and the files that Polarlab reads or writes. Hidden ones are left out."""
    entries = []
    suffixes = {
        EntryKind.PICTURE: (*_PHOTOGRAPH_SUFFIXES, *suffixes_of(lambda each: each.is_video)),
        EntryKind.EXPORT: suffixes_of(lambda each: each.reader),
        EntryKind.FRAME: input_suffixes(),
    }
    try:
        with os.scandir(folder) as found:
            for each in found:
                raise_if_cancelled(cancel)
                if not _is_hidden(each) and (entry := _entry(Path(each.path), suffixes)):
                    entries.append(entry)
    except OSError as error:
        raise InputError(f"{folder}: Cannot list this folder ({error.strerror}). Choose another.") from error
    return entries


def describe(entry: LibraryEntry, width: int, height: int) -> Description:
    """With a thumbnail of this size. Whatever is wrong with the file is the description's `fault`."""
    if entry.kind is EntryKind.FOLDER:
        return Description(entry.kind)
    try:
        with decoding(entry.path):
            describer = {EntryKind.RECORDING: _recording, EntryKind.DATASET: _dataset, EntryKind.PICTURE: _picture}
            return describer.get(entry.kind, _frames)(entry, width, height)
    except SizeNeededError:
        return Description(entry.kind, notes=("It has no header. Open it to state its size and pixel format.",))
    except (ArrayNeededError, AxisOrderNeededError):
        return Description(EntryKind.FRAME, notes=("Open it to choose its array or the order of its axes.",))
    except RowOrderNeededError:
        return Description(EntryKind.FRAME, notes=("Open it to state which way its rows run.",))
    except InputError as error:
        return Description(entry.kind, fault=cause(error, entry.path))


def _entry(path: Path, suffixes: dict[EntryKind, tuple[str, ...]]) -> LibraryEntry | None:
    name = path.name.lower()
    kind = next((kind for kind, ends in suffixes.items() if name.endswith(ends)), None)
    # A file that cannot be reached is listed all the same, so that its description can say why.
    with suppress(OSError):
        status = path.stat()
        if path.is_dir():
            kind = EntryKind.FOLDER
            return LibraryEntry(path, EntryKind.DATASET if is_dataset(path) else kind, 0, status.st_mtime)
        if not path.is_file():
            return None
        if name.endswith(THUMBNAIL_SUFFIX) and path.with_name(f"{path.name[: -len(THUMBNAIL_SUFFIX)]}.tif").is_file():
            return None
        if is_recording(path):
            kind = EntryKind.RECORDING
        elif kind is EntryKind.FRAME and name.endswith((".tif", ".tiff")):
            with path.open("rb") as file:
                kind = EntryKind.SNAPSHOT if b'"polarlab-raw"' in file.read(_HEAD_BYTES) else kind
        elif name.endswith(".png"):
            # The planes of a PNG export have one card, that of their sidecar.
            if find_inputs([path]) != [path]:
                return None
            with path.open("rb") as file:
                kind = EntryKind.PICTURE if b"polarlab-picture" in file.read(_HEAD_BYTES) else kind
        return LibraryEntry(path, kind, status.st_size, status.st_mtime) if kind else None
    return LibraryEntry(path, kind) if kind else None


def _frames(entry: LibraryEntry, width: int, height: int) -> Description:
    notes: tuple[str, ...] = ()
    try:
        try:
            first = read_first(entry.path, ImportPreset())
        except LayoutNeededError:
            if entry.kind is EntryKind.SNAPSHOT:
                raise
            first = read_first(entry.path, ImportPreset().changed(layout=MONO))
            notes = ("It does not say its layout. Open it to state one.",)
    except InputError as error:
        if entry.kind is EntryKind.FRAME and not isinstance(error, SizeNeededError):
            with suppress(InputError), decoding(entry.path):
                return replace(_picture(entry, width, height), notes=(cause(error, entry.path),))
        if sound := _without_image(entry, width, height):
            return sound
        raise
    item, count = first.item, first.count
    layout = item.layout.name if isinstance(item, RawFrame) and not notes else ""
    picture = thumbnail(item, width, height)
    # Another program's container of frames is named as an export is.
    kind = EntryKind.FRAME if notes else entry.kind
    return Description(kind, picture, (item.width, item.height), count, layout, item.simulated, notes=notes)


def _without_image(entry: LibraryEntry, width: int, height: int) -> Description | None:
    """For a sound file that gives no image as it stands, so that its card does not call it faulty."""
    if (made := read_provenance(entry.path)) and not {"raw", "channels", "stokes"} & set(made.products):
        held = in_words([PRODUCT_TITLES[name] for name in made.products if name != "validity"] or ["a mask"], "and")
        return Description(entry.kind, notes=(f"It holds only {held}, for other programs to read.",))
    samples = survey_samples((entry.path,), ImportPreset())
    if made or samples.form != "interleaved":
        return None
    picture, size = planes_preview(samples.planes, width, height), samples.planes[0].shape
    notes = ("Its channels seem to be angles. Open it to state them.",)
    return Description(EntryKind.FRAME, picture, (size[1], size[0]), notes=notes)


def _recording(entry: LibraryEntry, width: int, height: int) -> Description:
    with Recording(entry.path) as recording:
        camera, ending = recording.header.camera, recording.ending
        notes = [f"From {camera.name}."]
        if ending is None:
            notes.append("It was cut off, or is still being written. It opens up to its last whole frame.")
        elif ending.losses.total:
            notes.append(f"Frames lost while recording: {ending.losses}.")
        known = Description(entry.kind, None, None, len(recording), camera.layout, camera.simulated, not ending)
        known = replace(known, notes=tuple(notes))
        if not len(recording):
            return known
        try:
            frame = recording[0]
        except InputError as error:
            return replace(known, fault=cause(error, entry.path))
        return replace(known, thumbnail=thumbnail(frame, width, height), size_px=(frame.width, frame.height))


def _dataset(entry: LibraryEntry, width: int, height: int) -> Description:
    dataset = Dataset(entry.path)
    notes = (f"Scenes still to capture: {len(dataset.remaining)}.",) if dataset.remaining else ()
    if not dataset.names:
        return Description(entry.kind, count=0, notes=notes)
    scene = dataset.scene(dataset.names[0])
    picture, record = letterboxed(scene.thumbnail(), width, height), scene.record
    size = (record.width, record.height)
    return Description(entry.kind, picture, size, len(dataset), is_simulated=record.details.simulated, notes=notes)


def _picture(entry: LibraryEntry, width: int, height: int) -> Description:
    notes = ("It is for looking at, and holds no numbers to open.",)
    if (format := output_for(entry.path)) and format.is_video:
        pixels, count = _first_of_video(entry.path)
    else:
        with Image.open(entry.path) as image:
            if image.width * image.height > _MAX_PICTURE_PIXELS:
                raise InputError("It is too large for a thumbnail. Use a picture viewer.")
            if entry.kind is not EntryKind.PICTURE and image.mode not in ("RGB", "RGBA", "P"):
                raise InputError(DAMAGED)
            pixels, count = np.asarray(image.convert("RGBA"))[..., :3], 1
    size = (pixels.shape[1], pixels.shape[0])
    return Description(EntryKind.PICTURE, letterboxed(pixels, width, height), size, count, notes=notes)


def _first_of_video(path: Path) -> tuple[Bytes, int]:
    """Its first frame, and how many it has."""
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", "mp4") as video:
            first = next(video.decode(video=0))
            return np.asarray(first.to_ndarray(format="rgb24"), np.uint8), video.streams.video[0].frames
    except (av.FFmpegError, IndexError, StopIteration):
        raise InputError(DAMAGED) from None


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN:
        return True
    return entry.name.startswith(".")
