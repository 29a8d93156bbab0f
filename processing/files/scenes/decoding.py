"""The one decoder of scenes whose four angles were measured whole: as four files, four tiles or four arrays."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import CLIPPED_FRACTION
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.dataset.format import ORIGINALS, SCENE_RECORD
from polarlab.processing.files.formats.depth import stated_white_level
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import parse_header
from polarlab.processing.files.mosaics import require_stated_black
from polarlab.processing.files.reading import open_stack
from polarlab.processing.files.scenes.angle_names import AngleSet
from polarlab.processing.files.stated import black_level_over
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM
from polarlab.processing.storage.decoding import StoredMosaic, decoding, require_intensities
from polarlab.processing.storage.metadata import FrameMetadata

MAX_SCENE_PIXELS = 64_000_000
STORED_AS_RGB = "stored_as_rgb"
"""In the settings of a grey image whose files hold three equal colours."""

_MAX_MISFIT = 0.05
_BLOCKS_ACROSS = 8
_log = logging.getLogger(__name__)


def holds_mosaics(files: AngleSet, preset: ImportPreset) -> bool:
    """Mosaics of a turning polarizer are named like a set. They are grey, and have a recorded or stated layout."""
    try:
        stored = _read(files[0], preset)
        header = parse_header(stored.description)
    except InputError:
        return False
    layout = Layout.parse(header.frame.layout) if header else preset.parsed_layout
    return bool(preset.tiles) or (layout is not None and layout.is_polarized and _is_grey(stored.pixels))


def read_set(files: AngleSet, preset: ImportPreset) -> PolarImage:
    """Snapshots bring their own levels. Other files are scaled alike, so that a dark angle keeps the others' depth."""
    folder = files[0].absolute().parent
    if folder.name in ("raw", ORIGINALS) and (folder.parent / SCENE_RECORD).is_file():
        raise InputError(f"{folder} lacks the scene's darks, scales and clipping marks. Open {folder.parent}.")
    images = [_read(path, preset) for path in files]
    with decoding(files[0]):
        samples = _stacked(images)
        if (frame := _recorded(images, preset)) is None:
            image = _from_samples(samples, images[0], preset)
        else:
            black_level = black_level_over(frame.black_level, preset)
            image = _image(samples, black_level, frame.white_level, {}, simulated=frame.simulated)
    _warn_of_misfit(image, files[0], "Check that the four are linear, without gamma, exposed alike and rightly named.")
    return image


def from_arrays(arrays: Sequence[Array], preset: ImportPreset) -> PolarImage:
    """From the (H, W) or (H, W, C) images of 0°, 45°, 90° and 135°."""
    images = [StoredMosaic(np.atleast_3d(each)) for each in arrays]
    return _from_samples(_stacked(images), images[0], preset)


def from_tiles(path: Path, pixels: Array, white_level: float, preset: ImportPreset) -> PolarImage:
    """From (H, W, N) samples, in the order that `preset.tiles` states."""
    require_intensities(pixels)
    order, (height, width) = preset.tiles or (), pixels.shape[:2]
    if height % 2 or width % 2:
        raise InputError(f"A {width}×{height} image does not split into four equal tiles. Check that it is uncropped.")
    tiles = [tile for half in np.split(pixels, 2) for tile in np.split(half, 2, axis=1)]
    samples = np.stack([tiles[order.index(angle_deg)] for angle_deg in ANGLES_DEG], axis=2)
    image = _image(samples, preset.black_level or 0, white_level, {"tiles_deg": list(order)})
    _warn_of_misfit(image, path, "Check the order of --tiles, and that the image is linear, without gamma.")
    return image


def require_scene_shape(shape: Sequence[int]) -> None:
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)) or 0 in shape:
        raise InputError(f"Its shape is {tuple(shape)}. Save one grey or RGB image for each angle.")
    if shape[0] * shape[1] > MAX_SCENE_PIXELS:
        raise InputError(f"It is {shape[1]}×{shape[0]}, above {MAX_SCENE_PIXELS // 10**6} megapixels. Crop it first.")


