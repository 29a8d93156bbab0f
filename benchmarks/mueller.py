"""The Mueller reduction on 36 full frames: its time beside polanalyser's, and the memory that the command needs.

python benchmarks/mueller.py speed [--size 2448x2048] [--layouts mono,imx250mzr,imx250myr] [--repeats 3]
python benchmarks/mueller.py memory [--size 2448x2048] [--layouts ...]

Both programs start from the same 12-bit frames in memory, and polanalyser demosaics a mosaic with its bilinear method.
It would need over 30 GB for 144 whole colour images, so it gets mosaics in strips. Its matrices make the frames.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polanalyser as pa
import psutil
import tifffile

from polarlab import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.polarimetry.mueller import decompose, mueller_angles, reduce_mueller

PAIRS = mueller_angles(36)
SAMPLE = np.diag([1, 0.8, 0.7, 0.6]) @ pa.retarder(0.9, 0.4)
STRIP_ROWS = 256


def optics(layout: Layout) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each frame, and within it each analyser."""
    angles = np.radians([0, 45, 90, 135] if layout.is_polarized else [0])
    generators = [2 * pa.qwp(first) @ pa.polarizer(0) for first, _ in np.radians(PAIRS) for _ in angles]
    return generators, [pa.polarizer(angle) @ pa.qwp(second) for _, second in np.radians(PAIRS) for angle in angles]


def frames_of(sample: np.ndarray, layout: Layout, width: int, height: int) -> list[np.ndarray]:
    levels = np.reshape([(a @ sample @ g)[0, 0] for g, a in zip(*optics(layout), strict=True)], (len(PAIRS), -1))
    angles = layout.angle_indices(height, width) if layout.is_polarized else np.zeros((height, width), int)
    rng, light, frames = np.random.default_rng(0), np.linspace(0.5, 0.8, width, dtype=np.float32), []
    for each in levels.astype(np.float32):
        values = each[angles] * light
        values += np.sqrt(np.abs(values) / 10_500) * rng.standard_normal(values.shape, np.float32)
        frames.append(np.rint(4095 * values.clip(0, 1)).astype(np.uint16))
    return frames


def theirs(frames: list[np.ndarray], layout: Layout) -> np.ndarray:
    """The mean matrix of its last strip."""
    if not layout.is_polarized:
        return pa.calcMueller(frames, *optics(layout))[-8:].mean((0, 1))
    code = pa.COLOR_PolarRGB if layout.colours == 3 else pa.COLOR_PolarMono
    for top in range(0, len(frames[0]), STRIP_ROWS):
        images = [image for frame in frames for image in pa.demosaicing(frame[top : top + STRIP_ROWS], code)]
        matrices = pa.calcMueller(images, *optics(layout))
    return matrices[4:12].reshape(-1, 4, 4).mean(0)


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds on the clock, of all cores together, and of those in the system, which go mostly on fresh memory."""
    start = time.perf_counter(), time.process_time(), os.times().system
    work()
    return np.subtract((time.perf_counter(), time.process_time(), os.times().system), start)


def speed(layout: Layout, width: int, height: int, repeats: int) -> None:
    frames = frames_of(SAMPLE, layout, width, height)
    raw = [RawFrame(each, layout, 4095.0) for each in frames]
    corner = reduce_mueller([RawFrame(each[:64, :64], layout, 4095.0) for each in frames], PAIRS)
    decompose(corner)
    peer = theirs([each[:64, :64].copy() for each in frames], layout)
    mean = corner.mueller.mean((0, 1, 2))
    runs = [(timed(lambda: reduce_mueller(raw, PAIRS)), timed(lambda: theirs(frames, layout))) for _ in range(repeats)]
    ours, peers = np.min(runs, axis=0)
    image = reduce_mueller(raw, PAIRS)
    print(
        f"{layout}: Polarlab {ours[0]:.2f} s ({ours[1]:.2f} s of CPU, {ours[2]:.2f} in the system), "
        f"polanalyser {peers[0]:.2f} s ({peers[1]:.2f}, {peers[2]:.2f}): "
        f"{peers[0] / ours[0]:.1f} times as fast ({peers[1] / ours[1]:.1f}). Means differ by "
        f"{np.abs(mean / mean[0, 0] - peer / peer[0, 0]).max():.4f}. "
        f"Decomposition {timed(lambda: decompose(image))[1]:.2f} s of CPU."
    )


def memory(layout: Layout, width: int, height: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, sample in {"air": np.eye(4), "sample": SAMPLE}.items():
            (Path(folder) / name).mkdir()
            for (first, second), frame in zip(PAIRS, frames_of(sample, layout, width, height), strict=True):
                tifffile.imwrite(Path(folder) / name / f"{first:g}_{second:g}.tif", frame)
        command = ["measure-mueller", "sample", "--air", "air", "-o", "m.npz", "--layout", layout.name, "--bits", "12"]
        child, peak = psutil.Popen([sys.executable, "-m", "polarlab", *command], cwd=folder, stdout=subprocess.PIPE), 0
        while child.poll() is None:
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
        if child.returncode:
            sys.exit("The command failed.")
        print(f"{layout}: {peak / 1e9:.2f} GB at most, with air. {child.stdout.read().decode().splitlines()[-1]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("speed", "memory"))
    parser.add_argument("--size", default="2448x2048")
    parser.add_argument("--layouts", default="mono,imx250mzr,imx250myr")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for text in arguments.layouts.split(","):
        size = map(int, arguments.size.split("x"))
        if arguments.what == "speed":
            speed(Layout.parse(text), *size, arguments.repeats)
        else:
            memory(Layout.parse(text), *size)
