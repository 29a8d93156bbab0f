"""Saving one frame, its thumbnail and any products."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from threading import Event, Lock

from PIL import Image

from polarlab.app.workflows.calibration.store import Choice, calibrated
from polarlab.app.workflows.live.model import ChosenModel, model_for
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.demosaic import best_method, demosaic
from polarlab.processing.figures.thumbnails import thumbnail
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.images.products import array_names, planes_in, with_mask
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.saving import save_image
from polarlab.processing.noise import Noise
from polarlab.processing.storage.writing import OutputExistsError, save_bytes

THUMBNAIL_SUFFIX = ".thumbnail.jpg"
_THUMBNAIL_PX = 320
_turn = Lock()


def save_snapshot(
    frame: RawFrame,
    folder: Path,
    *,
    products: Sequence[str] = (),
    method: str | None = None,
    model: ChosenModel | None = None,
    noise: Noise = "auto",
    calibration: Choice = "stored",
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Path:
    """Save the raw frame, then its thumbnail and any `products` beside it, and return the raw file's path.

    The raw frame is saved even if `cancel` is already set, and stays whatever happens to the products.
    A plain sensor has none, and a corrected frame keeps its calibration. Of a steadied frame, the raw file holds
    the last true exposure, and the products are steadied and say so.
    """
    raw_path = save_raw(frame, folder)
    try:
        _save_thumbnail(frame, raw_path.with_suffix(THUMBNAIL_SUFFIX))
    except PolarlabError as error:
        raise PolarlabError(f"The raw frame is saved as {raw_path}, but nothing else is. {error}") from error
    if not (products and frame.layout.is_polarized):
        return raw_path
    try:
        with _taking_turns(cancel):
            method = method or best_method(model.read() if model else None, "default")
            learned, corrected = model_for(method, model, frame.layout), calibrated(frame, calibration)[0]
            image = demosaic(corrected, method=method, model=learned, noise=noise, progress=progress, cancel=cancel)
            raise_if_cancelled(cancel)
            save_image(_products_path(raw_path), image, products=products, source=SourceFile.of(raw_path))
    except CancelledError as error:
        raise CancelledError(f"Cancelled. The raw frame is saved as {raw_path}.") from error
    except PolarlabError as error:
        raise PolarlabError(f"The raw frame is saved as {raw_path}, but its products are not. {error}") from error
    return raw_path


def snapshot_bytes(frame: RawFrame, products: Sequence[str] = ()) -> int:
    """What a snapshot takes on the disk, but for its thumbnail and headers of a few kilobytes."""
    arrays = array_names(with_mask(products)) if products and frame.layout.is_polarized else ()
    pixel_bytes = sum(1 if plane.array == "validity" else 4 for plane in planes_in(arrays, frame.layout.colours))
    return frame.unsteadied().uncorrected().pixels.nbytes + pixel_bytes * frame.pixels.size


def _save_thumbnail(frame: RawFrame, path: Path) -> None:
    """A JPEG, which every file manager shows and which no command takes for a frame."""
    scale = min(_THUMBNAIL_PX / max(frame.width, frame.height), 1)
    picture = thumbnail(frame, max(round(frame.width * scale), 1), max(round(frame.height * scale), 1))
    Image.fromarray(picture).save(encoded := io.BytesIO(), "JPEG", quality=85)
    save_bytes(path, encoded.getvalue())


@contextmanager
def _taking_turns(cancel: Event | None) -> Iterator[None]:
    """A whole frame's products need about a gigabyte, so only one snapshot makes them at a time."""
    while not _turn.acquire(timeout=0.1):
        raise_if_cancelled(cancel)
    try:
        raise_if_cancelled(cancel)
        yield
    finally:
        _turn.release()


def save_raw(frame: RawFrame, folder: Path) -> Path:
    """The quick half of a snapshot: the raw frame, under a new name made of the local time."""
    stem = f"snapshot-{datetime.now():%Y%m%d-%H%M%S}"
    number = 0
    while True:
        number += 1
        path = Path(folder) / (f"{stem}.tif" if number == 1 else f"{stem}-{number}.tif")
        with suppress(OutputExistsError):
            if not (_products_path(path).is_file() or path.with_suffix(THUMBNAIL_SUFFIX).is_file()):
                write_raw_tiff(path, frame.unsteadied())
                return path


def _products_path(raw_path: Path) -> Path:
    return raw_path.with_suffix(".npz")
