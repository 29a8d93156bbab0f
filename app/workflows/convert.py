"""Turning raw files into product files, many at a time."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from threading import Event

from polarlab.processing.demosaic import ADMM_PRESETS, BEST_METHOD, METHODS, demosaic
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.errors import CancelledError, InputError, PolarlabError
from polarlab.processing.files.depth import require_valid_bits
from polarlab.processing.files.npz import write_npz
from polarlab.processing.files.provenance import SourceFile
from polarlab.processing.files.reading import find_frames, read_frame
from polarlab.processing.files.writing import make_folder
from polarlab.processing.layout import Layout
from polarlab.processing.progress import Progress, raise_if_cancelled

_WRITERS = {"npz": write_npz}
FORMATS = tuple(_WRITERS)

_OTHER_PICTURES = (".jpg", ".jpeg", ".bmp", ".pgm")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConvertSettings:
    layout: Layout | None = None
    bits: int | None = None
    method: str = BEST_METHOD
    preset: str = "default"
    model: Path | None = None
    format: str = "npz"
    overwrite: bool = False

    def __post_init__(self) -> None:
        require_valid_bits(self.bits)
        for name, choices in (("method", METHODS), ("preset", ADMM_PRESETS), ("format", FORMATS)):
            if getattr(self, name) not in choices:
                raise InputError(f"Unknown {name} {getattr(self, name)!r}. Choose from: {', '.join(choices)}.")
        if self.preset != "default" and self.method != "admm":
            raise InputError(f"The preset {self.preset!r} belongs to admm, not {self.method}. Drop one of the two.")
        if self.model is not None:
            load_model(self.model)


@dataclass(frozen=True)
class Conversion:
    source: Path
    output: Path


@dataclass(frozen=True)
class Outcome:
    conversion: Conversion
    failure: str | None = None
    """The message alone: an exception would keep its frame's arrays alive."""


def plan_conversions(inputs: Iterable[Path], folder: Path, settings: ConvertSettings) -> list[Conversion]:
    """Pair each file, named or within a named folder, with an output of its own."""
    unique: dict[bytes, Path] = {}
    for path in inputs:
        for source in _frames_in(path) if os.path.isdir(path) else [path]:  # noqa: PTH112 - this one never raises
            unique.setdefault(_full_name(source), source)
    sources = list(unique.values())
    return [
        Conversion(source, folder / f"{name}.{settings.format}")
        for source, name in zip(sources, _distinct_names(sources), strict=True)
    ]


def convert_all(
    conversions: Sequence[Conversion],
    settings: ConvertSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Iterator[Outcome]:
    """Convert one file at a time, going on past those that fail. `progress` covers the whole batch."""

    def report(finished_files: int, fraction_of_next: float) -> None:
        if progress is not None:
            progress((finished_files + fraction_of_next) / len(conversions))

    for folder in {conversion.output.parent for conversion in conversions}:
        make_folder(folder)
    for index, conversion in enumerate(conversions):
        failure = None
        try:
            convert_file(conversion, settings, progress=partial(report, index), cancel=cancel)
        except CancelledError:
            raise
        except PolarlabError as error:
            failure = str(error)
        except MemoryError:
            failure = f"{conversion.source}: There is not enough memory. Close other programs, or crop the frame."
        report(index, 1)
        yield Outcome(conversion, failure)


def convert_file(
    conversion: Conversion,
    settings: ConvertSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> None:
    raise_if_cancelled(cancel)
    if not settings.overwrite and os.path.lexists(conversion.output):
        raise PolarlabError(f"{conversion.output} already exists. Add --overwrite, or choose another folder.")
    frame = read_frame(conversion.source, layout=settings.layout, bits=settings.bits)
    source = SourceFile.of(conversion.source)
    try:
        image = demosaic(
            frame, method=settings.method, admm=settings.preset, model=settings.model, progress=progress, cancel=cancel
        )
    except InputError as error:
        raise InputError(f"{conversion.source}: {error}") from error
    raise_if_cancelled(cancel)
    _WRITERS[settings.format](conversion.output, image, source, overwrite=settings.overwrite)


def _frames_in(folder: Path) -> list[Path]:
    frames = find_frames(folder)
    if not frames:
        raise InputError(f"{folder}: There is no PNG or TIFF file directly in this folder. Name one that has some.")
    others = sum(path.suffix.lower() in _OTHER_PICTURES for path in folder.iterdir())
    if others:
        _log.warning("%s: Only PNG and TIFF files are read, so %d more were left out.", folder, others)
    return frames


def _full_name(path: Path) -> bytes:
    """The same however the file's folder is spelt."""
    return os.fsencode(Path(os.path.realpath(path.parent), path.name))


def _distinct_names(sources: list[Path]) -> list[str]:
    """Each source's stem, lengthened only where it is shared."""
    longer_names: tuple[Callable[[Path], str], ...] = (
        lambda path: f"{path.absolute().parent.name}-{path.stem}-{path.suffix[1:]}",
        lambda path: f"{path.stem}-{sha256(_full_name(path)).hexdigest()[:12]}",
    )
    names = [source.stem for source in sources]
    for longer_name in longer_names:
        uses = Counter(map(_as_disks_compare, names))
        names = [
            name if uses[_as_disks_compare(name)] == 1 else longer_name(source)
            for name, source in zip(names, sources, strict=True)
        ]
    return names


def _as_disks_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
