"""The dataset rig: a plain mono camera that sees a scene through a turning polarizer and a wheel of filters."""

import math
import threading
from dataclasses import replace

import numpy as np

from polarlab.drivers.motors import Mounting
from polarlab.drivers.pacing import FrameClock
from polarlab.drivers.simulated.camera import BUFFERED_FRAMES, SimulatedCamera
from polarlab.drivers.simulated.mechanics import StageMechanism, WheelMechanism
from polarlab.drivers.simulated.motors import SimulatedRotator, SimulatedWheel
from polarlab.drivers.simulated.optics import linear_light
from polarlab.drivers.simulated.scene import Scene, SceneView
from polarlab.drivers.simulated.sensor import REFERENCE_EXPOSURE_S, Sensor, SensorModel
from polarlab.drivers.simulated.showcase import showcase
from polarlab.processing.arrays import Array, Floats
from polarlab.processing.errors import InputError
from polarlab.processing.layout import MONO

CAMERA_ID, CAMERA_NAME = "sim-rig", "Simulated rig camera"
IMX287 = SensorModel(full_well_e=22_187, read_noise_e=3.71)

SLOT_NAMES = ("R", "G", "B", "clear", "dark", "spare")
_TRANSMISSIONS = np.array([*np.eye(3), [1 / 3] * 3, [0] * 3, [1 / 3] * 3])
"""By slot, the weights on R, G and B. Grey is the mean of the colours, and the spare slot is empty."""
_FILTER_RADIUS_SLOTS = 0.4


class Bench:
    """Any thread may change the scene or the true mounting while the devices are open."""

    def __init__(
        self, width: int = 720, height: int = 540, *, speed_up: float = 1.0, seed: int = 0, scene: Scene | None = None
    ) -> None:
        if not (math.isfinite(speed_up) and speed_up > 0):
            raise InputError(f"A bench cannot run {speed_up} times as fast as a real one. Give a positive number.")
        self.width, self.height, self.speed_up, self.seed = width, height, speed_up, seed
        self.stage = StageMechanism(speed_up)
        self.wheel = WheelMechanism(len(SLOT_NAMES), speed_up)
        self.true_mounting = Mounting()
        """How the polarizer really sits. A rotator's angles are right when its own mounting equals this."""
        self._lock = threading.Lock()
        self._scene: Scene | None = None
        if scene is not None:
            self.scene = scene

    @property
    def scene(self) -> Scene:
        """At first the showcase, standing still."""
        with self._lock:
            self._scene = self._scene or showcase(self.width, self.height).frozen()
            return self._scene

    @scene.setter
    def scene(self, scene: Scene) -> None:
        if (scene.width, scene.height) != (self.width, self.height):
            raise InputError(f"The scene is {scene.width}×{scene.height}. Make it {self.width}×{self.height}.")
        with self._lock:
            self._scene = scene

    def open_camera(self) -> "BenchCamera":
        return BenchCamera(self)

    def open_rotator(self) -> SimulatedRotator:
        return SimulatedRotator(self.stage)

    def open_wheel(self) -> SimulatedWheel:
        return SimulatedWheel(self.wheel)

    def polarizer_deg(self, clock_s: float | None = None) -> float:
        """The polarizer's true angle, now or at a reading of `time.perf_counter`."""
        return self.true_mounting.angle_deg(self.stage.position(clock_s))

    def response(self, clock_s: float | None = None) -> Array:
        """(3, 3): the weights that the polarizer and the filter put on S0, S1 and S2 in R, G and B."""
        position = self.wheel.position(clock_s)
        # Between two slots, the wheel's body cuts the beam.
        open_share = max(1 - abs(position - round(position)) / _FILTER_RADIUS_SLOTS, 0.0)
        transmission = open_share * _TRANSMISSIONS[round(position) % len(SLOT_NAMES)]
        return np.outer(linear_light(self.polarizer_deg(clock_s)) / 2, transmission)


class BenchCamera(SimulatedCamera):
    """Free-running, it keeps its oldest frames for a late reader and loses the newer ones, as a real camera does."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(MONO, bench.width, bench.height, bench.seed, scene=bench.scene)
        self._bench = bench
        self._info = replace(self._info, id=CAMERA_ID, name=CAMERA_NAME)
        self._sensor = Sensor(IMX287, bench.width, bench.seed)
        self._exposure_s = REFERENCE_EXPOSURE_S
        self._speed_up = bench.speed_up
        self._lost_ids = range(0)
        self._seen: tuple[object, ...] = ()

    def stop(self) -> None:
        super().stop()
        self._lost_ids = range(0)

    def _skip_lost_frames(self, clock: FrameClock) -> None:
        if self._next_id in self._lost_ids:
            self._skip_to(self._lost_ids.stop)
            self._lost_ids = range(0)
        if not self._lost_ids:
            self._lost_ids = range(self._next_id + BUFFERED_FRAMES, self._clock_first_id + clock.newest() + 1)

    def _light(self, clock_s: float, scene_time_s: float) -> Floats:
        self.scene = self._bench.scene
        response = self._bench.response(clock_s)
        seen = (self.scene, response.tobytes(), self._region)
        if self._view is None or seen != self._seen:
            self._view, self._seen = SceneView(self.scene, response[None, None], self._region), seen
        return self._view.at(scene_time_s)
