"""Calibrating a grating camera that has been built, from six frames of uniform light."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.words import in_words
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.validity import MAX_SPOILED_DOLP
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.grating import sensor as sensors
from polarlab.processing.metaoptics.grating.calibration import (
    CALIBRATION_STATES,
    efficiencies,
    fit_matrices,
    image_means,
    states_behind_plate,
)
from polarlab.processing.metaoptics.grating.geometry import GratingGeometry
from polarlab.processing.metaoptics.grating.part import SIGMAS_PER_FWHM
from polarlab.processing.metaoptics.lab.bench import (
    MAX_CONDITION_NUMBER,
    BenchCalibration,
    BenchRecord,
    geometry_of,
)
from polarlab.processing.metaoptics.lab.registration import (
    SCALE_RANGE,
    ImagesNotFoundError,
    match_images,
    refine_placement,
)

MAX_MISFIT = 0.015
"""What a wrong state does to decoded values is about twice its misfit."""
MIN_LEVEL = 0.02
"""Of a colour's four images in any frame, as a share of white."""

_NAMES = tuple(CALIBRATION_STATES)
_MAX_CLIPPED_SHARE = 0.002
_MAX_FLOOR_SHARE = 0.01
_MAX_UNEVENNESS = 2.0
_MAX_DEFECTIVE_SHARE = 0.15
_MAX_ANALYSER_TURN_DEG = 25.0
_MIN_EFFICIENCY_SHARE, _MAX_EFFICIENCY = 0.8, 1.02
"""With the angle above, this passes the shipped gratings with pillars 20 nm off their width."""
_GAIN_BLOCK_PX = 8
_NOISE_DEVIATIONS = 6
_MIN_HOT_LEVEL = 0.005


