"""Each method's speed on 2448×2048 frames: beside the peers, beside the processor's limits, and as frames grow.

    pip install --no-deps polanalyser eari-demosaic matplotlib
    python benchmarks/demosaic/speed.py

Each goes from 8-bit raw to all channels, S0, DoLP and AoP. The frames are noisy, so ADMM cannot stop early.
The scaling part needs Linux and 4 GB of memory. It fails if time or working memory grows too fast.
"""

import argparse
import ctypes
import json
import re
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import processor_limits as limits

from polarlab.app.workflows.live.renderer import TileRenderer
from polarlab.app.workflows.live.view import TileRequest, View
from polarlab.processing import METHODS, RawFrame, demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.figures.views import channel_choices
from polarlab.processing.learning.scenes import generate_scenes
from polarlab.processing.products import ProductChoice

PARTS = ("colour", "mono", "quick", "scaling")
PEERS = ("polanalyser", "EARI")

# Working memory follows the size of a tile, so both are whole numbers of the largest. One has ten times the pixels.
SCALING_SIZES = (1664, 1536), (3328, 7680)
MAX_TIME_RATIO = 11
# Resident memory moves in pages of 2 MB, and threads reach their peaks together only now and then.
FLAT_MEMORY_RATIO, FLAT_MEMORY_SLACK_MB = 1.1, 20


def with_peer(raw, layout, peer):
    import polanalyser
    import pyeari

    if peer == "EARI":
        i90, i0, i45, i135 = pyeari.CEARI(raw, "RGGB") if layout.colours == 3 else pyeari.MEARI(raw)
        planes = [i0, i45, i90, i135]
    else:
        code = polanalyser.COLOR_PolarRGB if layout.colours == 3 else polanalyser.COLOR_PolarMono
        planes = polanalyser.demosaicing(raw, code)
    stokes = polanalyser.calcLinearStokes(planes, np.radians([0, 45, 90, 135]))
    with np.errstate(all="ignore"):
        return planes, stokes, polanalyser.cvtStokesToDoLP(stokes), polanalyser.cvtStokesToAoLP(stokes)


@cache
def noisy_strip(layout):
    light = np.hstack([layout.mosaic(scene[..., : layout.colours]) for scene in generate_scenes(13, seed=1)])
    return np.clip(np.random.default_rng(0).normal(255 * light, 1), 0, 255).astype(np.uint8)


def repeated(strip, width=2448, height=2048):
    return np.pad(strip, ((0, height - strip.shape[0]), (0, width - strip.shape[1])), "wrap")


def measure(run, raw):
    """The best time in seconds, and the peak of array memory in MB."""
    run(raw[:64, :64].copy())
    tracemalloc.start()
    run(raw)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times_s = []
    while len(times_s) < 2 or (len(times_s) < 10 and sum(times_s) < 3):
        times_s.append(limits.best_seconds(partial(run, raw), runs=1))
    return min(times_s), peak_mb


def against_limits(seconds, arithmetic_s, memory_s):
    kind, limit_s = ("arithmetic", arithmetic_s) if arithmetic_s > memory_s else ("memory", memory_s)
    return f"{limit_s / seconds:.0%} of the {kind} limit"


def race(layout, names):
    """Seconds by name."""
    raw, cores = repeated(noisy_strip(layout)), available_cores()
    runs = {name: partial(demosaic, layout=layout, method=name) for name in names}
    runs |= {name: partial(with_peer, layout=layout, peer=name) for name in names if name in PEERS}
    results = {name: measure(run, raw) for name, run in runs.items()}
    rate, fill_s = limits.multiply_adds_a_second(cores), limits.seconds_to_fill_outputs(raw.size, layout.colours, cores)
    print(f"\n{layout} on {cores} cores. Limits: {rate / 1e9:.0f} G multiply-adds/s; {fill_s:.3f} s to fill the output")
    peers = [peer for peer in PEERS if peer in results]
    print(f"{'':12}{'seconds':>9}", *(f"{'× ' + peer:>14}" for peer in peers), f"{'peak MB':>9}  multiply-adds a pixel")
    for name, (seconds, peak_mb) in results.items():
        ratios, bound = (f"{results[peer][0] / seconds:14.2f}" for peer in peers), ""
        if name in limits.MULTIPLY_ADDS_A_PIXEL:
            count = limits.MULTIPLY_ADDS_A_PIXEL[name](layout)
            bound = f"{count:7.0f}: {against_limits(seconds, count * raw.size / rate, fill_s)}"
        elif name not in PEERS:
            bound = "not counted"
        print(f"{name:12}{seconds:9.3f}", *ratios, f"{peak_mb:9.0f}", bound)
    return {name: seconds for name, (seconds, _) in results.items()}