def _read(path: Path, preset: ImportPreset) -> StoredMosaic:
    with decoding(path), closing(open_stack(path, preset)) as stack:
        if stack.count > 1:
            raise InputError(f"It holds {stack.count} frames, but an angle of a set is one image. Rename or split it.")
        if stack.size:
            require_scene_shape(stack.size[::-1])
        stored = stack.read(0)
        require_scene_shape(stored.pixels.shape)
        return stored


def _stacked(images: Sequence[StoredMosaic]) -> Array:
    kinds = {(one.pixels.shape, one.pixels.dtype.str[1:], one.bits, one.white_level) for one in images}
    if len(kinds) > 1:
        raise InputError("The four angle images differ in size, colours or depth. Save all four alike.")
    samples = np.stack([each.pixels for each in images], axis=2)
    require_intensities(samples)
    return samples


def _recorded(images: Sequence[StoredMosaic], preset: ImportPreset) -> FrameMetadata | None:
    """What all four record of themselves, unless another program has written or changed them."""
    headers = [header for each in images if (header := parse_header(each.description))]
    if any(Layout.parse(header.frame.layout).is_polarized for header in headers):
        raise InputError("It is a polarization camera's mosaic, not the image of one angle. Name one mosaic.")
    if len({(h.frame.exposure_s, h.frame.gain_db, h.frame.black_level, h.frame.white_level) for h in headers}) > 1:
        raise InputError("The four snapshots differ in exposure, gain or levels. Take all four alike.")
    if len(headers) == len(images) and all(
        header.describes(each.pixels[..., 0]) for header, each in zip(headers, images, strict=True)
    ):
        return headers[0].frame
    if headers:
        require_stated_black(headers[0], preset)
    return None


def _from_samples(samples: Array, first: StoredMosaic, preset: ImportPreset) -> PolarImage:
    white_level = stated_white_level(samples, first, preset)
    return _image(samples, preset.black_level or 0, white_level, {})


def _warn_of_misfit(image: PolarImage, path: Path, advice: str) -> None:
    """Any light has I0 + I90 = I45 + I135. The median over large blocks passes over noise, shifts and glints."""
    step = max(min(image.height, image.width) // 256, 1)
    bands = np.array_split(image.channels[::step, ::step], min(_BLOCKS_ACROSS, image.height))
    blocks = [part for band in bands for part in np.array_split(band, min(_BLOCKS_ACROSS, image.width), axis=1)]
    means = np.array([block.mean(axis=(0, 1, 3)) for block in blocks if block.max() < CLIPPED_FRACTION]).reshape(-1, 4)
    lit = means[means.sum(1) >= DARK_CELL_SUM]
    if len(lit) and (misfit := np.median(np.abs(lit @ [1, -1, 1, -1]) / (lit.sum(1) / 2))) > _MAX_MISFIT:
        _log.warning(
            "%s: I0 + I90 and I45 + I135 differ by %.0f%%, which no light does. %s", path, 100 * misfit, advice
        )


def _is_grey(samples: Array) -> bool:
    # A colour scene nearly always shows itself in a few rows.
    return all(bool((part == part[..., :1]).all()) for part in (samples[::64], samples))


def _image(
    samples: Array, black_level: float, white_level: float, settings: dict[str, object], *, simulated: bool = False
) -> PolarImage:
    if black_level >= white_level:
        raise InputError(f"The black level ({black_level:g}) must lie below white ({white_level:g}). Lower it.")
    settings = settings | {"black_level": black_level, "white_level": white_level}
    if samples.shape[3] > 1 and _is_grey(samples):
        samples, settings = samples[..., :1], settings | {STORED_AS_RGB: True}
    channels = np.subtract(samples, black_level, dtype=np.float32)
    channels /= np.float32(white_level - black_level)
    return PolarImage.from_channels(channels, settings=settings, simulated=simulated)
