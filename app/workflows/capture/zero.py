"""Finding the polarizer's zero and direction against a reference polarizer.

Malus's curve is symmetric about its peak, so one sweep cannot show which way the stage turns. The operator therefore
sets the reference twice: exactly, which gives the zero, and then roughly at a second angle, which gives the direction.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event

import numpy as np
import scipy

from polarlab.app.workflows.acquire.engine import Engine, Step
from polarlab.app.workflows.acquire.rig import ROTATOR, Rig
from polarlab.app.workflows.devices.metering import Meter
from polarlab.app.workflows.devices.settings import remember_mounting
from polarlab.drivers.motors import Mounting, Rotator
from polarlab.drivers.simulated.bench import Bench
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress
from polarlab.processing.images.histogram import clipped_from

_SWEEP_DEG = tuple(15.0 * step for step in range(13))
_FRAMES_PER_ANGLE = 4
_MIN_PEAK = 0.05
_MIN_CONTRAST = 0.5
_MAX_MISFIT = 0.03
_TURN_TOLERANCE_DEG = 15.0


class ZeroError(PolarlabError):
    """The light does not allow a trustworthy answer. The step can be repeated."""


@dataclass(frozen=True)
class MalusFit:
    peak_stage_deg: float
    """Where most light passes, within ±90°."""
    uncertainty_deg: float
    """One standard deviation, from the scatter about the curve."""
    contrast: float
    """(brightest − darkest) / (brightest + darkest)."""


@dataclass(frozen=True)
class ZeroResult:
    mounting: Mounting
    uncertainty_deg: float
    """Of the fit. Any error in setting the reference adds to it."""
    turn_deg: float
    """How far the reference was seen to turn counter-clockwise."""

    def __str__(self) -> str:
        # Rounding up never claims ± 0.00°.
        uncertainty_deg = math.ceil(100 * self.uncertainty_deg) / 100
        return f"Zero {self.mounting.zero_deg:z.2f}° ± {uncertainty_deg:.2f}°, direction {self.mounting.direction:+d}."

    def store(self, rotator: Rotator) -> None:
        """Use this mounting now, and whenever the rotator is opened."""
        remember_mounting(rotator.info.id, self.mounting)
        rotator.mounting = self.mounting


class ZeroGuide:
    """Until there is a `result`, show the `instruction`, wait for the operator, and `measure`."""

    def __init__(self, reference_deg: float = 0.0, turn_deg: float = 45.0) -> None:
        if not (abs(reference_deg) <= 360 and 20 <= abs(turn_deg) <= 70):
            raise InputError(
                "The reference needs an angle within ±360°, and a turn of 20° to 70° either way. "
                "Turns near 0° or 90° look the same in both directions."
            )
        self._first_deg, self._turn_deg = reference_deg, turn_deg
        self.fits: tuple[MalusFit, ...] = ()
        self.result: ZeroResult | None = None

    @property
    def reference_deg(self) -> float:
        """Where the reference's transmission axis must be for the next measurement."""
        return self._first_deg + (self._turn_deg if self.fits else 0.0)

    @property
    def instruction(self) -> str:
        if not self.fits:
            return (
                "Fill the middle of the picture with a backlit reference polarizer. Set its transmission axis to "
                f"exactly {self.reference_deg:g}°, counted counter-clockwise from horizontal in the picture."
            )
        way = "counter-clockwise" if self._turn_deg > 0 else "clockwise"
        return f"Turn the reference about {abs(self._turn_deg):g}° {way}, as seen in the picture."

    def measure(
        self, rig: Rig, *, slot: int | None = None, progress: Progress | None = None, cancel: Event | None = None
    ) -> None:
        """Sweep the polarizer, homing it if need be. Nothing is stored, and a step that fails can be repeated."""
        with ExitStack() as stack:
            if isinstance(rig.bench, Bench):
                stack.callback(setattr, rig.bench, "scene", rig.bench.scene)
                rig.bench.show_reference(self.reference_deg)
            fit = _sweep(stack.enter_context(Engine(rig, cancel)), slot, progress or (lambda _: None))
        if self.fits:
            self.result = solve_mounting(self.fits[0], fit, self._first_deg, self._turn_deg)
        self.fits = (*self.fits[:1], fit)


