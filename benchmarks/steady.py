"""What Steady gains on a still scene, what it leaves behind moving things, and what it costs.

python benchmarks/steady.py

Fails unless a second of frames at 24 dB halves the error of DoLP, and an edge leaves no trail after two frames.
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polarlab import RawFrame, Region, Steadier, demosaic, steady
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.noise import IMX250

GAIN_DB, FRAMES, LEVEL = 24.0, 24, 0.2
BLACK, WHITE = 64, 4095
DEVIATION = float(IMX250.noise_at(GAIN_DB).variance(np.array(LEVEL, np.float32))) ** 0.5
MAX_TRAIL_DEVIATIONS = 0.1
Y, X = np.mgrid[:256, :384]


def exposed(light: Array, rng: np.random.Generator) -> RawFrame:
    well_e = IMX250.full_well_e / 10 ** (GAIN_DB / 20)
    electrons = rng.poisson(light * well_e) + rng.normal(0, IMX250.read_noise_e, light.shape)
    counts = np.clip(np.rint(BLACK + electrons / well_e * (WHITE - BLACK)), 0, WHITE)
    return RawFrame(counts.astype(np.uint16), IMX250MYR, WHITE, BLACK, gain_db=GAIN_DB)


def dolp_gains() -> list[float]:
    """On the simulated camera's scene, held still, against its true DoLP where the light is not marked."""
    camera, rng = SimulatedCamera(), np.random.default_rng(0)
    part = Region(900, 700, 640, 512)
    channels = np.maximum(camera.truth(camera.capture())[part.slices], 0) * 0.5
    camera.close()
    s1, s2 = channels[:, :, 0] - channels[:, :, 2], channels[:, :, 1] - channels[:, :, 3]
    truth = np.hypot(s1, s2) / (channels.sum(2) / 2)
    *_, frame = steady(exposed(IMX250MYR.mosaic(channels), rng) for _ in range(FRAMES))
    gains = []
    print("RMS error of DoLP   one frame  steadied  gain")
    for method in "bilinear", "wiener", "admm", "neural":
        images = [demosaic(each, method=method) for each in (frame.unsteadied(), frame)]
        valid = images[1].validity == 0
        before, after = (float(np.sqrt(np.mean((image.dolp - truth)[valid] ** 2))) for image in images)
        gains.append(before / after)
        print(f"{method:18} {before:10.4f} {after:9.4f} {gains[-1]:5.1f}")
    return gains


def trail(shape: Callable[[int], Array], contrast: float) -> float:
    """The mean error, in deviations of one frame's noise, where the light changed 2 to 6 frames ago."""
    rng = np.random.default_rng(1)
    *_, frame = steady(exposed(LEVEL + contrast * DEVIATION * shape(index), rng) for index in range(FRAMES + 8))
    last = FRAMES + 7
    errors = (frame.normalized() - LEVEL) / DEVIATION - contrast * shape(last)
    earlier = np.sign(sum(shape(last - age) - shape(last) for age in range(3, 7))) * (shape(last - 2) == shape(last))
    return float((errors * earlier)[earlier != 0].mean())


def kept(shape: Callable[[int], Array], contrast: float) -> float:
    """The share of a moving thing's contrast that is left where it now is."""
    rng = np.random.default_rng(2)
    *_, frame = steady(exposed(LEVEL + contrast * DEVIATION * shape(index), rng) for index in range(FRAMES + 8))
    return float(((frame.normalized() - LEVEL) / DEVIATION / contrast)[shape(FRAMES + 7) > 0].mean())


def cost_ms() -> float:
    rng, steadier, times_s = np.random.default_rng(3), Steadier(), []
    frames = [exposed(np.full((2048, 2448), LEVEL), rng) for _ in range(6)]
    for index in range(10):
        began_s = time.process_time()
        for frame in frames:
            steadier.push(replace(frame, frame_id=index))
        times_s.append((time.process_time() - began_s) / len(frames))
    return 1000 * statistics.median(times_s)


def main() -> int:
    gains = dolp_gains()
    contrasts = 0.5, 1, 2, 3, 10
    print("\ncontrast, in deviations of the noise", *(f"{each:6g}" for each in contrasts))
    trails = {}
    for speed in 1, 4:
        trails[speed] = [trail(lambda index, v=speed: 1.0 * (100 + v * index > X), each) for each in contrasts]
        print(f"trail of an edge at {speed} px a frame    ", *(f"{each:6.2f}" for each in trails[speed]))
    for width in 1, 3:
        lines = [kept(lambda i, w=width: 1.0 * ((X - 100 - 4 * i - Y // 3) // w == 0), each) for each in contrasts]
        print(f"contrast kept of a {width} px line        ", *(f"{each:6.2f}" for each in lines))
    print(f"\n{cost_ms():.1f} ms of one core for 2448×2048 samples")
    return int(min(gains) < 2 or max(abs(each[-1]) for each in trails.values()) > MAX_TRAIL_DEVIATIONS)


if __name__ == "__main__":
    sys.exit(main())
