"""S0 to S3 from frames taken through a turning wave plate.

The plate stands before a polarization camera, or before a fixed polarizer at 0° and a plain camera.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.defects import defects_in
from polarlab.processing.images.image import FROM_SWEEP, HDR, MISFIT, PolarImage
from polarlab.processing.images.validity import IMPOSSIBLE_DOLP, Invalid, is_cut_off
from polarlab.processing.noise import IMX250
from polarlab.processing.polarimetry.angles import refined_axes_deg
from polarlab.processing.polarimetry.misfit import (
    MAX_MISFIT,
    Residuals,
    changed_samples,
    frame_misfits,
    require_sense,
    residuals_of,
)
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.plate_fit import plate_from_linear_light, require_turning_plate, settle_plate
from polarlab.processing.polarimetry.solving import SolvedColour, require_determined, solve_colour
from polarlab.processing.polarimetry.sweep import PlateSweep, harmonics

MAX_PLATE_ERROR = 0.01
"""A pixel is marked where twice the plate's uncertainty would move its normalized Stokes values by more."""
_MIN_REFINED_MISFIT = 0.0005
# One analyser cannot see the lamp. A misfit all over the field is then the trace of an error some eight times as large.
_MAX_HIDDEN_DRIFT = 0.0012
_MIN_NOTED_DRIFT = 0.01
_MIN_NOTED_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class FullStokes:
    image: PolarImage
    plate: WavePlate
    misfits: tuple[float, ...]
    """What each frame leaves unexplained beyond its noise, as a share of S0."""
    drift: float
    """How far the light changed, as a share. A polarization camera sees that, and it has been divided out."""
    moved_share: float
    """Of the values, those that are marked because the light moved or changed."""
    notes: tuple[str, ...]
    """What the numbers rest on, and what was marked. The image's settings keep them."""

    def summary(self) -> dict[str, object]:
        """As JSON values."""
        facts = {"misfits": list(self.misfits), "drift": self.drift, "moved_share": self.moved_share}
        return {**self.plate.stated(), **facts, "notes": list(self.notes)}

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """As an export, which every command opens. It has no channels, since none were measured."""
        self.image.save(path, products=("stokes", "dolp", "aop", "validity"), overwrite=overwrite)


def reduce_stokes(
    frames: Iterable[RawFrame | PolarImage],
    axes_deg: Sequence[float] | Array,
    retardance_deg: float | Sequence[float] | None = None,
    *,
    plate: WavePlate | None = None,
    axis_offset_deg: float | None = None,
) -> FullStokes:
    """`axes_deg` are the plate's fast axis in each frame. The frames are read one at a time.

    Angles that the frames contradict are refined and the frames read again, which a generator does not allow.
    The retardance, one or one for each colour, and the axis offset are fitted unless they are given, and checked
    against the sweep if they are. A `plate` from `calibrate_plate` is used as it is.
    """
    if plate and not (retardance_deg is None and axis_offset_deg is None):
        raise InputError("A plate already has its retardance and axis offset. Give either the plate or those.")
    stated = None if retardance_deg is None else WavePlate(tuple(np.ravel(retardance_deg)), axis_offset_deg or 0)
    sweep = _read(frames, axes_deg, plate or stated, needs_retardance=True)
    sweep, misfit, notes = _at_true_angles(sweep, frames)
    if plate is None:
        given = _in_colours(stated, sweep.colours).retardance_deg if stated else None
        plate, of_plate = settle_plate(sweep, misfit, given, axis_offset_deg)
        notes += of_plate
    plate = _in_colours(plate, sweep.colours)
    require_determined(sweep.gram, plate, ANGLES_DEG if sweep.is_polarized else (0,))
    require_turning_plate(sweep, plate)

    residuals = residuals_of(sweep, plate)
    solved = [solve_colour(sweep, plate, colour, residuals) for colour in range(sweep.colours)]
    validity = _validity(sweep, plate, solved, residuals)
    misfits = frame_misfits(sweep, residuals, plate)
    notes += _notes(sweep, residuals, misfits, validity)
    settings: dict[str, object] = {
        FROM_SWEEP: {
            "axes_deg": sweep.axes_deg.tolist(),
            "plate": plate.stated(),
            "plate_errors": [list(plate.errors(colour)) for colour in range(sweep.colours)],
            "noise": _noise_curve(sweep, residuals),
            "noise_gains": [each.noise_gains.tolist() for each in solved],
            "drift": sweep.drift,
            "notes": notes,
        },
        MISFIT: 4 * _root_mean_square(misfits),
    }
    if isinstance(sweep.first, RawFrame) and sweep.first.merged:
        settings[HDR] = sweep.first.merged.stated
    s0, s1, s2, s3 = (np.stack([each.stokes[index] for each in solved], -1) for index in range(4))
    image = PolarImage.from_stokes(
        s0, s1, s2, s3, settings=settings, validity=validity, simulated=sweep.first.simulated
    )
    return FullStokes(image, plate, tuple(misfits.tolist()), sweep.drift, _share(validity, Invalid.MOVED), tuple(notes))


