"""Frames in time, with photon noise that owes nothing to Polarlab's own model."""

import numpy as np

from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.files.recording.format import RecordedCamera, RecordingHeader
from polarlab.processing.files.recording.writer import RecordingWriter

Y, X = np.mgrid[:64, :96]


def lit(s0, dolp=0.0, aop_deg=0.0, shape=X.shape):
    """What each pixel of a Sony sensor sees, by Malus's law."""
    angles = np.tile([[90, 45], [135, 0]], (shape[0] // 2, shape[1] // 2))
    return s0 / 2 * (1 + dolp * np.cos(2 * np.radians(angles - aop_deg)))


def exposed(light, seed, *, gain_db=24, stated=True, black=64, white=4095):
    rng, well_e = np.random.default_rng(seed), 10_500 / 10 ** (gain_db / 20)
    electrons = rng.poisson(light * well_e) + rng.normal(0, 2.4, light.shape)
    counts = np.clip(np.rint(black + electrons / well_e * (white - black)), 0, white)
    pixels = counts.astype(np.uint8 if white == 255 else np.uint16)
    return RawFrame(pixels, IMX250MYR, white, black, 0.01, gain_db if stated else None, seed / 500, seed)


def still(count, light=None, first=0, **how):
    return [exposed(lit(0.4, 0.3) if light is None else light, seed, **how) for seed in range(first, first + count)]


def write_series(path, frames):
    camera = RecordedCamera(id="sim", name="Test", simulated=True, layout="imx250myr", sensor_size=(96, 64))
    writer = RecordingWriter(path, RecordingHeader(camera=camera))
    for frame in frames:
        writer.append(frame)
    writer.finish()
    return path
