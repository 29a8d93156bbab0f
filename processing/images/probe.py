"""The numbers at one pixel."""

from dataclasses import dataclass, replace

import numpy as np

from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import dolp_and_aop, dop_of, ellipticity_deg_of, handedness_of, stokes
from polarlab.processing.images.validity import IMPOSSIBLE_DOLP, Invalid, validity_mask


@dataclass(frozen=True)
class ProbeReading:
    """The light in one colour, or summed over all."""

    channels: tuple[float, ...]
    """At 0°, 45°, 90° and 135°."""
    s0: float
    s1: float
    s2: float
    dolp: float
    aop_deg: float
    validity: Invalid
    s3: float | None = None
    """None where it was not measured, and so are the next three."""
    dop: float | None = None
    ellipticity_deg: float | None = None
    handedness: int | None = None


@dataclass(frozen=True)
class Probe:
    x: int
    y: int
    frame_id: int
    method: str
    raw_value: float | None
    """In the frame's own units. None where there is no mosaic."""
    raw_angle_deg: int | None
    raw_colour: int | None
    """The index into `COLOURS` of this pixel's filter."""
    colours: tuple[ProbeReading, ...]
    """Red, green and blue; or grey; or nothing from a plain sensor."""
    total: ProbeReading | None
    """From the Stokes values summed over the colours."""
    validity: Invalid
    denoised: bool = False


def probe_pixel(
    frame: RawFrame, x: int, y: int, channels: Floats | None, method: str, flags: Bytes | None = None
) -> Probe:
    """`channels` are the pixel's own (4, C), as `method` made and flagged them. A plain sensor has none."""
    layout, pixel = frame.layout.cropped(x, y), Region(x, y, 1, 1)
    raw_value = frame.pixels[y, x].item()
    if channels is None:
        flags = validity_mask(frame, pixel, np.zeros((1, 1, 4, 1), np.float32), np.zeros((1, 1, 1), np.float32))
        return Probe(x, y, frame.frame_id, method, raw_value, None, None, (), None, Invalid(flags.item()))
    if flags is None:
        flags = validity_mask(frame, pixel, channels[None, None], stokes(channels[None, None])[0])[0, 0]
    angle_deg = ANGLES_DEG[layout.angle_indices(1, 1).item()]
    colour = layout.colour_indices(1, 1).item() if layout.colours == 3 else None
    probe = probe_channels(x, y, channels, flags, method)
    return replace(probe, frame_id=frame.frame_id, raw_value=raw_value, raw_angle_deg=angle_deg, raw_colour=colour)


def probe_channels(x: int, y: int, channels: Floats, flags: Bytes, method: str, s3: Floats | None = None) -> Probe:
    """From a pixel's (4, C) channels, and each colour's `Invalid` bits and S3, alone."""
    colours = tuple(
        _reading(channels[:, c], int(flag), None if s3 is None else s3[c : c + 1]) for c, flag in enumerate(flags)
    )
    # A colour without light adds nothing to the sum, which is too dark only if every colour is.
    shared = int(np.bitwise_and.reduce(flags)) & ~Invalid.IMPOSSIBLE
    shared |= int(np.bitwise_or.reduce(flags)) & (Invalid.CLIPPED | Invalid.DEFECTIVE | Invalid.MOVED)
    of_lit = int(np.bitwise_or.reduce(flags * (flags & np.uint8(Invalid.DARK) == 0)))
    shared |= of_lit & (Invalid.CUT_OFF | Invalid.UNDETERMINED)
    summed = channels.sum(axis=1, keepdims=True)
    s0, s1, s2 = stokes(summed)
    summed_s3 = None if s3 is None else s3.sum(keepdims=True)
    is_impossible = (
        np.hypot(s1, s2 if summed_s3 is None else np.hypot(s2, summed_s3)) > IMPOSSIBLE_DOLP * np.maximum(s0, 0)
    ).item()
    total = _reading(summed[:, 0], shared | (Invalid.IMPOSSIBLE if is_impossible else 0), summed_s3)
    return Probe(x, y, 0, method, None, None, None, colours, total, total.validity)


def _reading(intensities: Floats, flags: int, s3: Floats | None) -> ProbeReading:
    values = stokes(intensities[:, None])
    s0, s1, s2, dolp, aop_deg = (float(value[0]) for value in (*values, *dolp_and_aop(*values)))
    reading = ProbeReading(tuple(intensities.tolist()), s0, s1, s2, dolp, aop_deg, Invalid(flags))
    if s3 is None:
        return reading
    dop, ellipticity_deg = dop_of(*values, s3).item(), ellipticity_deg_of(values[1], values[2], s3).item()
    handedness = int(handedness_of(values[0], s3).item())
    return replace(reading, s3=s3.item(), dop=dop, ellipticity_deg=ellipticity_deg, handedness=handedness)
