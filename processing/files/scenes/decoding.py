"""The one decoder of scenes whose angles were measured whole: as files, pages, channels, tiles or arrays."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.core.words import counted
from polarlab.processing.files.dataset.format import ORIGINALS, SCENE_RECORD
from polarlab.processing.files.evidence.insisting import INSIST_ADVICE, veto_unless
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import parse_header
from polarlab.processing.files.mosaics import require_stated_black
from polarlab.processing.files.reading import LayoutNeededError, open_stack
from polarlab.processing.files.scenes.angle_names import Naming
from polarlab.processing.files.scenes.angle_sets import AngleSet
from polarlab.processing.files.scenes.comparing import AngleEvidence, compare_planes, is_grey
from polarlab.processing.files.scenes.fitting import angles_in_words, are_usual, fitted_image, misfit_of
from polarlab.processing.files.stated import black_level_over
from polarlab.processing.files.stored import Levels, levels_of, upright_image
from polarlab.processing.images.image import INSISTED, PolarImage
from polarlab.processing.storage.decoding import Stack, StoredMosaic, decoding, require_intensities
from polarlab.processing.storage.metadata import FrameMetadata

MAX_SCENE_PIXELS = 64_000_000
MAX_SCENE_SAMPLES = 12 * MAX_SCENE_PIXELS
STORED_AS_RGB = "stored_as_rgb"
"""In the settings of a grey image whose files hold three equal colours."""
UNSTATED_BAYER = "unstated_bayer"
"""In the settings of an image that is grey only because the order of its Bayer pattern is not known."""

_MAX_MISFIT = 0.05
BAYER_ORDERS = ("RGGB", "BGGR", "GRBG", "GBRG")
_MOSAIC_ADVICE = "--layout imx250myr (colour) or imx250mzr (mono)"
_log = logging.getLogger(__name__)


class NoAnglesError(InputError):
    """Neither a file's pages nor its channels are as many as the stated angles."""


def angles_of(named: AngleSet, preset: ImportPreset) -> tuple[float, ...]:
    """Stated angles confirm the numbers in the names or, where those are no plain angles, go to them in order."""
    stated = preset.angles
    if not stated or sorted(angle % 180 for angle in stated) == sorted(number % 180 for number in named.numbers):
        return named.numbers
    if named.naming == Naming.SURE or len(stated) != len(named.files):
        raise InputError(
            f"Its set is named for {angles_in_words(named.numbers)}, unlike --angles. "
            "Leave that out or, if the names are wrong, number the files from 1."
        )
    return stated


def is_own_mosaic(description: str) -> bool:
    """Whether it is the header of a polarization camera's snapshot."""
    with suppress(InputError):  # A damaged one is reported when the frame is read.
        return bool((header := parse_header(description)) and Layout.parse(header.frame.layout).is_polarized)
    return False


def read_plane(path: Path, preset: ImportPreset) -> StoredMosaic:
    with decoding(path), closing(open_stack(path, preset.model_copy(update={"angles": None}))) as stack:
        if stack.count > 1:
            raise InputError(f"It holds {stack.count} frames, but an angle of a set is one image. Rename or split it.")
        if stack.size:
            require_scene_shape(stack.size[::-1])
        stored = stack.read(0)
        require_scene_shape(stored.pixels.shape)
        require_intensities(stored.pixels)
        return stored


def read_set(named: AngleSet, preset: ImportPreset) -> PolarImage:
    """Snapshots bring their own levels. Other files are scaled alike, so that a dark angle keeps the others' depth."""
    files, folder = named.files, named.files[0].absolute().parent
    if named.fault:
        raise InputError(named.fault)
    if folder.name in ("raw", ORIGINALS) and (folder.parent / SCENE_RECORD).is_file():
        raise InputError(f"{folder} lacks the scene's darks, scales and clipping marks. Open {folder.parent}.")
    with decoding(files[0]):
        angles_deg, first = angles_of(named, preset), read_plane(files[0], preset)
        _require_room(first, len(files))
    images = [first, *(read_plane(path, preset) for path in files[1:])]
    with decoding(files[0]):
        seen, layout = _compared(images, angles_deg, preset), preset.parsed_layout
        if seen.are_mosaics:
            with veto_unless(preset.insist):
                raise LayoutNeededError(
                    f"It is named by an angle, but is a polarization camera's mosaic. Open it with {_MOSAIC_ADVICE}."
                )
        if not preset.angles:
            if named.naming < Naming.SURE and not seen.obeys_malus:
                numbers = ",".join(f"{number:g}" for number in named.numbers)
                confirm = (
                    f"If its set shows one scene behind a turning polarizer, confirm that with --angles {numbers}."
                )
                if not is_grey(first.pixels):
                    raise InputError(f"It is in colour, so it is no raw mosaic. {confirm}")
                if seen.is_turned and not seen.has_pattern:
                    raise LayoutNeededError(f"It shows no mosaic, and its name may not be an angle. {confirm}")
                raise LayoutNeededError(
                    f"The file does not say its layout. If it is a mosaic, state {_MOSAIC_ADVICE}. {confirm}"
                )
            if layout and layout.is_polarized and is_grey(first.pixels) and not (seen.is_bayer and layout.colours == 3):
                raise InputError(
                    f"It is no {layout} mosaic, but one of {len(files)} whole angle images: their brightness follows "
                    f"the angles in their names. Open it with no layout. {INSIST_ADVICE}"
                )
        return _scene(files[0], images, angles_deg, seen, preset)


