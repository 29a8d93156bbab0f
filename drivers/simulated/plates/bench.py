"""A light, a sample and a camera, with a wave plate on a rotator before the camera and perhaps one after the light."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from polarlab.drivers.motors import MotorInfo, Mounting
from polarlab.drivers.simulated.bench import IMX287, SLOT_NAMES, TRANSMISSIONS, open_share, require_speed_up
from polarlab.drivers.simulated.cable import Cable
from polarlab.drivers.simulated.camera import SimulatedCamera, require_sensor_size
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.drivers.simulated.mechanics import StageMechanism, WheelMechanism
from polarlab.drivers.simulated.motors import SimulatedRotator, SimulatedWheel
from polarlab.drivers.simulated.plates import samples
from polarlab.drivers.simulated.plates.jones import ellipse, polarizer, retarder
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.sensor import REFERENCE_EXPOSURE_S, Sensor, brightness
from polarlab.drivers.simulated.sunlit import SUNLIT, sunlit
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, Layout

CAMERA_ID, CAMERA_NAME = "sim-plates", "Simulated camera behind a wave plate"
LIGHT_PLATE_INFO = MotorInfo("sim-light-plate", "Simulated light plate", "SIM-LIGHT-PLATE", simulated=True)
CAMERA_PLATE_INFO = MotorInfo("sim-camera-plate", "Simulated camera plate", "SIM-CAMERA-PLATE", simulated=True)

_BACKLIGHT = 0.85 * ellipse(70.0, 12.0)
_LAMP = 1.7 * ellipse(0.0, 0.0, 0.0)
_FALL_OFF = 0.25
"""How much dimmer the light is in the corners."""


@dataclass(eq=False)
class SimulatedPlate:
    stage: StageMechanism
    retardance_deg: tuple[float, float, float]
    """In R, G and B."""
    axis_error_deg: float
    """How far the fast axis lies counter-clockwise of where `true_mounting` puts it."""
    true_mounting: Mounting = field(default_factory=Mounting)
    held_deg: float | None = None
    """Where a hand has turned it, whatever its stage does."""

    def nominal_deg(self, clock_s: float | None = None) -> float:
        return self.true_mounting.angle_deg(self.stage.position(clock_s)) if self.held_deg is None else self.held_deg

    def matrices(self, nominal_deg: float) -> Array:
        """(3, 4, 4), by colour."""
        return retarder(np.array(self.retardance_deg), nominal_deg + self.axis_error_deg)


class PlateBench:
    """The light passes the sample and the camera plate. With a `generator`, a polarizer and the light plate come first.

    A camera without colour sees only green, as through a narrow filter, unless it has the wheel. A plain one looks
    through a fixed polarizer. Any thread may change anything while the devices are open. Of `faults`, the lamp's, the
    dark offset, and the camera plate's slip and wedge apply.
    """

    def __init__(
        self,
        width: int = 720,
        height: int = 540,
        *,
        layout: Layout | str = IMX250MYR,
        generator: bool = False,
        speed_up: float = 1.0,
        seed: int = 0,
        faults: BenchFaults | None = None,
    ) -> None:
        require_sensor_size(width, height)
        require_speed_up(speed_up)
        self.width, self.height, self.speed_up, self.seed = width, height, speed_up, seed
        self.layout, self.generator = Layout.parse(layout), generator
        self.light_plate = SimulatedPlate(StageMechanism(speed_up), (87.7, 100.0, 115.1), 2.0)
        self.camera_plate = SimulatedPlate(StageMechanism(speed_up, 71.0), (70.2, 80.0, 92.0), -2.0)
        self.polarizer_deg = self.analyser_deg = 0.0
        """The true axes of the light's polarizer and of the one before a plain camera."""
        self.leak = 0.0
        """The share of crossed light that each polarizer passes, the sensor's too."""
        self.light: Array | None = None
        """Stokes values, as (4,) or (3, 4). Otherwise a lamp for the generator, or else an elliptical backlight."""
        self.faults = faults or BenchFaults()
        self.camera_cable = Cable()
        self.wheel: WheelMechanism | None = None
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        self.illumination: Floats = (1 - _FALL_OFF * (x * x + y * y) / 2).astype(np.float32)
        """(H, W): the light's unevenness."""
        self._sample: Floats | None = None
        self._exposed_s = 0.0

    @property
    def sample(self) -> Floats:
        """(H, W, 3, 4, 4). Set it to anything that broadcasts to that. At first it is what scene 1 shows."""
        if self._sample is None:
            self.set_out(1)
        assert self._sample is not None
        return self._sample

    @sample.setter
    def sample(self, mueller: Array) -> None:
        try:
            self._sample = np.broadcast_to(np.asarray(mueller, np.float32), (self.height, self.width, 3, 4, 4))
        except ValueError:
            wanted = f"(4, 4), (3, 4, 4) or ({self.height}, {self.width}, 3, 4, 4)"
            raise InputError(f"A sample cannot have the shape {np.shape(mueller)}. Give {wanted}.") from None

    def show(self, name: str, number: int = 0) -> None:
        if name == SUNLIT:
            self.sample = samples.of_scene(sunlit(self.width, self.height))
        elif name in samples.SAMPLES:
            self.sample = samples.SAMPLES[name](self.width, self.height, number)
        else:
            raise InputError(f"The bench has no sample {name!r}. Choose {', '.join(samples.SAMPLES)} or {SUNLIT}.")

    def set_out(self, number: int, words: Collection[str] = ()) -> None:
        """Show the sample that one of the words names, or else the one for this scene's number.

        Scene 0 is the reference: air, or without the generator an even light that is polarized at 0°.
        """
        if number == 0:
            self.sample = np.eye(4) if self.generator else samples.glowing(0.9 * ellipse(0.0, 0.0))
            return
        usual = ("parts", "stress", "tissue") if self.generator else ("ellipses", "still-life")
        named = (name for name in (*samples.SAMPLES, SUNLIT) if name in words)
        self.show(next(named, usual[min(number, len(usual)) - 1]), number)

    def cover_lens(self) -> None:
        self.sample = np.zeros((4, 4))

    def open_camera(self) -> "PlateCamera":
        return PlateCamera(self)

    def open_light_plate(self) -> SimulatedRotator:
        """Opening it puts the generator into the beam."""
        self.generator = True
        return SimulatedRotator(self.light_plate.stage, LIGHT_PLATE_INFO)

    def open_camera_plate(self) -> SimulatedRotator:
        return SimulatedRotator(self.camera_plate.stage, CAMERA_PLATE_INFO)

    def open_wheel(self) -> SimulatedWheel:
        """Opening it puts the dataset rig's filters into the beam."""
        self.wheel = self.wheel or WheelMechanism(len(SLOT_NAMES), self.speed_up)
        return SimulatedWheel(self.wheel)

    def true_mueller(self) -> Floats:
        """(H, W, C, 4, 4), in the colours that the camera sees."""
        return self.sample[:, :, self._bands]

    def true_stokes(self, exposure_s: float = REFERENCE_EXPOSURE_S) -> Floats:
        """(H, W, C, 4): what reaches the camera plate now, with white at 1."""
        leaving = np.einsum("yxcij,cj->yxci", self.sample, self._incident(self.light_plate.nominal_deg()))
        scale = self.illumination[..., None, None] * (self.faults.lamp * brightness(exposure_s, 0.0))
        return np.asarray(leaving[:, :, self._bands] * scale, np.float32)

    def plane(self, clock_s: float | None = None) -> Floats:
        """The (H, W) light on the sensor, now or at a reading of `time.perf_counter`, under a steady lamp."""
        turned_deg = self.faults.slipped_deg(self.camera_plate.nominal_deg(clock_s))
        angles_deg = np.array(ANGLES_DEG if self.layout.is_polarized else [self.analyser_deg], float)
        analysers = np.einsum(
            "ai,cij->acj", polarizer(angles_deg, self.leak)[:, 0], self.camera_plate.matrices(turned_deg)
        )
        weights = np.einsum("aci,cj->acij", analysers, self._incident(self.light_plate.nominal_deg(clock_s)))
        period, colours, sample = self.layout.period, self.layout.colours, self.sample
        channels = self.layout.channel_indices(period, period) if self.layout.is_polarized else None
        bands = np.eye(3)[self._bands]
        if self.wheel is not None:
            passed = TRANSMISSIONS[self.wheel.slot(clock_s) - 1] * open_share(self.wheel, clock_s)
            bands = bands * passed if colours == 3 else passed[None]
        plane = np.zeros((self.height, self.width), np.float32)
        for (y, x), colour in np.ndenumerate(self.layout.colour_indices(period, period)):
            angle = 0 if channels is None else channels[y, x] // colours
            for band in np.flatnonzero(bands[colour]):
                weight = (bands[colour, band] * weights[angle, band]).astype(np.float32)
                plane[y::period, x::period] += np.einsum("yxij,ij->yx", sample[y::period, x::period, band], weight)
        return plane * self.illumination

    def lamp_level(self, frame_id: int, exposure_s: float) -> float:
        """The camera calls this once for each frame."""
        self._exposed_s += exposure_s
        worked_s = self.light_plate.stage.worked_s + self.camera_plate.stage.worked_s + self._exposed_s
        return self.faults.lamp_level(worked_s, self.seed, frame_id)

    @property
    def _bands(self) -> slice:
        return slice(0, 3) if self.layout.colours == 3 or self.wheel is not None else slice(1, 2)

    def _incident(self, light_plate_deg: float) -> Array:
        """(3, 4): what falls on the sample."""
        usual = _LAMP if self.generator else _BACKLIGHT
        light = np.broadcast_to(usual if self.light is None else self.light, (3, 4))
        if not self.generator:
            return light
        generated = self.light_plate.matrices(light_plate_deg) @ polarizer(self.polarizer_deg, self.leak)
        incident: Array = np.einsum("cij,cj->ci", generated, light)
        return incident


