"""Images whose four angles were measured whole: as four files, or as four tiles of one picture."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.errors import InputError
from polarlab.processing.files.angle_images import group_by_scene, require_scene_shape
from polarlab.processing.files.depth import stated_white_level
from polarlab.processing.files.import_preset import ImportPreset
from polarlab.processing.files.raw_tiff import parse_header
from polarlab.processing.files.reading import IMAGE_SUFFIXES, find_frames, open_stack, require_intensities
from polarlab.processing.files.stored import StoredMosaic, decoding
from polarlab.processing.image import PolarImage

AngleSet = tuple[Path, ...]
"""The files of 0°, 45°, 90° and 135°."""


def sets_among(files: Sequence[Path]) -> dict[str, AngleSet]:
    """The whole sets among one folder's files, by the text before the angle."""
    sets: dict[str, AngleSet] = {}
    for suffixes in ((".tif", ".tiff"), *((each,) for each in IMAGE_SUFFIXES if not each.startswith(".tif"))):
        with suppress(InputError):  # Where two files claim one angle, each is left to be read by itself.
            for prefix, group in group_by_scene(files, suffixes).items():
                if len(group) == len(ANGLES_DEG):
                    sets.setdefault(prefix, tuple(group.values()))
    return sets


def set_around(path: Path) -> tuple[str, AngleSet] | None:
    if not group_by_scene([path], IMAGE_SUFFIXES):
        return None
    sets = sets_among(find_frames(path.parent, IMAGE_SUFFIXES))
    return next(((prefix, files) for prefix, files in sets.items() if path in files), None)


def holds_mosaics(files: AngleSet, preset: ImportPreset) -> bool:
    """Mosaics of a turning polarizer are named like a set. They are grey, and have a recorded or stated layout."""
    try:
        stored = _read(files[0], preset)
        header = parse_header(stored.description)
    except InputError:
        return False
    layout = header.frame.frame_with(stored.pixels[..., 0]).layout if header else preset.parsed_layout
    return bool(preset.tiles) or (layout is not None and layout.is_polarized and _is_grey(stored.pixels))


def read_set(files: AngleSet, preset: ImportPreset) -> PolarImage:
    images = [_read(path, preset) for path in files]
    if len({(each.pixels.shape, each.pixels.dtype, each.bits, each.white_level) for each in images}) > 1:
        raise InputError("The four angle images differ in size, colours or depth. Save all four alike.")
    samples = np.stack([each.pixels for each in images], axis=2)
    frames = [header.frame for each in images if (header := parse_header(each.description))]
    if not frames:
        return _image(samples, preset.black_level or 0, stated_white_level(samples, images[0], preset), {})
    if len({(each.exposure_s, each.gain_db, each.black_level, each.white_level) for each in frames}) > 1:
        raise InputError("The four snapshots differ in exposure, gain or levels. Take all four alike.")
    return _image(samples, frames[0].black_level, frames[0].white_level, {}, frames[0].simulated)


def from_tiles(pixels: Array, white_level: float, preset: ImportPreset) -> PolarImage:
    """From (H, W, N) samples, in the order that `preset.tiles` states."""
    require_intensities(pixels)
    order, (height, width) = preset.tiles or (), pixels.shape[:2]
    if height % 2 or width % 2:
        raise InputError(f"A {width}×{height} image does not split into four equal tiles. Check that it is uncropped.")
    tiles = [tile for half in np.split(pixels, 2) for tile in np.split(half, 2, axis=1)]
    samples = np.stack([tiles[order.index(angle_deg)] for angle_deg in ANGLES_DEG], axis=2)
    return _image(samples, preset.black_level or 0, white_level, {"tiles_deg": list(order)})


def _read(path: Path, preset: ImportPreset) -> StoredMosaic:
    with decoding(path), closing(open_stack(path, preset)) as stack:
        if stack.count > 1:
            raise InputError(f"It holds {stack.count} frames, but an angle of a set is one image. Rename or split it.")
        stored = stack.read(0)
        require_scene_shape(stored.pixels.shape)
        require_intensities(stored.pixels)
        return stored


def _is_grey(samples: Array) -> bool:
    return bool((samples == samples[..., :1]).all())


def _image(
    samples: Array, black_level: float, white_level: float, settings: dict[str, object], simulated: bool = False
) -> PolarImage:
    if black_level >= white_level:
        raise InputError(f"The black level ({black_level:g}) must lie below white ({white_level:g}). Lower it.")
    channels = np.subtract(samples[..., :1] if _is_grey(samples) else samples, black_level, dtype=np.float32)
    channels /= np.float32(white_level - black_level)
    levels = {"black_level": black_level, "white_level": white_level}
    return PolarImage.from_channels(channels, settings=settings | levels, simulated=simulated)
