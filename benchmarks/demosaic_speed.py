"""Time and peak memory of each method on a 2448×2048 colour frame, beside the peers in the same run.

    pip install --no-deps polanalyser eari-demosaic matplotlib
    python benchmarks/demosaic_speed.py

Each goes from 8-bit raw to 12 channels, S0, DoLP and AoP. The frame is noisy, so ADMM cannot stop early.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import polanalyser
import pyeari

from polarlab.processing import METHODS, demosaic
from polarlab.processing.layout import IMX250MYR
from polarlab.processing.learning.scenes import generate_scenes


def peer_products(planes):
    stokes = polanalyser.calcLinearStokes(planes, np.radians([0, 45, 90, 135]))
    with np.errstate(all="ignore"):
        return planes, stokes, polanalyser.cvtStokesToDoLP(stokes), polanalyser.cvtStokesToAoLP(stokes)


def with_polanalyser(raw):
    return peer_products(polanalyser.demosaicing(raw, polanalyser.COLOR_PolarRGB))


def with_eari(raw):
    i90, i0, i45, i135 = pyeari.CEARI(raw, "RGGB")
    return peer_products([i0, i45, i90, i135])


def noisy_frame(width=2448, height=2048):
    strip = np.hstack([IMX250MYR.mosaic(scene) for scene in generate_scenes(20, seed=1)])
    light = np.tile(strip, (-(-height // 128), -(-width // strip.shape[1])))[:height, :width]
    return np.clip(np.random.default_rng(0).normal(255 * light, 1), 0, 255).astype(np.uint8)


def measure(run, raw):
    """The best time in seconds, and the peak of array memory in MB."""
    tracemalloc.start()
    run(raw)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times_s = []
    while len(times_s) < 2 or (len(times_s) < 10 and sum(times_s) < 3):
        started_s = time.perf_counter()
        run(raw)
        times_s.append(time.perf_counter() - started_s)
    return min(times_s), peak_mb


def main():
    raw = noisy_frame()
    runs = {"polanalyser": with_polanalyser, "EARI": with_eari}
    runs |= {method: partial(demosaic, layout=IMX250MYR, method=method) for method in METHODS}
    results = {name: measure(run, raw) for name, run in runs.items()}
    print(f"{'':12}{'seconds':>9}{'× polanalyser':>15}{'× EARI':>9}{'peak MB':>9}")
    for name, (seconds, peak_mb) in results.items():
        ratios = [results[peer][0] / seconds for peer in ("polanalyser", "EARI")]
        print(f"{name:12}{seconds:9.3f}{ratios[0]:15.2f}{ratios[1]:9.2f}{peak_mb:9.0f}")


if __name__ == "__main__":
    main()