def calibrate_plate(
    frames: Iterable[RawFrame | PolarImage], axes_deg: Sequence[float] | Array, aop_deg: float = 0.0
) -> WavePlate:
    """From a sweep of fully linear light. Only behind a fixed polarizer does its AoP have to be known."""
    sweep, misfit, _ = _at_true_angles(_read(frames, axes_deg, None, needs_retardance=False), frames)
    if sweep.is_polarized:
        return settle_plate(sweep, misfit, None, None)[0]
    return plate_from_linear_light(sweep, aop_deg, misfit)


def _read(
    frames: Iterable[RawFrame | PolarImage],
    axes_deg: Sequence[float] | Array,
    known: WavePlate | None,
    *,
    needs_retardance: bool,
) -> PlateSweep:
    """Whatever the first frame shows to be hopeless is refused before the others are read."""
    axes = np.asarray(axes_deg, np.float64)
    if axes.ndim != 1 or not axes.size or not np.isfinite(axes).all():
        raise InputError("Give the plate's fast axis in each frame as one number of degrees, such as 0, 22.5, 45.")

    def checked() -> Iterable[RawFrame | PolarImage]:
        for index, frame in enumerate(frames):
            if not isinstance(frame, RawFrame | PolarImage):
                raise InputError("The frames are no raw frames. Wrap each array with RawFrame.from_array.")
            if not index:
                is_plain = isinstance(frame, RawFrame) and not frame.layout.is_polarized
                if is_plain and needs_retardance and known is None:
                    raise InputError(
                        "Behind one fixed polarizer, a sweep cannot tell the plate's retardance from the light's "
                        "polarization. Give it with --retardance-deg, or fit it on linear light with --reference."
                    )
                gram = harmonics(axes).T @ harmonics(axes)
                require_determined(gram, known or WavePlate((90.0,)), (0,) if is_plain else ANGLES_DEG)
            yield frame

    return PlateSweep(checked(), axes)


def _at_true_angles(sweep: PlateSweep, frames: Iterable[RawFrame | PolarImage]) -> tuple[PlateSweep, float, list[str]]:
    """The sweep, read again if it shows that the plate stood elsewhere; its misfit; and a note."""
    misfit = _checked_misfit(sweep)
    if misfit < _MIN_REFINED_MISFIT or isinstance(frames, Iterator) or (axes_deg := refined_axes_deg(sweep)) is None:
        return sweep, misfit, []
    off_deg = np.abs(axes_deg - sweep.axes_deg)
    note = (
        f"The plate stood up to {off_deg.max():.1f}° from its named angles, "
        f"most at {sweep.axes_deg[off_deg.argmax()]:g}°. The angles that the frames show have been used."
    )
    sweep = PlateSweep(frames, axes_deg)
    return sweep, _checked_misfit(sweep), [note]


def _checked_misfit(sweep: PlateSweep) -> float:
    residuals = residuals_of(sweep, None)
    require_sense(sweep, residuals)
    return _root_mean_square(frame_misfits(sweep, residuals, None))


def _in_colours(plate: WavePlate, colours: int) -> WavePlate:
    if len(plate.retardance_deg) not in (1, colours):
        raise InputError(
            f"{len(plate.retardance_deg)} retardances do not suit {'colour' if colours == 3 else 'grey'} frames. "
            "Give one, or one for each colour."
        )
    repeats = colours // len(plate.retardance_deg)
    return replace(
        plate, retardance_deg=plate.retardance_deg * repeats, retardance_sd_deg=plate.retardance_sd_deg * repeats
    )


