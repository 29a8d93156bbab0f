"""A simulated polarization camera with a real sensor's defects, and the lights that calibrate it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.drivers.simulated.mechanics import StageMechanism
from polarlab.drivers.simulated.motors import SimulatedRotator
from polarlab.drivers.simulated.optics import linear_light
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.sensor import OFFSET_STEP, pixel_responses
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.core.region import Region

CAMERA_ID, CAMERA_NAME, SERIAL_NUMBER = "sim-flawed", "Simulated flawed camera", "SIM-FLAWED"

LightKind = Literal["scene", "cap", "flat", "polarizer"]

# Spreads are standard deviations from pixel to pixel. Levels are shares of the range from black to white.
_GAIN_SPREAD, _ANGLE_SPREAD_DEG, _BLACK_SPREAD = 0.02, 1.0, 0.0005
_EXTINCTION_RATIO = 100.0
_BLACK_OFFSET = 0.004
"""How far the true black lies above the one that the frames state."""
_HOT_SHARE = 0.0005


@dataclass(frozen=True, eq=False)
class SensorTruth:
    """The defects of each pixel of the whole sensor, as (H, W)."""

    gain: Floats
    angle_error_deg: Floats
    efficiency: float
    black_offset: Floats
    hot_light: Floats
    """Dark current, as the light that would give as much. It grows with the exposure."""


class CalibrationLight:
    """What stands before the lens. Any thread may change it while the camera runs."""

    def __init__(self, stage: StageMechanism | None = None) -> None:
        self.stage = stage or StageMechanism(1.0)
        self.true_mounting = Mounting()
        self.level = 0.7
        """What the brightest ideal pixel reads at the reference exposure."""
        self.flat_dolp = 0.0
        self.polarizer_dolp = 1.0
        self.cap_leak = 0.0
        self._shown: tuple[LightKind, float | None] = ("scene", None)

    def show(self, light: LightKind, angle_deg: float | None = None) -> None:
        """A polarizer is held by hand at `angle_deg`. Without an angle, it sits on the rotator."""
        self._shown = (light, angle_deg)

    def open_rotator(self) -> SimulatedRotator:
        return SimulatedRotator(self.stage)

    def stokes(self, clock_s: float | None = None) -> Array | None:
        """S0, S1 and S2 of the even white light that fills the view, or None while the scene shows."""
        light, angle_deg = self._shown
        if light == "scene":
            return None
        if light == "cap":
            return np.array([2 * self.cap_leak, 0, 0])
        if light == "flat":
            return np.asarray(2 * self.level * linear_light(0.0, self.flat_dolp))
        if angle_deg is None:
            angle_deg = self.true_mounting.angle_deg(self.stage.position(clock_s))
        return np.asarray(self.level * linear_light(angle_deg, self.polarizer_dolp))


class FlawedCamera(SimulatedCamera):
    """`truth` still gives what a perfect sensor would see of the scene."""

    def __init__(
        self,
        layout: Layout | str = IMX250MYR,
        width: int = 2448,
        height: int = 2048,
        seed: int = 0,
        *,
        scene: Scene | None = None,
        light: CalibrationLight | None = None,
        speed_up: float = 1.0,
    ) -> None:
        super().__init__(layout, width, height, seed, scene=scene)
        self.info = replace(self.info, id=CAMERA_ID, name=CAMERA_NAME, serial_number=SERIAL_NUMBER)
        self.light = light or CalibrationLight()
        self._seed, self._speed_up = seed, speed_up
        self._even: tuple[object, Floats] | None = None
        self._kept_offset: tuple[Region, Bytes] | None = None

    @cached_property
    def sensor_truth(self) -> SensorTruth:
        random, shape = np.random.default_rng([self._seed, 7]), (self.info.sensor_height, self.info.sensor_width)
        gain, angle, black = random.standard_normal((3, *shape), np.float32)
        hot = np.zeros(shape, np.float32)
        places = random.choice(hot.size, round(_HOT_SHARE * hot.size), replace=False)
        hot.flat[places] = random.uniform(0.1, 0.6, len(places))
        return SensorTruth(
            gain=1 + _GAIN_SPREAD * gain,
            angle_error_deg=_ANGLE_SPREAD_DEG * angle,
            efficiency=1 - 2 / (_EXTINCTION_RATIO + 1),
            black_offset=np.rint((_BLACK_OFFSET + _BLACK_SPREAD * black) / OFFSET_STEP) * OFFSET_STEP,
            hot_light=hot,
        )

    @cached_property
    def _flaws(self) -> Floats:
        """Each pixel's dark current, and what it makes of the three parts of `_responses`."""
        truth = self.sensor_truth
        doubled = np.radians(2 * truth.angle_error_deg)
        contrast = truth.gain * truth.efficiency
        return np.stack([truth.hot_light, truth.gain, contrast * np.cos(doubled), contrast * np.sin(doubled)])

    def _responses(self, clock_s: float | None) -> Array:
        """An ideal pixel's response to S0, to light polarized along its analyser, and to light at 45° to that."""
        ideal = pixel_responses(self._region_layout)
        mean, along, across = (np.zeros_like(ideal) for _ in range(3))
        mean[:, :, 0], along[:, :, 1:] = ideal[:, :, 0], ideal[:, :, 1:]
        across[:, :, 1], across[:, :, 2] = -ideal[:, :, 2], ideal[:, :, 1]
        return np.stack([mean, along, across])

    def _light(self, clock_s: float, scene_time_s: float) -> Floats:
        region, stokes = self._region, self.light.stokes(clock_s)
        if stokes is None:
            return super()._light(clock_s, scene_time_s)
        if self._even is None or self._even[0] != (region, stokes.tobytes()):
            light, *weights = (flaw[region.slices] for flaw in self._flaws)
            for weight, response in zip(weights, self._responses(clock_s), strict=True):
                cell = (response.sum(3) @ stokes).astype(np.float32)
                cells = np.tile(cell, (-(-region.height // len(cell)), -(-region.width // len(cell))))
                light = light + weight * cells[: region.height, : region.width]
            self._even = (region, stokes.tobytes()), light
        return self._even[1]

    def _offset(self) -> Bytes:
        if self._kept_offset is None or self._kept_offset[0] != self._region:
            steps = self.sensor_truth.black_offset[self._region.slices] / OFFSET_STEP
            self._kept_offset = self._region, steps.astype(np.uint8)
        return self._kept_offset[1]