class PlateCamera(SimulatedCamera):
    def __init__(self, bench: PlateBench) -> None:
        self._require_connected = bench.camera_cable.connect(CAMERA_NAME)
        nothing = Scene.uniform(bench.width, bench.height, (0.0, 0.0, 0.0))
        super().__init__(bench.layout, bench.width, bench.height, bench.seed, scene=nothing)
        self.bench = bench
        self.info = replace(self.info, id=CAMERA_ID, name=CAMERA_NAME)
        if not bench.layout.is_polarized:
            self._sensor = Sensor(IMX287, bench.width, bench.seed)
        self._exposure_s, self._speed_up = REFERENCE_EXPOSURE_S, bench.speed_up

    def truth(self, frame: RawFrame) -> Floats:
        raise InputError("The plate bench knows this camera's truth. Ask for its true_stokes or true_mueller.")

    def _require_open(self) -> None:
        super()._require_open()
        self._require_connected()

    def _light(self, clock_s: float, scene_time_s: float) -> Floats:
        self._require_connected()
        bench, faults = self.bench, self.bench.faults
        light = bench.plane(clock_s)
        if faults.wedge_px:
            light = _wandered(light, faults, bench.camera_plate.nominal_deg(clock_s), bench.layout.period)
        level = bench.lamp_level(self._next_id, self._exposure_s)
        offset = faults.dark_offset * REFERENCE_EXPOSURE_S / self._exposure_s
        return light[self._region.slices] * np.float32(level) + np.float32(offset)


def _wandered(mosaic: Floats, faults: BenchFaults, plate_deg: float, period: int) -> Floats:
    """The image moves, and the sensor's analysers stay where they are."""
    wedge = BenchFaults(wedge_px=faults.wedge_px / period)
    for y, x in np.ndindex(period, period):
        mosaic[y::period, x::period] = wedge.imaged(mosaic[y::period, x::period].copy(), plate_deg, 0)
    return mosaic
