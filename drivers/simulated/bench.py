"""The dataset rig: a plain mono camera that sees a scene through a turning polarizer and a wheel of filters."""

import math
import threading
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np

from polarlab.drivers.motors import Mounting
from polarlab.drivers.pacing import FrameClock
from polarlab.drivers.simulated.cable import Cable
from polarlab.drivers.simulated.camera import BUFFERED_FRAMES, SimulatedCamera, require_sensor_size
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.drivers.simulated.mechanics import StageMechanism, WheelMechanism
from polarlab.drivers.simulated.motors import SimulatedRotator, SimulatedWheel
from polarlab.drivers.simulated.optics import linear_light
from polarlab.drivers.simulated.scene import Scene, SceneView
from polarlab.drivers.simulated.sensor import REFERENCE_EXPOSURE_S, Sensor
from polarlab.drivers.simulated.showcase import showcase
from polarlab.drivers.simulated.table import scene_for, table_scene
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.region import Region
from polarlab.processing.noise import SensorModel

Device = Literal["camera", "rotator", "wheel"]

CAMERA_ID, CAMERA_NAME = "sim-rig", "Simulated rig camera"
IMX287 = SensorModel(full_well_e=22_187, read_noise_e=3.71)

SLOT_NAMES = ("R", "G", "B", "clear", "dark", "spare")
TRANSMISSIONS = np.array([*np.eye(3), [1 / 3] * 3, [0] * 3, [1 / 3] * 3])
"""By slot, the weights on R, G and B. Grey is the mean of the colours, and the spare slot is empty."""
_FILTER_RADIUS_SLOTS = 0.4


def require_speed_up(speed_up: float) -> None:
    if not (math.isfinite(speed_up) and speed_up > 0):
        raise InputError(f"A bench cannot run {speed_up} times as fast as a real one. Give a positive number.")


def open_share(wheel: WheelMechanism, clock_s: float | None) -> float:
    """Between two slots, the wheel's body cuts the beam."""
    position = wheel.position(clock_s)
    return max(1 - abs(position - round(position)) / _FILTER_RADIUS_SLOTS, 0.0)


class Bench:
    """Any thread may change the scene, the faults or the true mounting while the devices are open."""

    def __init__(
        self,
        width: int = 720,
        height: int = 540,
        *,
        speed_up: float = 1.0,
        seed: int = 0,
        scene: Scene | None = None,
        faults: BenchFaults | None = None,
    ) -> None:
        require_sensor_size(width, height)
        require_speed_up(speed_up)
        self.width, self.height, self.speed_up, self.seed = width, height, speed_up, seed
        self.stage = StageMechanism(speed_up)
        self.wheel = WheelMechanism(len(SLOT_NAMES), speed_up)
        self.true_mounting = Mounting()
        """How the polarizer really sits. A rotator's angles are right when its own mounting equals this."""
        self._lock = threading.Lock()
        self._scene: Scene | None = None
        self._exposed_s = 0.0
        self.cables: dict[Device, Cable] = {"camera": Cable(), "rotator": self.stage.cable, "wheel": self.wheel.cable}
        self._frames_until_pull: dict[Device, int] = {}
        self.faults = faults or BenchFaults()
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
            self._scene, self._drifting_since_s = scene, self.worked_s

    @property
    def faults(self) -> BenchFaults:
        return self._faults

    @faults.setter
    def faults(self, faults: BenchFaults) -> None:
        self._faults, self._drifting_since_s = faults, self.worked_s

    @property
    def worked_s(self) -> float:
        """How long all moves and exposures would take on a real bench. It follows neither `speed_up` nor the load."""
        return self.stage.worked_s + self.wheel.worked_s + self._exposed_s

    def show_table(self, number: int, *, polarized: bool = False) -> Scene:
        """Set out the still life of this number and the bench's seed, under an unpolarized or a polarized lamp."""
        self.scene = scene = table_scene(number, self.width, self.height, seed=self.seed, polarized=polarized)
        return scene

    def set_out(self, number: int, words: Collection[str] = ()) -> None:
        self.scene = scene_for(number, words, self.width, self.height, self.seed)

    def cover_lens(self) -> None:
        self.scene = Scene.uniform(self.width, self.height, (0.0, 0.0, 0.0))

    def show_reference(self, axis_deg: float) -> None:
        """Fill the view with a backlit sheet polarizer."""
        self.scene = Scene.uniform(self.width, self.height, 0.7 * linear_light(axis_deg, 0.998))

    def truth(self, angle_deg: float, slot: int, exposure_s: float = REFERENCE_EXPOSURE_S) -> Floats:
        """The (H, W) plane at 0 dB, from 0 (black) to 1 (white). Of the faults, it has `lamp` and `transmissions`."""
        response = self._response(angle_deg, slot) * self.faults.lamp * exposure_s / REFERENCE_EXPOSURE_S
        return SceneView(self.scene, response[None, None], Region(0, 0, self.width, self.height)).at(0.0)

    def pull_cable(self, device: Device, *, after_frames: int = 0) -> None:
        """Now, or once so many more frames are taken. The rotator draws its power from the cable, so loses its home."""
        if after_frames > 0:
            self._frames_until_pull[device] = after_frames
            return
        self.cables[device].pull()
        if device == "rotator":
            self.stage.power_cycle()

    def plug_in(self) -> None:
        """Put every cable back. Devices that lost theirs must be opened again."""
        self._frames_until_pull.clear()
        for cable in self.cables.values():
            cable.plug_in()

    def open_camera(self) -> "BenchCamera":
        return BenchCamera(self)

    def open_rotator(self) -> SimulatedRotator:
        return SimulatedRotator(self.stage)

    def open_wheel(self) -> SimulatedWheel:
        return SimulatedWheel(self.wheel)

    def polarizer_deg(self, clock_s: float | None = None) -> float:
        """The polarizer's true angle, now or at a reading of `time.perf_counter`."""
        return self.faults.slipped_deg(self.true_mounting.angle_deg(self.stage.position(clock_s)))

    def response(self, clock_s: float | None = None) -> Array:
        """(3, 3): the weights that the polarizer and the filter put on S0, S1 and S2 in R, G and B."""
        return open_share(self.wheel, clock_s) * self._response(self.polarizer_deg(clock_s), self.wheel.slot(clock_s))

    def lamp_level(self, frame_id: int) -> float:
        return self.faults.lamp_level(self.worked_s - self._drifting_since_s, self.seed, frame_id)

    def count_frame(self, exposure_s: float) -> None:
        """The camera calls this after each frame."""
        self._exposed_s += exposure_s
        for device in tuple(self._frames_until_pull):
            self.pull_cable(device, after_frames=self._frames_until_pull.pop(device, 1) - 1)

    def _response(self, angle_deg: float, slot: int) -> Array:
        filters = (*self.faults.transmissions, 1.0, 1.0, 1.0)
        return np.outer(linear_light(angle_deg) / 2, filters[slot - 1] * TRANSMISSIONS[slot - 1])


