"""Exposure, gain, frame rate, format and region, each of which limits the others."""

import math
from dataclasses import replace

from polarlab.drivers.camera import CameraLimits, CameraSettings, Range
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.linear import gain_is_in_db, make_linear
from polarlab.drivers.genicam.lines import Lines
from polarlab.drivers.genicam.models import CameraModel, best_format, why_no_format
from polarlab.drivers.genicam.nodes import Nodes
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region

_MICROSECONDS = 1e6
# Lucid's exposure must end some 140 µs short of the frame period. These shares of 1 / exposure are tried in turn.
_RATE_SHARES = (1.0, 0.999, 0.99, 0.97, 0.9, 0.75, 0.5)


class Controls:
    """Writes only while the stream is stopped, and keeps what it read back, since a running camera hides some."""

    settings: CameraSettings
    limits: CameraLimits

    def __init__(self, nodes: Nodes, name: str, model: CameraModel, layout: Layout) -> None:
        self._nodes, self._name, self._model = nodes, name, model
        self._is_rate_lifted = False
        # Binning and processing hide formats, so they go first. What is still wrong is judged in the final format.
        self.linear = make_linear(nodes)
        self.lines = Lines(nodes, name)
        self._free_rate_hz: float | None = None
        self._limiter = nodes.first_readable("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled")
        self._exposure = nodes.first_readable("ExposureTime", "ExposureTimeAbs")
        nodes.write(self._limiter, False)
        offered = nodes.choices("PixelFormat")
        self._formats = model.raw_formats(offered, layout)
        if not self._formats:
            raise DeviceError(
                f"{name} has no pixel format that holds a raw {layout} mosaic: it offers {', '.join(offered)}. "
                f"{why_no_format(offered, layout)}"
            )
        self._wanted_rate_hz = math.inf if self._limiter else nodes.read(self._rate) or math.inf
        self._set_format(best_format(self._formats))
        self.write(CameraSettings(None, None, None, best_format(self._formats), Region(0, 0, 2**31, 2**31)))

    @property
    def _rate(self) -> str:
        return self._nodes.first_readable("AcquisitionFrameRateAbs", "AcquisitionFrameRate")

    def write(self, asked: CameraSettings) -> None:
        nodes = self._nodes
        exposure_us = nodes.read(self._exposure) if asked.exposure_s is None else asked.exposure_s * _MICROSECONDS
        # A rate that a long exposure held down comes back when the exposure is shortened.
        if asked.frame_rate_hz is not None and asked.frame_rate_hz != self._free_rate_hz:
            self._wanted_rate_hz = asked.frame_rate_hz
        nodes.write(self._limiter, False)
        if asked.pixel_format != nodes.read("PixelFormat"):
            self._set_format(asked.pixel_format)
        limits = self._set_region(asked.region)
        has_gain = gain_is_in_db(nodes)
        if has_gain and asked.gain_db is not None:
            nodes.write("Gain", asked.gain_db)
        exposures_s = self._set_exposure(exposure_us) if self._exposure else None
        rates_hz, rate_hz = self._set_rate(math.inf if asked.trigger else self._wanted_rate_hz)
        if asked.trigger:
            rates_hz = rate_hz = None
        else:
            self._free_rate_hz = rate_hz
        self.lines.use(asked.trigger, asked.strobe)
        self.limits = replace(
            limits,
            exposure_s=exposures_s,
            gain_db=nodes.range("Gain") if has_gain else None,
            frame_rate_hz=rates_hz,
            triggers=self.lines.triggers,
            strobes=self.lines.strobes,
        )
        self.settings = CameraSettings(
            self._exposure_us() / _MICROSECONDS if self._exposure else None,
            float(nodes.read("Gain")) if has_gain else None,
            rate_hz,
            nodes.read("PixelFormat"),
            Region(*(nodes.read(name) or 0 for name in ("OffsetX", "OffsetY", "Width", "Height"))),
            asked.trigger,
            asked.strobe,
        )

    def lift_rate(self) -> None:
        """A camera delays or ignores triggers that come faster than its frame rate, which is meant for the preview."""
        allowed, nodes = self.limits.frame_rate_hz, self._nodes
        if allowed is not None and self.settings.frame_rate_hz != allowed.maximum:
            exposure_us = self._exposure_us()
            self._is_rate_lifted = True
            nodes.write(self._rate, allowed.maximum)
            if self._exposure_us() != exposure_us:
                self.restore_rate()

    def restore_rate(self) -> None:
        if self._is_rate_lifted:
            self.write(self.settings)
            self._is_rate_lifted = False

    def restore_linear(self) -> None:
        self.linear = make_linear(self._nodes)
        if self.linear.faults:
            raise DeviceError(
                f"{self._name} cannot be made linear: {', '.join(self.linear.faults)}. "
                "Load its default settings in the maker's viewer, and connect again."
            )

    def _set_format(self, name: str) -> None:
        self._nodes.write("PixelFormat", name)
        if self._nodes.read("PixelFormat") != name:
            raise DeviceError(f"{self._name} did not accept the pixel format {name}. Unplug it, and connect again.")
        # Each format brings its own processing features.
        self.restore_linear()

    def _set_region(self, region: Region) -> CameraLimits:
        nodes = self._nodes
        sizes, offsets = [], []
        for axis, (size_name, offset_name) in enumerate((("Width", "OffsetX"), ("Height", "OffsetY"))):
            nodes.write(offset_name, 0)
            size = nodes.range(size_name)
            if not nodes.writable(size_name):
                size = Range(nodes.read(size_name), nodes.read(size_name), 1)
            elif self._model.size:
                size = replace(size, maximum=self._model.size[axis])
            sizes.append(size)
            # Some cameras lock the offset while the region is as large as the sensor.
            movable = nodes.readable(offset_name)
            room = Range(0, size.maximum - size.minimum, nodes.find(offset_name).inc) if movable else Range(0, 0, 1)
            offsets.append(room)
        limits = CameraLimits(None, None, None, self._formats, sizes[0], sizes[1], offsets[0], offsets[1])
        x, y, width, height = limits.nearest_region(region)
        for name, value in (("Width", width), ("Height", height), ("OffsetX", x), ("OffsetY", y)):
            nodes.write(name, value)
        return limits

    def _exposure_us(self) -> float:
        """Past GenApi's cache, since a camera may cut the exposure without a word. 0 if it has none."""
        return float(self._nodes.read_afresh(self._exposure)) if self._exposure else 0.0

    def _set_exposure(self, exposure_us: float) -> Range:
        """FLIR allows its longest exposure with the rate limit off, and Lucid with the limit at its lowest."""
        nodes = self._nodes
        allowed = nodes.range(self._exposure)
        nodes.write(self._exposure, exposure_us)
        unlimited_us = self._exposure_us()
        nodes.write(self._limiter, True)
        nodes.write(self._rate, 0.0)
        if nodes.writable(self._exposure):
            allowed = max(allowed, nodes.range(self._exposure), key=lambda span: span.maximum)
            self._exposure_us()
            nodes.write(self._exposure, exposure_us)
        if abs(self._exposure_us() - exposure_us) > abs(unlimited_us - exposure_us):
            nodes.write(self._limiter, False)
            nodes.write(self._exposure, exposure_us)
        return Range(*(value / _MICROSECONDS for value in (allowed.minimum, allowed.maximum, allowed.step)))

    def _set_rate(self, wanted_hz: float) -> tuple[Range | None, float | None]:
        """The nearest rate that leaves the exposure as it is, and the range of such rates."""
        nodes, exposure_us = self._nodes, self._exposure_us()
        fastest_hz = _MICROSECONDS / exposure_us if exposure_us else math.inf
        nodes.write(self._limiter, True)
        if not nodes.writable(self._rate):
            return None, None
        offered = nodes.range(self._rate)
        top_hz = min(offered.maximum, fastest_hz)
        for share in _RATE_SHARES:
            allowed = Range(
                min(offered.minimum, fastest_hz), max(top_hz * share, min(offered.minimum, top_hz)), offered.step
            )
            if self._keeps_exposure(allowed.maximum, exposure_us):
                self._keeps_exposure(allowed.nearest(wanted_hz), exposure_us)
                return allowed, min(float(nodes.read_afresh(self._rate)), fastest_hz)
        # No rate is slow enough, but the exposure matters more.
        nodes.write(self._limiter, False)
        nodes.write(self._exposure, exposure_us)
        rate_hz = min(offered.maximum, _MICROSECONDS / self._exposure_us())
        return Range(rate_hz, rate_hz), rate_hz

    def _keeps_exposure(self, rate_hz: float, exposure_us: float) -> bool:
        nodes = self._nodes
        nodes.write(self._rate, rate_hz)
        if not self._exposure:
            return True
        if self._exposure_us() != exposure_us:
            nodes.write(self._exposure, exposure_us)
        # A limit that is worked out from the rate may lie a rounding error short.
        return self._exposure_us() == exposure_us and exposure_us <= nodes.find(self._exposure).max * (1 + 1e-9)
