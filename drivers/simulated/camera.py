"""A polarization camera that needs no hardware."""

import math
import time
from functools import cached_property
from threading import Event

import numpy as np

from polarlab.drivers.camera import (
    FALLING,
    INVERTED,
    MAX_TRIGGER_WAIT_S,
    CameraInfo,
    CameraLimits,
    CameraSettings,
    FrameCounters,
    Range,
    line_of,
    no_pulse_error,
)
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.pacing import FrameClock
from polarlab.drivers.simulated.scene import Scene, SceneView
from polarlab.drivers.simulated.sensor import REFERENCE_EXPOSURE_S, Sensor, brightness, levels, pixel_responses
from polarlab.drivers.simulated.showcase import showcase
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.noise import IMX250

BUFFERED_FRAMES = 3
"""How many frames wait for a late reader. Older ones are lost."""
PULSED_LINE, PULSE_RATE_HZ = "Line0", 10.0
"""A pulse generator is wired to this input, and nothing to the other."""

_MIN_SIDE, _MAX_SIDE = 8, 4096
_EXPOSURE_S = Range(2e-5, 10.0)
_GAIN_DB = Range(0.0, 24.0)
_FRAME_RATE_HZ = Range(0.1, 500.0)
_ROWS_PER_S = 75 * 2048
_TRIGGERS = tuple(line + edge for line in (PULSED_LINE, "Line2") for edge in ("", FALLING))
_STROBES = tuple(line + sense for line in ("Line1", "Line2") for sense in ("", INVERTED))


def require_sensor_size(width: int, height: int) -> None:
    """Call it before a scene of that size is drawn."""
    if not (_MIN_SIDE <= width <= _MAX_SIDE and _MIN_SIDE <= height <= _MAX_SIDE):
        raise InputError(f"A simulated sensor cannot be {width}×{height}. Use sides of {_MIN_SIDE} to {_MAX_SIDE}.")