class AngleStack:
    """The scenes of one file whose pages or channels are angles."""

    def __init__(self, path: Path, stack: Stack, preset: ImportPreset) -> None:
        self._path, self._stack, self._preset = path, stack, preset
        self.angles_deg = angles_deg = stack.angles_deg or preset.angles or ()
        if preset.angles and [angle % 180 for angle in preset.angles] != [angle % 180 for angle in angles_deg]:
            raise InputError(f"It is stored as {angles_in_words(angles_deg)}, unlike --angles. Leave that out.")
        if stack.size:
            require_scene_shape(stack.size[::-1])
        channels, has_pages = stack.read(0).pixels.shape[2], stack.count % len(angles_deg) == 0
        if channels == len(angles_deg) == 3 and has_pages and stack.count > 3 and not preset.axes:
            raise InputError("Both its pages and its three channels may be the angles. Save one scene to a file.")
        self._has_pages = has_pages and channels in (1, 3)
        if not self._has_pages and channels != len(angles_deg):
            raise NoAnglesError(
                f"It holds {counted(stack.count, 'page')} of {counted(channels, 'channel')}, which do not make "
                f"{len(angles_deg)} angles. Give --angles one for each page, or for each channel."
            )
        self.count = stack.count // len(angles_deg) if self._has_pages else stack.count

    def read(self, index: int) -> PolarImage:
        count = len(self.angles_deg)
        first = self._stack.read(index * count if self._has_pages else index)
        if self._has_pages:
            _require_room(first, count)
            images = [first, *(self._stack.read(index * count + page) for page in range(1, count))]
        else:
            images = [replace(first, pixels=first.pixels[..., [channel]]) for channel in range(first.pixels.shape[2])]
        if len(images) != count:
            raise InputError("Its pages differ in their channels. Save them all alike.")
        seen = _compared(images, self.angles_deg, self._preset)
        if seen.are_mosaics and not self._stack.angles_deg:
            with veto_unless(self._preset.insist):
                raise LayoutNeededError(
                    f"It holds a polarization camera's mosaics, not angle images. Replace --angles by {_MOSAIC_ADVICE}."
                )
        return _scene(self._path, images, self.angles_deg, seen, self._preset)


def from_arrays(arrays: Sequence[Array], preset: ImportPreset) -> PolarImage:
    """From the (H, W) or (H, W, C) images of 0°, 45°, 90° and 135°."""
    images = [StoredMosaic(np.atleast_3d(each)) for each in arrays]
    _require_alike(images)
    samples = np.stack([each.pixels for each in images], axis=2)
    planes, settings = _light(samples, levels_of(samples, images[0], preset))
    return PolarImage.from_channels(planes, settings=settings)


def from_tiles(path: Path, pixels: Array, white_level: float, preset: ImportPreset) -> PolarImage:
    """From (H, W, N) samples, in the order that `preset.tiles` states."""
    require_intensities(pixels)
    order, (height, width) = preset.tiles or (), pixels.shape[:2]
    if height % 2 or width % 2:
        raise InputError(f"A {width}×{height} image does not split into four equal tiles. Check that it is uncropped.")
    tiles = [tile for half in np.split(pixels, 2) for tile in np.split(half, 2, axis=1)]
    samples = np.stack([tiles[order.index(angle_deg)] for angle_deg in ANGLES_DEG], axis=2)
    planes, settings = _light(samples, Levels(preset.black_level or 0, white_level))
    _warn_of_misfit(
        planes, ANGLES_DEG, path, "Check the order of --tiles, and that the image is linear, without gamma."
    )
    if preset.insist:
        settings[INSISTED] = True
    return PolarImage.from_channels(planes, settings={"tiles_deg": list(order)} | settings)


def require_scene_shape(shape: Sequence[int]) -> None:
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)) or 0 in shape:
        raise InputError(f"Its shape is {tuple(shape)}. Save one grey or RGB image for each angle.")
    if shape[0] * shape[1] > MAX_SCENE_PIXELS:
        raise InputError(f"It is {shape[1]}×{shape[0]}, above {MAX_SCENE_PIXELS // 10**6} megapixels. Crop it first.")


def _require_room(first: StoredMosaic, count: int) -> None:
    if count * first.pixels.size > MAX_SCENE_SAMPLES:
        raise InputError(
            f"Its {count} angles hold over {MAX_SCENE_SAMPLES // 10**6} million samples. Crop them, or use fewer."
        )