class BenchCamera(SimulatedCamera):
    """Free-running, it keeps its oldest frames for a late reader and loses the newer ones, as a real camera does."""

    def __init__(self, bench: Bench) -> None:
        self._require_connected = bench.cables["camera"].connect(CAMERA_NAME)
        super().__init__(MONO, bench.width, bench.height, bench.seed, scene=bench.scene)
        self._bench = bench
        self.info = replace(self.info, id=CAMERA_ID, name=CAMERA_NAME)
        self._sensor = Sensor(IMX287, bench.width, bench.seed)
        self._exposure_s = REFERENCE_EXPOSURE_S
        self._speed_up = bench.speed_up
        self._lost_ids = range(0)
        self._hot: tuple[float, Floats] | None = None

    def stop(self) -> None:
        super().stop()
        self._lost_ids = range(0)

    def _skip_lost_frames(self, clock: FrameClock) -> None:
        if self._next_id in self._lost_ids:
            self._skip_to(self._lost_ids.stop)
            self._lost_ids = range(0)
        if not self._lost_ids:
            self._lost_ids = range(self._next_id + BUFFERED_FRAMES, self._clock_first_id + clock.newest() + 1)

    def _require_open(self) -> None:
        super()._require_open()
        self._require_connected()

    def _take(self, frame_id: int, began_s: float) -> RawFrame:
        self._require_connected()
        frame = super()._take(frame_id, began_s)
        self._bench.count_frame(self._exposure_s)
        return frame

    def _responses(self, clock_s: float | None) -> Array:
        return self._bench.response(clock_s)[None, None]

    def _light(self, clock_s: float, scene_time_s: float) -> Floats:
        bench, faults = self._bench, self._bench.faults
        self.scene = bench.scene
        light = super()._light(clock_s, scene_time_s)
        light = faults.imaged(light, bench.polarizer_deg(clock_s), bench.wheel.slot(clock_s))
        if (lamp := bench.lamp_level(self._next_id)) != 1:
            light = light * np.float32(lamp)
        if faults.dark_offset:
            light = light + np.float32(faults.dark_offset * REFERENCE_EXPOSURE_S / self._exposure_s)
        if faults.hot_pixels:
            if self._hot is None or self._hot[0] != faults.hot_pixels:
                self._hot = faults.hot_pixels, faults.hot_light(bench.width, bench.height, bench.seed)
            light = light + self._hot[1][self._region.slices]
        return light