def _validity(sweep: PlateSweep, plate: WavePlate, solved: Sequence[SolvedColour], residuals: Residuals) -> Bytes:
    s0 = np.empty_like(sweep.origin)
    for plane in sweep.planes:
        s0[plane.at] = solved[plane.colour].stokes[0][plane.at[:2]]
    marks = sweep.marks | (changed_samples(sweep, residuals, s0) & (sweep.marks == 0)) * np.uint8(Invalid.MOVED)
    if not sweep.is_polarized and _root_mean_square(frame_misfits(sweep, residuals, plate, 0.6)) > _MAX_HIDDEN_DRIFT:
        marks |= np.uint8(Invalid.MOVED)
    if _may_have_stood_still(sweep, residuals):
        marks |= np.uint8(Invalid.UNDETERMINED)
    if sweep.layout and sweep.layout.is_polarized:
        mean = RawFrame(sweep.mean(), sweep.layout, 1.0)
        defects = defects_in(mean, mean.bounds)
        marks[defects.rows, defects.columns] |= np.uint8(Invalid.DEFECTIVE)
    validity = np.zeros((sweep.height, sweep.width, sweep.colours), np.uint8)
    reach = np.ones((2 * sweep.period - 1,) * 2, np.uint8)
    for colour, (stokes, undetermined, gains) in enumerate(solved):
        own, noise = np.zeros(stokes.shape[1:], np.uint8), np.zeros_like(stokes[0])
        for plane in (sweep.planes[index] for index in sweep.of_colour(colour)):
            own[plane.at[:2]] |= marks[plane.at]
            noise[plane.at[:2]] = residuals.noise[plane.at]
        flags = validity[..., colour]
        for bit in Invalid:
            if (marked := own & np.uint8(bit)).any():
                flags |= np.asarray(cv2.dilate(marked, reach), np.uint8)
        flags |= (sweep.dark[colour] | (stokes[0] < sweep.dark_s0)) * np.uint8(Invalid.DARK)
        # Noise alone carries fully polarized light past 1, and here by more than in a snapshot.
        chance = 3 * np.sqrt(cv2.dilate(noise, reach) * np.float32(gains.max()))
        polarized = np.sqrt(np.einsum("kyx,kyx->yx", stokes[1:], stokes[1:]))
        allowed = np.maximum(IMPOSSIBLE_DOLP * stokes[0], np.minimum(stokes[0] + chance, 1.25 * stokes[0]))
        flags |= (polarized > np.maximum(allowed, 0)) * np.uint8(Invalid.IMPOSSIBLE)
        flags |= (undetermined | _rests_on_doubt(stokes, *plate.errors(colour))) * np.uint8(Invalid.UNDETERMINED)
        if sweep.cut_off is not None:
            flags |= is_cut_off(2 * sweep.cut_off[..., colour], stokes[0], sweep.first.exposure_range) * np.uint8(
                Invalid.CUT_OFF
            )
    return validity


def _may_have_stood_still(sweep: PlateSweep, residuals: Residuals) -> bool:
    """Behind one analyser, any light through a still plate looks unpolarized."""
    if sweep.is_polarized:
        return False
    noise = residuals.noise if residuals.freedom else IMX250.noise_at(0).variance(sweep.mean())
    return bool(sweep.squares.sum() <= 3 * sweep.count * noise.sum() + 1e-9)


def _rests_on_doubt(stokes: Floats, linear: float, circular: float) -> Array:
    if 2 * max(linear, circular) <= MAX_PLATE_ERROR:
        return np.zeros(stokes.shape[1:], np.bool_)
    s0, s1, s2, s3 = (cv2.blur(values, (5, 5)) for values in stokes)
    return np.asarray(2 * np.maximum(linear * np.hypot(s1, s2), circular * np.abs(s3)) > MAX_PLATE_ERROR * s0)


def _noise_curve(sweep: PlateSweep, residuals: Residuals) -> list[list[float]]:
    """Rising levels, and a sample's variance at each."""
    levels = sweep.mean().ravel()[:: sweep.origin.size // 20_000 | 1]
    order = np.argsort(levels)[np.linspace(0, len(levels) - 1, 16).astype(int)]
    variances = residuals.noise.ravel()[:: sweep.origin.size // 20_000 | 1][order]
    if not residuals.freedom:
        variances = IMX250.noise_at(0).variance(levels[order])
    return [levels[order].tolist(), variances.tolist()]


def _notes(sweep: PlateSweep, residuals: Residuals, misfits: Array, validity: Bytes) -> list[str]:
    notes = []
    if not residuals.freedom:
        notes.append("With so few angles nothing is left over to show motion or a wrong angle. Take 8 or more.")
    if _may_have_stood_still(sweep, residuals):
        notes.append("The frames are all alike. Either the light is unpolarized, or the plate did not turn.")
    if sweep.drift > _MIN_NOTED_DRIFT:
        notes.append(f"The light changed by {sweep.drift:.1%} during the sweep, which has been divided out.")
    if misfits.max() > MAX_MISFIT:
        worst_deg = sweep.axes_deg[misfits.argmax()]
        notes.append(
            f"The frames misfit by up to {misfits.max():.1%} of S0, most at {worst_deg:g}°. Check the angles, and that "
            "the light and the scene are still."
        )
    causes = {
        Invalid.CLIPPED: "clipped in some frame",
        Invalid.MOVED: "moved or changed during the sweep",
        Invalid.UNDETERMINED: "are not determined to 0.01 by this sweep and plate",
    }
    shares = {words: _share(validity, bit) for bit, words in causes.items()}
    return notes + [
        f"{share:.0%} of the values {words}, and are marked."
        for words, share in shares.items()
        if share >= _MIN_NOTED_SHARE
    ]


def _share(validity: Bytes, bit: Invalid) -> float:
    return int(np.count_nonzero(validity & np.uint8(bit))) / validity.size


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