def _require_alike(images: Sequence[StoredMosaic]) -> None:
    if len({(one.pixels.shape, one.pixels.dtype.str[1:], one.bits, one.white_level) for one in images}) > 1:
        raise InputError("The angle images differ in size, colours or depth. Save them all alike.")
    if len({(one.black_level, one.gamma, one.orientation, one.cfa) for one in images}) > 1:
        raise InputError("The angle images differ in their black level, gamma or orientation. Save them all alike.")
    for each in images:
        require_intensities(each.pixels)


def _compared(images: Sequence[StoredMosaic], angles_deg: Sequence[float], preset: ImportPreset) -> AngleEvidence:
    _require_alike(images)
    require_scene_shape(images[0].pixels.shape)
    seen = compare_planes([each.pixels for each in images], angles_deg)
    return replace(seen, is_bayer=seen.is_bayer_under(preset.parsed_layout))


def _scene(
    path: Path, images: Sequence[StoredMosaic], angles_deg: Sequence[float], seen: AngleEvidence, preset: ImportPreset
) -> PolarImage:
    samples, first = np.stack([each.pixels for each in images], axis=2), images[0]
    if frame := _recorded(images, preset):
        levels = Levels(black_level_over(frame.black_level, preset), frame.white_level)
    else:
        levels = levels_of(samples, first, preset)
    planes, settings = _light(samples, levels)
    del samples
    bayer = _bayer_order(first, seen, preset) if planes.shape[3] == 1 else None
    if bayer:
        settings.pop(STORED_AS_RGB, None)
    elif seen.is_bayer:
        settings[UNSTATED_BAYER] = True
        _log.warning(
            "%s: The angle images still hold their Bayer pattern, so each pixel is read in its own colour. "
            "For colour, state their order: --layout %s for %s.",
            path,
            IMX250MYR.with_bayer_order(seen.greens[0]),
            seen.greens[0],
        )
    if preset.insist:
        settings[INSISTED] = True
    settings["angles_deg"] = [float(angle) for angle in angles_deg]
    image = fitted_image(planes, angles_deg, bayer, settings, simulated=bool(frame and frame.simulated))
    _warn_of_misfit(planes, angles_deg, path, "Check that all are linear, exposed alike and at the right angles.")
    return upright_image(image, first.orientation)


def _bayer_order(first: StoredMosaic, seen: AngleEvidence, preset: ImportPreset) -> str | None:
    """As the file says, or else a colour layout."""
    layout = preset.parsed_layout
    if first.cfa in BAYER_ORDERS:
        return first.cfa
    if layout is None or layout.colours == 1:
        return None
    if layout.bayer_order is None or (seen.greens and layout.bayer_order not in seen.greens):
        orders = " or ".join(str(IMX250MYR.with_bayer_order(order)) for order in seen.greens[:2] or BAYER_ORDERS[:1])
        raise InputError(f"The angle images' Bayer pattern does not fit {layout}. State --layout {orders}.")
    return layout.bayer_order


def _recorded(images: Sequence[StoredMosaic], preset: ImportPreset) -> FrameMetadata | None:
    """What all of them record of themselves, unless another program has written or changed them."""
    headers = [header for each in images if (header := parse_header(each.description))]
    if any(is_own_mosaic(each.description) for each in images):
        raise InputError("It is a polarization camera's mosaic, not the image of one angle. Name one mosaic.")
    if len({(h.frame.exposure_s, h.frame.gain_db, h.frame.black_level, h.frame.white_level) for h in headers}) > 1:
        raise InputError("The snapshots differ in exposure, gain or levels. Take them all alike.")
    if len(headers) == len(images) and all(
        header.describes(each.pixels[..., 0]) for header, each in zip(headers, images, strict=True)
    ):
        return headers[0].frame
    if headers:
        require_stated_black(headers[0], preset)
    return None


def _warn_of_misfit(planes: Floats, angles_deg: Sequence[float], path: Path, advice: str) -> None:
    if (misfit := misfit_of(planes, angles_deg)) > _MAX_MISFIT:
        what = "I0 + I90 and I45 + I135 differ" if are_usual(angles_deg) else "The images depart from Malus's law"
        _log.warning("%s: %s by %.0f%%, which no light does. %s", path, what, 100 * misfit, advice)


def _light(samples: Array, levels: Levels) -> tuple[Floats, dict[str, object]]:
    """(H, W, A, C) with black at 0 and white at 1, and the settings that say so."""
    if levels.black >= levels.white:
        raise InputError(f"The black level ({levels.black:g}) must lie below white ({levels.white:g}). Lower it.")
    settings: dict[str, object] = {"black_level": levels.black, "white_level": levels.white}
    if levels.gamma is not None:
        settings["gamma"] = levels.gamma
    if samples.shape[3] > 1 and is_grey(samples):
        samples, settings[STORED_AS_RGB] = samples[..., :1], True
    planes = np.subtract(levels.linear(samples), levels.black, dtype=np.float32)
    planes /= np.float32(levels.white - levels.black)
    return planes, settings