def quick_path():
    """Frames take turns, so that each comes from memory and not from the cache."""
    frames = [RawFrame.from_array(repeated(noisy_strip(IMX250MYR)), IMX250MYR) for _ in range(24)]
    products = (*channel_choices(IMX250MYR), *map(ProductChoice, ("s0", "dolp", "aop")))
    view = View(tuple(TileRequest(product, 200, 170) for product in products))

    def render():
        return [TileRenderer(frame, frame.bounds).render(view)[0] for frame in frames]

    height, width, _ = render()[0].pixels.shape
    seconds = limits.best_seconds(render) / len(frames)
    arithmetic_s = limits.quick_path_multiply_adds(frames[0], width, height) / limits.multiply_adds_a_second(1)
    memory_s = frames[0].pixels.nbytes / limits.bytes_read_a_second()
    print(f"\nThe quick path, 15 tiles of {width}×{height} on one core: {1e3 * seconds:.2f} ms")
    print(f"Limits: {1e3 * arithmetic_s:.2f} ms to reduce the frame, {1e3 * memory_s:.2f} ms to read it")
    print(against_limits(seconds, arithmetic_s, memory_s))


def resident_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def give_back_free_memory():
    """Otherwise a small result would reuse the pages of the last, which a large one never can."""
    ctypes.CDLL(None).malloc_trim(0)


def time_and_working_memory(method, strip, size):
    """For a fresh process: the median seconds, and the peak of resident MB beyond input and output."""
    raw, times_s = repeated(strip, *size), []
    demosaic(raw[:64, :64], IMX250MYR, method)
    # A virtual machine is slow over memory that it has never used, which is no fault of the method's.
    limits.seconds_to_fill_outputs(raw.size, IMX250MYR.colours, 1, runs=1)
    give_back_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before_mb = resident_mb("VmRSS")
    # The best of many short runs would be luckier than that of a few long ones.
    while len(times_s) < 3 or sum(times_s) < 8:
        started_s = time.perf_counter()
        image = demosaic(raw, IMX250MYR, method)
        times_s.append(time.perf_counter() - started_s)
        if len(times_s) == 1:
            output_mb = sum(array.nbytes for array in (image.channels, image.s0, image.dolp, image.aop)) / 1e6
            working_mb = resident_mb("VmHWM") - before_mb - output_mb
        del image
        give_back_free_memory()
    return float(np.median(times_s)), working_mb


def scaling(methods):
    """Whether every method scales as it should."""
    print("\n{}×{} against {}×{}".format(*SCALING_SIZES[0], *SCALING_SIZES[1]))
    print(f"{'':12}{'seconds':>16}{'ratio':>7}{'working MB':>14}")
    passed = True
    for method in methods:
        demosaic(noisy_strip(IMX250MYR)[:64, :64], IMX250MYR, method)  # Compiling would leave memory to reuse.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            run = partial(time_and_working_memory, method, noisy_strip(IMX250MYR))
            (small_s, small_mb), (large_s, large_mb) = pool.map(run, SCALING_SIZES)
        faults = ["too slow"] * (large_s > MAX_TIME_RATIO * small_s)
        faults += ["memory grows"] * (large_mb > FLAT_MEMORY_RATIO * small_mb + FLAT_MEMORY_SLACK_MB)
        print(f"{method:12}{small_s:8.3f}{large_s:8.3f}{large_s / small_s:7.1f}{small_mb:7.0f}{large_mb:7.0f}", *faults)
        passed &= not faults
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", action="append", choices=PARTS, help="run only this; may be repeated")
    parser.add_argument("--method", action="append", choices=(*PEERS, *METHODS), help="time only this; may be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the seconds for the colour frame, by method")
    options = parser.parse_args()
    parts, names = options.part or PARTS, options.method or (*PEERS, *METHODS)
    if "colour" in parts or options.json:
        seconds = race(IMX250MYR, names)
        if options.json:
            options.json.write_text(json.dumps(seconds, indent=2) + "\n", "utf-8")
    if "mono" in parts:
        race(IMX250MZR, names)
    if "quick" in parts:
        quick_path()
    return int("scaling" in parts and not scaling([name for name in names if name in METHODS]))


if __name__ == "__main__":
    sys.exit(main())
