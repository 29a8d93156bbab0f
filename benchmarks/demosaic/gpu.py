"""Check the GPU path against the CPU, and time both on 2448×2048 frames. It takes about three minutes.

    python benchmarks/demosaic/gpu.py [--size 2448x2048] [--repeats 5]

"Everything" goes from 12-bit raw to all channels, S0, DoLP and AoP in the computer's memory. The next two
columns are what a zoomed-out live view fetches: the channels at a quarter and at half size, with their marks. The last
is everything for 1024×640 pixels at 1:1.
It fails if the GPU scores more than 0.05 dB away from the CPU, or differs from it by more than rounding allows.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from polarlab.processing import Layout, NoiseLevel, RawFrame, Region, demosaic
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.demosaic.agreement import disagreement, trial_scene
from polarlab.processing.demosaic.reduced import demosaic_reduced
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.adapter import find_gpu
from polarlab.processing.gpu.networks import StoredNetwork
from polarlab.processing.gpu.sessions import close_sessions
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.noise import IMX250

WHITE = 4095
ZOOMED = Region(32, 32, 1024, 640)


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    """The median, of work that has run before."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.0f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def compare(method: str, layout: Layout, noise: NoiseLevel | None, size: tuple[int, int], repeats: int) -> str | None:
    """Print one row, and return the fault if there is one."""
    exact, truth = trial_scene(layout, size, noise)
    frame = RawFrame.from_array(np.rint(exact.pixels.clip(0, 1) * WHITE).astype(np.uint16), layout, white_level=WHITE)
    on_cpu, on_gpu = (partial(demosaic, frame, method=method, noise=noise, device=one) for one in ("cpu", "gpu"))
    # Every row and column of a block is among those kept.
    cpu, truth = on_cpu().channels[::3, ::3], truth[::3, ::3]
    started = time.perf_counter()
    gpu = on_gpu().channels[::3, ::3]
    first_ms = 1000 * (time.perf_counter() - started)
    times = [milliseconds(on_cpu, 1 + repeats // 4), first_ms, milliseconds(on_gpu, repeats)]
    for shrink in (4, 2):
        close_sessions()
        view = partial(demosaic_reduced, frame, method, frame.bounds, shrink, noise=noise, device="gpu")
        view()
        times.append(milliseconds(view, repeats))
    zoomed = partial(on_gpu, region=ZOOMED.intersection(frame.bounds))
    zoomed()
    times.append(milliseconds(zoomed, repeats))
    close_sessions()
    change_db = 10 * np.log10(np.square(cpu - truth).mean(dtype=float) / np.square(gpu - truth).mean(dtype=float))
    sensor, differences = "colour" if layout.colours == 3 else "mono", np.abs(gpu - cpu)
    shown = f"{change_db:+.4f}", f"{np.median(differences):.0e}", f"{np.mean(differences > 1e-4):.1%}"
    row(method, sensor, "24 dB" if noise else "none", *shown, *times)
    return disagreement(method, cpu, gpu, truth)


def compare_decoder(name: str, repeats: int) -> None:
    design = load_design(name)
    network, side = StoredNetwork(design.decoder_onnx), design.recipe.sensor_px
    inputs = {"image": np.random.default_rng(1).random((1, side, side), np.float32)}
    runs = [partial(network.run, "stokes", inputs, device) for device in ("cpu", "gpu")]
    cpu, gpu = (run() for run in runs)
    difference = np.abs(gpu - cpu).max() / np.abs(cpu).max()
    row(name, side, f"{difference:.0e}", *(f"{milliseconds(run, repeats):.1f}" for run in runs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="2448x2048", help="a smaller one suits a software driver")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    width, height = map(int, arguments.size.split("x"))
    print(f"{find_gpu()}, and {available_cores()} cores. Times are in ms.\n")
    agreement = "PSNR against the CPU's, dB", "Median difference", "Over 1e-4"
    views = "View at ¼", "View at ½", "Part at 1:1"
    row("Method", "Sensor", "Noise", *agreement, "CPU", "GPU, first frame", "Everything", *views)
    faults = [
        compare(method, layout, noise, (width, height), arguments.repeats)
        for method in ("neural", "neural-large", "admm")
        for layout in (IMX250MYR, IMX250MZR)
        for noise in (None, IMX250.noise_at(24))
    ]
    print()
    row("Decoder", "Side", "Largest difference", "CPU", "GPU")
    for name in "stage1-rgb-trained", "stage2-rgb-trained":
        compare_decoder(name, arguments.repeats)
    for fault in filter(None, faults):
        print(fault, file=sys.stderr)
    return 1 if any(faults) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GpuError as error:
        sys.exit(str(error))
