"""Scenes kept as one image file for each angle."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.errors import InputError
from polarlab.processing.files import png, tiff
from polarlab.processing.files.depth import white_level_of
from polarlab.processing.files.reading import FRAME_SUFFIXES
from polarlab.processing.files.stored import decoding, read_bytes

MOST_PIXELS = 64_000_000

_NUMBERED = re.compile(r"(?:(.*?)[ _.-]+)??(?:i|rgb|pol|deg)?(\d+)[ _-]?(?:deg|°)?", re.IGNORECASE)
# Floats may overshoot white a little, but not as far as integer codes that were stored as floats.
_MOST_FLOAT = 2.0


def group_by_scene(files: Iterable[Path], suffixes: Sequence[str] = FRAME_SUFFIXES) -> dict[str, dict[int, Path]]:
    """One folder's angle images, by the text before the angle and then by angle."""
    groups: dict[str, dict[int, list[Path]]] = {}
    spellings: dict[str, str] = {}
    for path in files:
        if path.suffix.lower() in suffixes and (match := _NUMBERED.fullmatch(path.stem)):
            prefix = spellings.setdefault((match[1] or "").casefold(), match[1] or "")
            groups.setdefault(prefix, {}).setdefault(int(match[2]), []).append(path)
    scenes = {}
    for prefix, numbered in groups.items():
        # Frames 0, 45, 90 and 135 of a numbered series are no angles.
        if {1, 2} <= set(numbered) or not set(numbered) & set(ANGLES_DEG):
            continue
        for angle in ANGLES_DEG:
            if len(same := numbered.get(angle, [])) > 1:
                raise InputError(f"{same[0]} and {same[1].name} both claim {angle}°. Move one of them away.")
        scenes[prefix] = {angle: numbered[angle][0] for angle in ANGLES_DEG if angle in numbered}
    return scenes


def read_angle_images(paths: Sequence[Path], bits: int | None = None) -> Floats:
    """(H, W, 4, C) from the files of 0°, 45°, 90° and 135°."""
    images = [_decode(path) for path in paths]
    with decoding(paths[0]):
        return stack_angles(images, bits)


def stack_angles(images: Sequence[Array], bits: int | None) -> Floats:
    """Scale four images alike, so that a dark angle is not taken for one of fewer bits."""
    if len({(image.shape, image.dtype.kind, image.dtype.itemsize) for image in images}) > 1:
        raise InputError("The scene's angle images differ in size, colours or depth. Save all four alike.")
    if images[0].dtype.kind not in "uif":
        raise InputError(f"Its samples are {images[0].dtype}, not intensities. Save them as integers or floats.")
    stacked = np.stack([np.atleast_3d(image) for image in images], axis=2)
    if stacked.dtype.kind == "f":
        if not np.isfinite(stacked).all():
            raise InputError("Some samples are NaN or infinite. Replace them with numbers first.")
        if stacked.max() > _MOST_FLOAT:
            raise InputError(f"Its samples reach {stacked.max():g}, but floats have white at 1. Scale them to 0..1.")
    channels = np.ascontiguousarray(stacked, np.float32)
    channels /= np.float32(white_level_of(stacked, bits))
    return channels


def require_scene_shape(shape: Sequence[int]) -> None:
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)) or 0 in shape:
        raise InputError(f"Its shape is {tuple(shape)}. Save one grey or RGB image for each angle.")
    if shape[0] * shape[1] > MOST_PIXELS:
        raise InputError(f"It is {shape[1]}×{shape[0]}, above {MOST_PIXELS // 10**6} megapixels. Crop it first.")


def _decode(path: Path) -> Array:
    with decoding(path):
        start = read_bytes(path, 0, 8)
        if start.startswith(png.SIGNATURES):
            return png.read_png(path, lambda width, height: require_scene_shape((height, width)))
        if not start.startswith(tiff.SIGNATURES):
            raise InputError("This is not a PNG or TIFF file. Save the image in one of those formats.")
        planes = _decode_tiff(path)
        return planes[..., : 3 if planes.shape[2] >= 3 else 1]


def _decode_tiff(path: Path) -> Array:
    with TiffFile(path) as file:
        page = tiff.whole_page(file)
        require_scene_shape((page.imagelength, page.imagewidth))
        if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
            raise InputError("Its colour model is neither grey nor RGB. Save it as one of those.")
        planes = tiff.planes_of(page)
        if page.bitspersample < 8 * planes.itemsize:
            return planes / np.float32(2**page.bitspersample - 1)
        return planes