def calibrate_bench(
    design: Design,
    frames: Mapping[str, RawFrame],
    dark: RawFrame | None = None,
    *,
    retardance_deg: float | Sequence[float] = 90,
    bandwidth_nm: float | None = None,
    sources: Mapping[str, SourceFile] | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> BenchCalibration:
    """From a frame for each of `CALIBRATION_STATES`. The light's bandwidth is measured unless it is given.

    `retardance_deg` is that of the plate that made R and L, for all colours or for each from blue to red.
    """

    def done(share: float) -> None:
        raise_if_cancelled(cancel)
        if progress:
            progress(share)

    geometry = geometry_of(design)
    retardances_deg = _retardances_deg(retardance_deg, len(geometry.wavelengths_um))
    states, first = states_behind_plate(retardances_deg), _require_alike(frames)
    levels = [sensors.levels_of(frames[name], dark, f"Frame {name}") for name in _NAMES]
    try:
        placements, blurs_px = _placements(design, levels, done)
    except ImagesNotFoundError as error:
        for name in _NAMES:
            _require_unclipped(name, frames[name].clipped_share())
        raise InputError(
            f"The images of {design.name} were not found in these frames: {error}. Check the design, the frames' names "
            f"and the focus. All images must be on the sensor, upright or upside down, at {SCALE_RANGE[0]:g} to "
            f"{SCALE_RANGE[1]:g} times their designed size."
        ) from error
    if dark is not None:
        sensors.require_unlit(geometry, placements, dark, first.white_level)
    clipped = [frames[name].pixels >= frames[name].clip_level for name in _NAMES]
    for name, samples in zip(_NAMES, clipped, strict=True):
        on_sensor = sensors.registered(geometry, placements, samples, cv2.INTER_NEAREST)
        _require_unclipped(name, sensors.images_of(geometry, on_sensor).mean((2, 3)).max())
    bandwidth_nm = _bandwidth_nm(geometry, blurs_px, bandwidth_nm)

    flats = np.array([sensors.registered(geometry, placements, each) for each in levels])
    floors = np.array([sensors.floor_of(geometry, each) for each in flats])
    black_level = first.black_level if dark is None else float(dark.pixels.mean(dtype=float))
    if not sensors.knows_black(first, dark):
        black_level = floors.mean() * first.white_level
        flats, floors = flats - np.float32(floors.mean()), floors - floors.mean()
    images = np.array([sensors.images_of(geometry, each) for each in flats])
    _require_lit(geometry, image_means(images), floors)
    gains = _gains(images, blurs_px.max())
    means = image_means(images / gains)
    matrices, lamps = fit_matrices(means, states)
    misfit = _require_consistent(design, matrices, means, states)
    done(0.8)

    record = BenchRecord(
        design=Path(design.name).name,
        simulated=any(each.simulated for each in frames.values()),
        sources=dict(sources or {}),
        frame_size=(first.width, first.height),
        white_level=first.white_level,
        black_level=black_level,
        serial_number=first.serial_number,
        sensor_offset=first.sensor_offset,
        bandwidth_nm=bandwidth_nm,
        retardance_deg=retardances_deg,
        lamps=dict(zip(_NAMES, lamps.tolist(), strict=True)),
        misfit=misfit,
    )
    spill_px = sensors.spill_px(geometry, flats.mean(0))
    found = BenchCalibration(design, record, matrices, placements, gains, np.zeros(0), spill_px)
    spoiled = np.any(clipped, 0) if dark is None else np.any(clipped, 0) | _hot_pixels(dark, first.white_level)
    defects = _wrongly_decoded(found, flats, states) | found.around(found.reached_by(spoiled))
    done(1)
    return replace(found, defects=defects)


def _retardances_deg(given: float | Sequence[float], colours: int) -> tuple[float, ...]:
    values = np.atleast_1d(given).astype(float)
    if len(values) not in (1, colours) or not ((values >= 30) & (values <= 150)).all():
        raise InputError("State one retardance of 30° to 150°, or one for each of the design's colours from blue on.")
    return tuple(np.broadcast_to(values, colours).tolist())


def _require_alike(frames: Mapping[str, RawFrame]) -> RawFrame:
    if set(frames) != set(_NAMES):
        given = in_words(sorted(frames), "and") or "none"
        raise InputError(f"A calibration needs the frames {in_words(_NAMES, 'and')}, not {given}. Give those six.")
    first = frames[_NAMES[0]]
    for name, frame in frames.items():
        if any(
            getattr(frame, fact) != getattr(first, fact)
            for fact in ("bounds", "white_level", "black_level", "serial_number", "sensor_offset", "dark_subtracted")
        ):
            raise InputError(
                f"Frames {_NAMES[0]} and {name} differ in size, levels or camera. Take all six alike, and state their "
                "depth with --bits."
            )
    return first


def _require_unclipped(name: str, share: float) -> None:
    if share > _MAX_CLIPPED_SHARE:
        raise InputError(f"Frame {name} is clipped. Shorten the exposure, and take it again.")


def _placements(design: Design, levels: list[Floats], done: Progress) -> tuple[Array, Array]:
    """Each image's placement, and the blur of its edges along u and v."""
    geometry, centres_px = geometry_of(design), sensors.centres_px(geometry_of(design))
    even = []
    for name, each in zip(_NAMES, levels, strict=True):
        smooth = cv2.blur(each, (3, 3))[::2, ::2]
        # The images may fill a small part of the sensor, but their corners are always dark.
        floor, peak = np.quantile(smooth, (0.003, 1 - geometry.scene_px**2 / each.size / 4))
        if peak - floor < MIN_LEVEL:
            raise InputError(f"Frame {name} is too dark, or shows no images. Expose it to about half of white.")
        is_lit = smooth > floor + 0.1 * (peak - floor)
        even.append((each - floor) / (smooth[is_lit] - floor).sum() * peak * is_lit.size)
    total = np.asarray(np.sum(even, 0) / 3, np.float32)
    designed = _designed(design).reshape(-1, 4)
    contrasts = np.subtract(even[::2], even[1::2])
    match = match_images(contrasts, total, centres_px, geometry.scene_px, designed[:, 1:] / designed[:, :1])
    fits: list[tuple[Array, Array]] = []
    gap_px = geometry.scene_px + geometry.guard_px - geometry.stop_px
    for placement in match.placements:
        done(0.2 + 0.5 * len(fits) / len(centres_px))
        fits.append(refine_placement(total, placement, geometry.stop_px, gap_px))
    if match.reversed_pairs:
        pairs = in_words([" and ".join(_NAMES[2 * pair : 2 * pair + 2]) for pair in match.reversed_pairs], "and also")
        raise InputError(
            f"Frames {pairs} seem to be swapped, since {design.name} would see them the other way round. Check their "
            "names, and that the frames are not mirrored."
        )
    placements, blurs_px = (np.array(each) for each in zip(*fits, strict=True))
    # The stop may be cut a little off its size, so the scale is that of the images' spacing.
    found, wanted = (each.reshape(-1, 4, 2) for each in (placements[:, :, 2], centres_px))
    scale = np.sqrt(found.var(1).sum() / wanted.var(1).sum())
    stop_scales = np.linalg.norm(placements[:, :, :2], axis=1).mean(0) / scale
    if np.abs(stop_scales - 1).max() * geometry.stop_px > geometry.guard_px - 2:
        width, height = stop_scales * geometry.stop_px
        raise InputError(
            f"The images are {width:.0f}×{height:.0f} pixels for their spacing, where {design.name} has "
            f"{geometry.stop_px}×{geometry.stop_px}. Check the design, the field stop and the wavelengths."
        )
    placements[:, :, :2] /= stop_scales
    return placements, blurs_px


def _designed(design: Design) -> Array:
    assert design.grating is not None
    return design.grating.matrices(design.recipe.bandwidth_nm, design.grating.designed)


def _bandwidth_nm(geometry: GratingGeometry, blurs_px: Array, stated_nm: float | None) -> float:
    """Smear grows with an image's deflection, and the blur of the lenses does not."""
    wavelengths_nm = 1000 * np.array(geometry.wavelengths_um)[:, None, None]
    smears_px_per_nm = np.abs(geometry.shifts_px[..., ::-1] / wavelengths_nm / SIGMAS_PER_FWHM).ravel()
    slope = np.polyfit(smears_px_per_nm**2, blurs_px.ravel() ** 2, 1)[0]
    found_nm, px_per_nm = float(np.sqrt(max(slope, 0))), smears_px_per_nm.max()
    if found_nm * px_per_nm > geometry.guard_px / 3:
        raise InputError(
            f"The light's lines are about {found_nm:.1f} nm wide, which smears the images into each other. "
            f"Filter them to under {geometry.guard_px / 3 / px_per_nm:.1f} nm."
        )
    if stated_nm is not None and not abs(stated_nm - found_nm) <= 0.25 * found_nm + 0.4 / px_per_nm:
        raise InputError(
            f"The images' edges show lines about {found_nm:.1f} nm wide, not {stated_nm:g}. Leave the bandwidth out."
        )
    return round(found_nm, 3) if stated_nm is None else stated_nm


def _require_lit(geometry: GratingGeometry, means: Array, floors: Array) -> None:
    for name, by_colour, floor in zip(_NAMES, means.mean(2), floors, strict=True):
        if by_colour.min() < MIN_LEVEL:
            raise InputError(
                f"Frame {name} is too dark at {1000 * geometry.wavelengths_um[by_colour.argmin()]:g} nm, where its "
                f"images reach {by_colour.min():.1%} of white. Expose it to about half of white."
            )
        if abs(floor) > _MAX_FLOOR_SHARE * by_colour.min() + 5e-4:
            raise InputError(
                f"The unlit pixels of frame {name} are {floor:+.1%} of white from its black level. Correct that level "
                "or the dark frame, and keep stray light out."
            )


def _gains(images: Array, blur_px: float) -> Floats:
    """Vignetting and dust act on one image in every frame, and an uneven lamp on all four images of one frame."""
    side = images.shape[-1]
    rim_px = min(int(3 * blur_px) + 2, side // 4)
    inner, blocks = side - 2 * rim_px, (max((side - 2 * rim_px) // _GAIN_BLOCK_PX, 2),) * 2
    planes = images[..., rim_px:-rim_px, rim_px:-rim_px].reshape(-1, inner, inner)
    seen = np.reshape([cv2.resize(each, blocks, interpolation=cv2.INTER_AREA) for each in planes], (6, -1, 4, *blocks))
    usual, gains = seen.mean((3, 4), keepdims=True), np.ones(seen.shape[1:])
    for _ in range(5):
        lamps = seen.sum(2, keepdims=True) / (gains * usual).sum(2, keepdims=True)
        gains = seen.sum(0) / np.maximum((lamps * usual).sum(0), 1e-9)
        gains = np.maximum(gains / np.maximum(gains.mean(1, keepdims=True), 1e-9), 0.1)
    for name, lamp in zip(_NAMES, lamps, strict=True):
        low, high = np.quantile(lamp, (0.02, 0.98), axis=(1, 2, 3))
        if (high > _MAX_UNEVENNESS * low).any():
            raise InputError(f"The light in frame {name} is too uneven. Fill the field with a diffuser, and retake it.")
    whole = [np.pad(cv2.resize(each, (inner, inner)), rim_px, "edge") for each in gains.reshape(-1, *blocks)]
    return np.reshape(whole, images.shape[1:]).astype(np.float32)


def _require_consistent(design: Design, matrices: Array, means: Array, states: Array) -> float:
    """Six frames hold three numbers a colour more than the matrix and the lamps take up."""
    stokes = np.einsum("csk,fck->fcs", np.linalg.pinv(matrices), means)
    misfit = float(np.linalg.norm(stokes / stokes[..., :1] - states, axis=2).max())
    if not misfit <= MAX_MISFIT:
        raise InputError(
            f"The frames miss the six states by {min(misfit, 2):.3f}, and the limit is {MAX_MISFIT:g}. Check their "
            "names and the polarizer's angles, and state the plate's retardance if it is not 90° in every colour."
        )
    found, wanted = (
        each[..., 1:] / np.linalg.norm(each[..., 1:], axis=2)[..., None] for each in (matrices, _designed(design))
    )
    turn_deg = np.degrees(np.arccos((found * wanted).sum(2).clip(-1, 1))).mean(1).max()
    if not turn_deg <= _MAX_ANALYSER_TURN_DEG:
        raise InputError(
            f"The images' analysers lie {turn_deg:.0f}° from those of {design.name} on the Poincaré sphere. "
            "Check the design and the frames' names."
        )
    efficiency, designed = efficiencies(matrices), efficiencies(_designed(design))
    if ((efficiency < _MIN_EFFICIENCY_SHARE * designed) | (efficiency > _MAX_EFFICIENCY)).any():
        colour = np.abs(efficiency - designed).argmax()
        raise InputError(
            f"The images' analysers have an efficiency of {efficiency[colour]:.2f}, where {design.name} has "
            f"{designed[colour]:.2f}. Check that the light is fully polarized, and the black level."
        )
    if (condition := np.linalg.cond(matrices).max()) > MAX_CONDITION_NUMBER:
        raise InputError(
            f"The four images hardly tell the states apart (condition number {condition:.0f}). "
            "Check the polarizer, the wavelengths and the part."
        )
    return misfit


def _hot_pixels(dark: RawFrame, white_level: float) -> Array:
    """A later frame may come without a dark frame to take these off."""
    excess = (dark.pixels - np.median(dark.pixels[::3, ::3])) / white_level
    return np.asarray(excess > max(_NOISE_DEVIATIONS * 1.48 * np.median(np.abs(excess[::3, ::3])), _MIN_HOT_LEVEL))


def _wrongly_decoded(calibration: BenchCalibration, flats: Array, states: Array) -> Array:
    """Where any of the six frames misses its state by more than noise: at dust, bad pixels and the stop's rim."""
    wrong = []
    for name, flat, state in zip(_NAMES, flats, states, strict=True):
        stokes = calibration.stokes_of(flat)
        errors = stokes[:, 1:] / np.maximum(stokes[:, :1], 1e-3) - state[:, 1:, None, None].astype(np.float32)
        smooth = np.array([[cv2.GaussianBlur(plane, (0, 0), 2) for plane in planes] for planes in errors])
        sharp = np.linalg.norm(errors - smooth, axis=1)
        # The length of three unequal deviates has a median of about 1.3 times the largest deviation.
        noise = _NOISE_DEVIATIONS * np.median(sharp, (1, 2), keepdims=True) / 1.3
        wrong.append(
            (np.linalg.norm(smooth, axis=1) > MAX_SPOILED_DOLP) | (sharp > np.maximum(noise, MAX_SPOILED_DOLP))
        )
        if (share := wrong[-1].mean((1, 2)).max()) > _MAX_DEFECTIVE_SHARE:
            raise InputError(
                f"The polarization in frame {name} is uneven over {share:.0%} of the field. Check that the polarizer "
                "and the plate cover it in all six frames, and that they are bright."
            )
    return np.asarray(np.any(wrong, 0))