def fit_malus(stage_deg: Sequence[float], levels: Sequence[float]) -> MalusFit:
    """Fit levels in the order taken, together with a steady drift of the lamp, which would shift the peak."""
    doubled_rad, measured = 2 * np.radians(stage_deg), np.asarray(levels, float)
    basis = np.column_stack([np.ones_like(doubled_rad), np.cos(doubled_rad), np.sin(doubled_rad)])
    if len(measured) != len(basis) or len(basis) < 6 or not np.isfinite(measured).all() or np.linalg.cond(basis) > 10:
        raise InputError("A Malus fit needs a level at each of six or more angles, spread over half a turn.")
    elapsed = np.linspace(-0.5, 0.5, len(measured))

    def misfits(values: Array) -> Array:
        return np.asarray(basis @ values[:3] * np.exp(values[3] * elapsed) - measured)

    fit = scipy.optimize.least_squares(misfits, [*np.linalg.lstsq(basis, measured)[0], 0.0], method="lm")
    mean, cosine, sine, _ = fit.x
    amplitude = math.hypot(cosine, sine)
    contrast = amplitude / mean if mean > 0 else 0.0
    if contrast < _MIN_CONTRAST:
        raise ZeroError(
            f"The light is only {contrast:.0%} polarized, and {_MIN_CONTRAST:.0%} is needed. "
            "Fill the middle of the picture with the reference, and check that the polarizer is in its mount."
        )
    scatter = math.sqrt(2 * fit.cost / (len(measured) - len(fit.x)))
    if scatter > _MAX_MISFIT * amplitude:
        raise ZeroError(
            f"The light strays from Malus's law by {scatter / amplitude:.1%}. "
            "Use a steady lamp, keep the reference still, and tighten the polarizer in its mount."
        )
    gradient = np.array([0, -sine, cosine, 0]) / (2 * amplitude**2)
    uncertainty_rad = scatter * math.sqrt(gradient @ np.linalg.solve(fit.jac.T @ fit.jac, gradient))
    peak_deg = math.degrees(math.atan2(sine, cosine)) / 2
    return MalusFit(peak_deg, math.degrees(uncertainty_rad), float(contrast))


def solve_mounting(first: MalusFit, second: MalusFit, reference_deg: float, turn_deg: float) -> ZeroResult:
    """The zero comes from the first sweep alone, so the turn before the second need only be rough."""
    seen_deg = math.remainder(second.peak_stage_deg - first.peak_stage_deg, 180)
    if abs(abs(seen_deg) - abs(turn_deg)) > _TURN_TOLERANCE_DEG:
        raise ZeroError(
            f"The reference turned by {abs(seen_deg):.0f}°, not about {abs(turn_deg):g}°. "
            f"Set it to {reference_deg + turn_deg:g}°, and measure again."
        )
    direction = 1 if seen_deg * turn_deg > 0 else -1
    zero_deg = math.remainder(first.peak_stage_deg - direction * reference_deg, 180)
    return ZeroResult(Mounting(zero_deg, direction), first.uncertainty_deg, direction * seen_deg)


def _sweep(engine: Engine, slot: int | None, progress: Progress) -> MalusFit:
    # The brighter of two angles 90° apart passes at least half of the peak, which thus stays below 0.9.
    meter = Meter(_middle, 0.005, 0.4, (0.36, 0.44))
    mounting, slots = engine.rig.rotators[ROTATOR].mounting, dict.fromkeys(engine.rig.wheels, slot) if slot else {}

    def at(stage_deg: float) -> dict[str, float]:
        return {ROTATOR: mounting.angle_deg(stage_deg), **slots}

    progress(0.0)
    probes = [Step(at(stage_deg), meter=meter) for stage_deg in (90.0, 0.0)]
    exposure_s = min(engine.exposure_s for _ in engine.run(probes, lambda done: progress(0.3 * done)))
    steps = [Step(at(stage_deg), exposure_s, _FRAMES_PER_ANGLE) for stage_deg in _SWEEP_DEG]
    angles_deg, levels = [], []
    for shot in engine.run(steps, lambda done: progress(0.3 + 0.7 * done)):
        frame = shot.average.frame
        if meter.level(frame) >= clipped_from(frame):
            raise ZeroError("The reference is clipped. Use a dimmer, steady lamp, or close the iris.")
        angles_deg.append(shot.rotators[ROTATOR].stage_deg)
        levels.append(float(_middle(frame).mean(dtype=np.float64)))
    if max(levels) < _MIN_PEAK:
        raise ZeroError(
            f"The reference is too dim, at {max(*levels, 0):.1%} of full scale. "
            "Add light behind it, and check that the filter wheel is not on a dark slot."
        )
    return fit_malus(angles_deg, levels)


def _middle(frame: RawFrame) -> Array:
    """The central half of each side, where rays pass the polarizers squarely."""
    rows, columns = frame.height // 4, frame.width // 4
    return frame.normalized()[rows : frame.height - rows, columns : frame.width - columns]