class SimulatedCamera:
    """Shows the moving showcase, or another scene of the sensor's size, through an IMX250's noise.

    A frame is rendered when it is asked for, as it was at the moment it fell due, so the camera needs no thread.
    """

    def __init__(
        self,
        layout: Layout | str = IMX250MYR,
        width: int = 2448,
        height: int = 2048,
        seed: int = 0,
        *,
        scene: Scene | None = None,
    ) -> None:
        layout = Layout.parse(layout)
        require_sensor_size(width, height)
        if scene is not None:
            if (scene.width, scene.height) != (width, height):
                raise InputError(f"The scene is {scene.width}×{scene.height}. Make it {width}×{height}, as the sensor.")
            self.scene = scene
        if not layout.is_polarized:
            camera_id, kind = "sim-plain", "plain"
        elif layout.colours == 3:
            camera_id, kind = "sim", "colour polarization"
        else:
            camera_id, kind = "sim-mono", "mono polarization"
        self.info = CameraInfo(camera_id, f"Simulated {kind} camera", layout, width, height, simulated=True)
        family = "BayerRG" if layout.colours == 3 else "Mono"
        self._bits = {f"{family}8": 8, f"{family}12": 12}
        self._sensor = Sensor(IMX250, width, seed)
        self._exposure_s = REFERENCE_EXPOSURE_S if layout.is_polarized else 0.6 * REFERENCE_EXPOSURE_S
        self._gain_db = 0.0
        self._wanted_rate_hz = 24.0
        self._pixel_format = f"{family}12"
        self._region = Region(0, 0, width, height)
        self._trigger: str | None = None
        self._strobe: str | None = None
        self._kept_view: tuple[object, SceneView] | None = None
        self._clock: FrameClock | None = None
        self._clock_first_id = self._next_id = 0
        # The scene's time 0, on the clock that paces frames and in seconds since 1970.
        self._origin: tuple[float, float] | None = None
        self._missing = 0
        self._speed_up = 1.0
        self._closed = False

    @cached_property
    def scene(self) -> Scene:
        return showcase(self.info.sensor_width, self.info.sensor_height)

    def settings(self) -> CameraSettings:
        rate_hz = None if self._trigger else self._frame_rate_hz
        return CameraSettings(
            self._exposure_s, self._gain_db, rate_hz, self._pixel_format, self._region, self._trigger, self._strobe
        )

    def limits(self) -> CameraLimits:
        width, height = self.info.sensor_width, self.info.sensor_height
        return CameraLimits(
            exposure_s=_EXPOSURE_S,
            gain_db=_GAIN_DB,
            frame_rate_hz=None if self._trigger else self._frame_rates_hz,
            pixel_formats=tuple(self._bits),
            width=Range(_MIN_SIDE, width, 1),
            height=Range(_MIN_SIDE, height, 1),
            offset_x=Range(0, width - _MIN_SIDE, 1),
            offset_y=Range(0, height - _MIN_SIDE, 1),
            triggers=_TRIGGERS,
            strobes=_STROBES,
        )

    def apply(self, settings: CameraSettings) -> CameraSettings:
        self._require_open()
        before, limits, rate_before_hz = self.settings(), self.limits(), self._frame_rate_hz
        limits.require_settable(self.info.name, settings)
        self._region = limits.nearest_region(settings.region)
        if settings.exposure_s is not None:
            self._exposure_s = _EXPOSURE_S.nearest(float(settings.exposure_s))
        if settings.gain_db is not None:
            self._gain_db = _GAIN_DB.nearest(float(settings.gain_db))
        # A rate that a long exposure held down comes back with a short one.
        if settings.frame_rate_hz is not None and settings.frame_rate_hz != rate_before_hz:
            self._wanted_rate_hz = float(settings.frame_rate_hz)
        self._pixel_format, self._trigger, self._strobe = settings.pixel_format, settings.trigger, settings.strobe
        if self._clock is not None and self.settings() != before:
            self._skip_lost_frames(self._clock)
            self.stop()
            self.start()
        return self.settings()

    def start(self) -> None:
        self._require_open()
        if self._clock is not None:
            return
        self._view()
        # Loading the kernel now, and not during the first frame, loses no frames.
        self._sensor.expose(np.zeros((1, 1), np.float32), 1.0, 0.0, self._bits[self._pixel_format], 0)
        self._clock = FrameClock(self._pace_hz, self._exposure_s)
        self._clock_first_id = self._next_id
        self._origin = self._origin or (self._clock.started_s, time.time())

    def next_frame(self, timeout_s: float) -> RawFrame | None:
        self._require_open()
        if self._clock is None or self._origin is None:
            raise DeviceError(f"{self.info.name} is not streaming. Start it first.")
        if self._gets_no_pulse:
            time.sleep(max(timeout_s, 0))
            return None
        self._skip_lost_frames(self._clock)
        frame_id, number = self._next_id, self._next_id - self._clock_first_id
        if not self._clock.wait_for(number, timeout_s):
            return None
        return self._take(frame_id, self._clock.started_s + number * self._clock.period_s)

    def capture(self, cancel: Event | None = None) -> RawFrame:
        self._require_open()
        raise_if_cancelled(cancel)
        streaming = self._clock is not None
        self.stop()
        try:
            if self._trigger:
                self._await_pulse(self._trigger, cancel or Event())
            began_s = time.perf_counter()
            self._origin = self._origin or (began_s, time.time())
            if (cancel or Event()).wait(self._exposure_s / self._speed_up):
                raise CancelledError
            return self._take(self._next_id, began_s)
        finally:
            if streaming:
                self.start()

    def counters(self) -> FrameCounters:
        return FrameCounters(missing=self._missing)

    def _await_pulse(self, trigger: str, cancel: Event) -> None:
        wait_s = MAX_TRIGGER_WAIT_S if self._gets_no_pulse else -time.perf_counter() % (1 / PULSE_RATE_HZ)
        if cancel.wait(wait_s / self._speed_up):
            raise CancelledError
        if self._gets_no_pulse:
            raise no_pulse_error(self.info.name, trigger)

    def _take(self, frame_id: int, began_s: float) -> RawFrame:
        """The frame whose exposure began at this reading of the clock that paces frames."""
        assert self._origin is not None
        self._next_id = frame_id + 1
        origin_clock_s, origin_utc_s = self._origin
        time_s = origin_utc_s + (began_s - origin_clock_s)
        bits = self._bits[self._pixel_format]
        black, white = levels(bits)
        light = self._light(began_s, time_s - origin_utc_s)
        return RawFrame(
            self._sensor.expose(light, self._exposure_s, self._gain_db, bits, frame_id, self._offset()),
            self._region_layout,
            white_level=float(white),
            black_level=float(black),
            exposure_s=self._exposure_s,
            gain_db=self._gain_db,
            time_s=time_s,
            frame_id=frame_id,
            pixel_format=self._pixel_format,
            sensor_offset=(self._region.x, self._region.y),
            source=self.info.name,
            simulated=True,
            serial_number=self.info.serial_number,
        )

    def truth(self, frame: RawFrame) -> Floats:
        """The (H, W, 4, C) channels behind one of this camera's frames, or a crop of one: no noise, no clipping."""
        if self._origin is None or frame.time_s is None or frame.exposure_s is None or frame.gain_db is None:
            raise InputError("The truth is known only for a frame that this camera took.")
        region = Region(*frame.sensor_offset, frame.width, frame.height)
        channels = self.scene.channels(frame.time_s - self._origin[1], region, self.info.layout.colours)
        channels *= np.float32(brightness(frame.exposure_s, frame.gain_db))
        return channels

    def stop(self) -> None:
        self._clock = None

    def close(self) -> None:
        self.stop()
        self._kept_view, self._closed = None, True

    @property
    def _frame_rates_hz(self) -> Range:
        fastest_hz = min(1 / self._exposure_s, _ROWS_PER_S / self._region.height)
        return Range(_FRAME_RATE_HZ.minimum, _FRAME_RATE_HZ.nearest(fastest_hz))

    @property
    def _frame_rate_hz(self) -> float:
        return self._frame_rates_hz.nearest(self._wanted_rate_hz)

    @property
    def _gets_no_pulse(self) -> bool:
        return self._trigger is not None and line_of(self._trigger) != PULSED_LINE

    @property
    def _pace_hz(self) -> float:
        """A camera that is still busy ignores a pulse."""
        if self._trigger:
            return PULSE_RATE_HZ / math.ceil(PULSE_RATE_HZ / self._frame_rates_hz.maximum)
        return self._frame_rate_hz

    @property
    def _region_layout(self) -> Layout:
        return self.info.layout.cropped(self._region.x, self._region.y)

    def _responses(self, clock_s: float | None) -> Array:
        """The pixels' weights on the light, as `SceneView` takes them."""
        return pixel_responses(self._region_layout)

    @cached_property
    def _flaws(self) -> Floats | None:
        return None

    def _view(self, clock_s: float | None = None) -> SceneView:
        """Still layers are slow to paint, so a view is kept for as long as it would come out the same."""
        responses = self._responses(clock_s)
        seen = self.scene, self._region, responses.tobytes()
        if self._kept_view is None or self._kept_view[0] != seen:
            self._kept_view = seen, SceneView(seen[0], responses, self._region, self._flaws)
        return self._kept_view[1]

    def _skip_lost_frames(self, clock: FrameClock) -> None:
        if not self._gets_no_pulse:
            self._skip_to(self._clock_first_id + clock.newest() - BUFFERED_FRAMES + 1)

    def _skip_to(self, frame_id: int) -> None:
        self._missing += max(frame_id - self._next_id, 0)
        self._next_id = max(self._next_id, frame_id)

    def _light(self, clock_s: float, scene_time_s: float) -> Floats:
        return self._view(clock_s).at(scene_time_s)

    def _offset(self) -> Bytes | None:
        """How far each pixel's black lies above the stated one, in `OFFSET_STEP`s."""
        return None

    def _require_open(self) -> None:
        if self._closed:
            raise DeviceError(f"{self.info.name} is closed. Open it again.")
