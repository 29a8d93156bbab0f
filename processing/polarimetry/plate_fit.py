"""The plate's retardance δ and axis offset ε, from its own sweep.

With z = S1 + i·S2, a polarization camera behind the plate at θ sees A + B·exp(4iθ) + C·exp(2iθ), where

    A = z·cos²(δ/2),    B = conj(z)·sin²(δ/2)·exp(4iε),    C = i·S3·sin δ·exp(2iε).

So linear light gives δ and ε, from A against B, and circular light gives ε. Behind one fixed polarizer A is lost in
S0, and only ε can be found, from C.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid
from polarlab.processing.polarimetry.misfit import MAX_MISFIT
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.sweep import PlateSweep

MAX_RETARDANCE_SD_DEG, MAX_AXIS_SD_DEG = 2.0, 1.0
"""A value that is less sure than this counts as not found."""
MAX_AXIS_OFFSET_DEG = 30.0
"""Towards 45° the fast axis cannot be told from the slow one, nor right-handed light from left."""
MAX_REFINEMENT_DEG = 3.0
"""A stated retardance that the sweep contradicts by more is refused."""

# No sensor's channels match better than this share of S0, and no lamp is steadier.
_SENSOR_ERROR, _LAMP_ERROR = 0.0007, 0.0003
# Neighbouring windows share samples, so their errors add up by this much more than independent ones.
_OVERLAP = 1.5
_WINDOWS_ACROSS = (48, 16, 5)
_MIN_POWER_OVER_NOISE = 16
_MAX_CONDITION = 2000
_TO_LINEAR, _TO_EXCESS = np.array([1, 1j, -1, -1j]), np.array([1, -1, 1, -1])
# Turns the five real harmonics into 1, exp(−2iθ) and exp(−4iθ).
_TO_TURNS = np.array([[1, 0, 0, 0, 0], [0, 1, -1j, 0, 0], [0, 0, 0, 1, -1j]])
_NO_RETARDANCE = "Give it with --retardance-deg"


class Fitted(NamedTuple):
    value_deg: float = 0.0
    sd_deg: float = math.inf


def settle_plate(
    sweep: PlateSweep, misfit: float, stated_deg: Sequence[float] | None, axis_offset_deg: float | None
) -> tuple[WavePlate, list[str]]:
    """What is stated, checked against the sweep, and the rest fitted. The notes say what could not be checked.

    `misfit` is what the frames leave unexplained, as a share of S0.
    """
    retardances, axes = zip(*(_fit_colour(sweep, colour, misfit) for colour in range(sweep.colours)), strict=True)
    notes: list[str] = []
    if stated_deg is None:
        settled = _found(retardances, notes)
    else:
        settled = [_checked(stated, fit, notes) for stated, fit in zip(stated_deg, retardances, strict=True)]
    axis = _weighted([each for of_colour in axes for each in of_colour])
    if axis.sd_deg <= MAX_AXIS_SD_DEG and abs(axis.value_deg - (axis_offset_deg or 0)) > MAX_AXIS_OFFSET_DEG:
        raise InputError(
            f"The plate's axis lies {axis.value_deg:.0f}° from the named angles, too far to tell the fast axis from "
            "the slow one. Name the frames for the fast axis, or state its offset with --axis-offset-deg."
        )
    named = axis_offset_deg or 0.0
    axis = axis._replace(value_deg=named + (axis.value_deg - named + 45) % 90 - 45)
    is_contradicted = axis.sd_deg <= 2 * MAX_AXIS_SD_DEG and abs(axis.value_deg - named) > 3 * axis.sd_deg
    is_assumed = False
    if not is_contradicted and (stated_deg is not None or axis_offset_deg is not None):
        is_open = axis_offset_deg is None and axis.sd_deg > MAX_AXIS_SD_DEG / 8
        # Light that changed may hide an offset that would otherwise show, so then the doubt stays.
        is_hidden = is_open and misfit > MAX_MISFIT / 2 + sweep.step
        if is_assumed := is_open and not is_hidden:
            how = f"confirms only to {2 * axis.sd_deg:.1f}°" if axis.sd_deg <= MAX_AXIS_SD_DEG else "cannot confirm"
            notes.append(
                f"The fast axis is taken as named, which this light {how}. Each 1° of error turns AoP by 2°. "
                "Fit it with --reference, or state it with --axis-offset-deg."
            )
        axis = Fitted(named, min(axis.sd_deg, 2 * MAX_AXIS_SD_DEG) if is_hidden else 0.0)
    values, deviations = zip(*settled, strict=True)
    return WavePlate(values, axis.value_deg, deviations, min(axis.sd_deg, 45.0), is_assumed), notes


def require_turning_plate(sweep: PlateSweep, plate: WavePlate) -> None:
    """Polarization that stays while the plate turns would be read as unpolarized light with a pattern."""
    if not (sweep.is_polarized and _is_separable(sweep)):
        return
    for colour in range(sweep.colours):
        windows = _windows(sweep, colour, _WINDOWS_ACROSS[-1])
        is_still = np.ones(len(windows), np.bool_)
        # An edge that cuts through cells also leaves such polarization, but none once texture is taken out.
        is_full = np.linalg.cond(sweep.gram) < _MAX_CONDITION
        excess = _terms(sweep, windows)[1][0]
        for each in (windows, _without_texture(sweep, windows)) if is_full else (windows,):
            a, _, b = _terms(sweep, each)[0]
            turned = np.exp(4j * np.radians(plate.axis_offset_deg)) * b.conj()
            left = np.abs(a - turned / np.tan(np.radians(plate.retardance_deg[colour]) / 2) ** 2)
            is_still &= (left > 0.05 + 4 * np.abs(excess)) & (left > np.abs(a) / 2)
        if is_still.size and is_still.mean() > 0.3:
            raise InputError(
                "The polarization does not change as this plate would change it. Check that the plate turned, "
                "that the names give its angles in degrees, and the sensor's layout."
            )


def plate_from_linear_light(sweep: PlateSweep, aop_deg: float, misfit: float) -> WavePlate:
    """Behind a fixed polarizer at 0°, the depth of the 4θ wave gives δ once the light is known to be fully linear."""
    cos = math.cos(2 * math.radians(aop_deg))
    if cos < -0.5 or np.linalg.cond(sweep.gram) > _MAX_CONDITION:
        raise InputError(
            "This sweep cannot give the retardance. Set the light within 60° of the polarizer, and take 8 angles "
            "or more over half a turn."
        )
    windows = _windows(sweep, 0, _WINDOWS_ACROSS[1])[:, 0]
    if not len(windows):
        raise InputError("The light is clipped or too dark everywhere. Change the exposure.")
    steady, c2, s2, c4, s4 = np.linalg.solve(sweep.gram, windows.T)
    waves = (c4 - 1j * s4) / steady * np.exp(2j * math.radians(aop_deg))
    wave = complex(np.median(waves.real), np.median(waves.imag))
    doubt = math.hypot(float(np.median(np.abs(waves - wave))) * 2 / math.sqrt(len(waves)), 2 * misfit + _LAMP_ERROR)
    share = abs(wave) * (1 + cos) / (1 + abs(wave) * cos)
    if not 0.1 < share < 0.95 or np.median(np.hypot(c2, s2) / steady) > 0.05 or doubt > 0.02:
        raise InputError("This light is not steady, even and linear, or the plate did not turn. Check the bench.")
    delay, slope = math.acos(1 - 2 * share), (1 + cos) / (1 + abs(wave) * cos) ** 2
    deviations = np.degrees([2 * slope * doubt / math.sin(delay), doubt / abs(wave) / 4]).tolist()
    return WavePlate((math.degrees(delay),), float(np.angle(wave, deg=True)) / 4, (deviations[0],), deviations[1])


def _found(fits: Sequence[Fitted], notes: list[str]) -> list[Fitted]:
    sure = [fit for fit in fits if fit.sd_deg <= MAX_RETARDANCE_SD_DEG]
    if not sure:
        raise InputError(
            "This sweep does not determine the plate's retardance, which takes a turning plate and steady, unclipped "
            f"light with some linear polarization. {_NO_RETARDANCE}."
        )
    if len(sure) < len(fits):
        notes.append(f"One colour's light does not determine its retardance, so it is marked. {_NO_RETARDANCE} R,G,B.")
    return [fit if fit in sure else Fitted(_weighted(sure).value_deg, 30.0) for fit in fits]


def _checked(stated_deg: float, fit: Fitted, notes: list[str]) -> Fitted:
    # The sweep shows only cos δ. The statement tells its branch.
    branch = (stated_deg + 180) % 360 - 180
    found_deg = stated_deg - branch + math.copysign(fit.value_deg, branch)
    if abs(found_deg - stated_deg) <= max(3 * fit.sd_deg, 0.1):
        return Fitted(stated_deg, 0.0)
    if abs(found_deg - stated_deg) > MAX_REFINEMENT_DEG + 2 * fit.sd_deg:
        raise InputError(
            f"The sweep shows a retardance of {found_deg:.1f}°, not the stated {stated_deg:g}°. "
            "Leave out --retardance-deg to have it fitted in each colour."
        )
    notes.append(f"The sweep refines the stated retardance of {stated_deg:g}° to {found_deg:.2f}°.")
    return Fitted(found_deg, fit.sd_deg)


def _weighted(fits: Sequence[Fitted]) -> Fitted:
    weights = np.array([fit.sd_deg**-2 for fit in fits])
    if not weights.sum():
        return Fitted()
    return Fitted(float(weights @ [fit.value_deg for fit in fits] / weights.sum()), float(weights.sum() ** -0.5))


def _fit_colour(sweep: PlateSweep, colour: int, misfit: float) -> tuple[Fitted, list[Fitted]]:
    """The retardance, and the axis from linear and from circular light, each by the surest way of averaging."""
    retardances, by_linear, by_circular = [Fitted()], [Fitted()], [Fitted()]
    per_frame = misfit * 4 / math.sqrt(sweep.count)
    is_full = np.linalg.cond(sweep.gram) < _MAX_CONDITION
    for across in _WINDOWS_ACROSS if _is_separable(sweep) else ():
        windows = _windows(sweep, colour, across)
        if not len(windows):
            continue
        if not sweep.is_polarized:
            if is_full:
                _, c2, s2, _, _ = np.linalg.solve(sweep.gram, windows[:, 0].T)
                # Drift, which one analyser cannot see, goes mostly into this wave.
                by_circular.append(_fit_circular(2 * (c2 - 1j * s2), _LAMP_ERROR + 3 * misfit))
            continue
        (_, c, _), (_, _, excess) = _terms(sweep, windows)
        by_circular.append(_fit_circular(c, _LAMP_ERROR + per_frame))
        versions = (windows, _without_texture(sweep, windows)) if is_full else (windows,)
        if is_full:
            # Evening the depths takes the texture out of the excess, and half of its noise.
            excess = math.sqrt(2) * _terms(sweep, versions[-1])[1][2]
        for each in versions:
            (a, _, b), (aliased, _, _) = _terms(sweep, each)
            retardance, axis = _fit_linear(a, b, aliased, excess, _SENSOR_ERROR + per_frame)
            retardances.append(retardance)
            by_linear.append(axis)
    retardance, *axes = (min(fits, key=lambda fit: fit.sd_deg) for fits in (retardances, by_linear, by_circular))
    return retardance, axes


def _is_separable(sweep: PlateSweep) -> bool:
    return bool(np.linalg.cond(_TO_TURNS @ sweep.gram @ _TO_TURNS.conj().T) < _MAX_CONDITION)


def _windows(sweep: PlateSweep, colour: int, across: int) -> Array:
    """(windows, analysers, 5): the moments over the mean S0, in the lit windows that hold next to nothing marked.

    A triangle has the same centre for every channel, so a gradient makes no false polarization.
    """
    period = sweep.period
    half = period * max(round(min(sweep.height, sweep.width) / (period * across)), 1)
    rows, columns = (_triangles(side, half) for side in (sweep.height, sweep.width))
    sums = np.zeros((4 if sweep.is_polarized else 1, 6, len(rows), len(columns)))
    planes = [sweep.planes[index] for index in sweep.of_colour(colour)]
    for plane in planes:
        marked = sweep.marks[plane.at] & ~np.uint8(Invalid.CUT_OFF) > 0
        values = np.concatenate([sweep.moments(plane), marked[None]], dtype=np.float32)
        down, along = (np.ascontiguousarray(each) for each in (rows[:, plane.at[0]], columns[:, plane.at[1]]))
        sums[plane.analyser_deg // 45] += down @ values @ along.T * (period**2 * len(sums) / len(planes))
    windows = sums.reshape(len(sums), 6, -1).transpose(2, 0, 1)
    s0 = 2 * windows[:, :, 0].mean(1) / sweep.count
    used = (windows[:, :, 5].max(1) < 2e-4) & (s0 > 0)
    if used.any():
        # In dim light, a slight error of the black level and the noise both weigh more.
        used &= s0 > min(DARK_CELL_SUM, np.percentile(s0[used], 90) / 2)
    return np.asarray(windows[used, :, :5] / s0[used, None, None])


def _triangles(side: int, half: int) -> Array:
    """(windows, side) weights that add up to 1, each wholly inside."""
    centres = np.arange(half - 1, side - half + 1, half)
    return np.asarray(np.maximum(half - np.abs(np.arange(side) - centres[:, None]), 0) / half**2, np.float32)


def _terms(sweep: PlateSweep, windows: Array) -> tuple[Array, Array]:
    """A, C and B of each window, and the same of the excess, which holds only noise and aliased texture."""
    solve = np.linalg.solve(_TO_TURNS @ sweep.gram @ _TO_TURNS.conj().T, _TO_TURNS)
    return solve @ (_TO_LINEAR @ windows).T, solve @ (_TO_EXCESS @ windows).T


def _without_texture(sweep: PlateSweep, windows: Array) -> Array:
    """The 4θ wave is equally deep behind every analyser, so its depths tell how unequally texture lit them."""
    waves = windows @ np.linalg.inv(sweep.gram)
    depths = np.hypot(waves[..., 3], waves[..., 4]) + 1e-12
    return np.asarray(windows * (depths.mean(1, keepdims=True) / depths)[..., None])


def _fit_linear(a: Array, b: Array, aliased: Array, excess: Array, floor: float) -> tuple[Fitted, Fitted]:
    """A robust line through A against conj(B). Texture disturbs only A, so B is the regressor."""
    noise = 2 * float(np.median(np.abs(excess) ** 2)) / math.log(2)
    used = np.abs(b) ** 2 > _MIN_POWER_OVER_NOISE * noise + floor**2
    if used.sum() < min(4, len(b)):
        return Fitted(), Fitted()
    a, b, aliased = a[used], b[used], aliased[used]
    power, ratios = np.abs(b) ** 2 - noise, a / b.conj()
    slope = complex(np.median(ratios.real), np.median(ratios.imag))
    for _ in range(8):
        misses = np.abs(a - slope * b.conj()) ** 2
        weights = 1 / (1 + misses / (6 * np.median(misses) + 1e-12)) ** 2
        slope = complex(weights @ (a * b) / (weights @ power))
    misses = np.maximum(misses, 2 * np.abs(aliased) ** 2) * len(b) / max(len(b) - 1, 0.1)
    chance = _OVERLAP * math.sqrt(weights**2 @ (power * misses) / 2) / (weights @ power)
    doubt = math.hypot(chance, floor * (weights @ np.abs(b)) / (weights @ power)) / (abs(slope) + 1e-12)
    if doubt > 0.25:
        return Fitted(), Fitted()
    delay = 2 * math.atan(abs(slope) ** -0.5)
    retardance = Fitted(math.degrees(delay), math.degrees(doubt * math.sin(delay) / 2))
    return retardance, Fitted(float(np.angle(slope, deg=True)) / 4, math.degrees(doubt) / 4)


def _fit_circular(c: Array, floor: float) -> Fitted:
    """Whichever the hand, −C² points to 4ε."""
    squares = -(c**2)
    total = complex(squares.sum())
    if len(c) < 4 or not abs(total):
        return Fitted()
    sideways = (squares * total.conjugate() / abs(total)).imag
    doubt = math.hypot(_OVERLAP * float(np.linalg.norm(sideways)), 2 * floor * np.abs(c).sum()) / abs(total)
    return Fitted(float(np.angle(total, deg=True)) / 4, math.degrees(doubt) / 4) if doubt < 0.15 else Fitted()
