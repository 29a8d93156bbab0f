"""Times commands end to end, each in a process of its own. Peak memory is known on Linux only.

    python benchmarks/convert_speed.py batch      # eight full frames, against only writing as many bytes
    python benchmarks/convert_speed.py large      # one frame of 50 megapixels
    python benchmarks/convert_speed.py formats    # every format, small and full size, and reading it back
    python benchmarks/convert_speed.py commands   # the other commands

Files go to the temporary folder, or to a second argument. It imports nothing from Polarlab, so it times whichever
version `python` finds; what that version lacks is listed as refused. `batch` and `large` fail past their limits.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

SIZES = {"small": (160, 120), "full": (2448, 2048)}
LARGE = (8192, 6144)
MAX_BATCH_RATIO, MAX_LARGE_MB = 1.3, 1200
READING = "--layout imx250myr --bits 12"
CONVERT = f"convert {READING} --method wiener -o out"
NUMBERS = ["npz", "hdf5", "ome-tiff", "ome-zarr", "mat", "exr", "png16"]
VARIANTS = ["--products dolp", "--half", "--bin 2", "--compress", "--format hdf5 --compress"]
# Unlike `ru_maxrss`, this peak is not inherited from the parent.
CHILD = """
import pathlib, re, sys, time
from polarlab.app.cli.main import main
status, facts = main(sys.argv[1:]), pathlib.Path("/proc/self/status")
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", facts.read_text())[1] if facts.exists() else "nan")
sys.exit(status)
"""


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def run(command: str) -> Timing | None:
    """None if it fails."""
    start_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", CHILD, *command.split()], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"refused: {command}: {done.stderr.strip().splitlines()[-1][:100]}", flush=True)
        return None
    cpu_s, peak_kb = map(float, done.stdout.split()[-2:])
    return Timing(time.perf_counter() - start_s, cpu_s, peak_kb * 1024 / 1e6)


def show(command: str, label: str = "", *, fresh: bool = True) -> Timing | None:
    if fresh:
        shutil.rmtree("out", ignore_errors=True)
    if timing := run(command):
        figures = f"{timing.wall_s:6.2f} s {timing.cpu_s:6.2f} s of CPU {timing.peak_mb:5.0f} MB peak"
        print(f"{figures} {sum(output_sizes()) / 1e6:7.1f} MB out  {label or command}", flush=True)
    return timing


def output_sizes() -> list[int]:
    return [path.stat().st_size for path in Path("out").rglob("*") if path.is_file()]


def write_frame(name: str, size: tuple[int, int], seed: int = 0) -> None:
    """Smooth, partly polarized light with a sensor's noise, which decides how well it compresses."""
    x, y = (np.arange(side, dtype=np.float32) for side in size)
    light = 1500 + 900 * np.outer(np.cos(y / 57), np.sin(x / 91))
    light[::2, ::2] *= 0.7
    light[1::2, 1::2] *= 1.3
    light += np.random.default_rng(seed).standard_normal(light.shape, np.float32) * np.sqrt(0.4 * light)
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, light.astype(np.uint16))


def only_writing_s(sizes: list[int]) -> float:
    """One file after another, each flushed to the disk as an export is."""
    shutil.rmtree("out")
    Path("out").mkdir()
    content = np.random.default_rng(0).bytes(max(sizes))
    start_s = time.perf_counter()
    for number, size in enumerate(sizes):
        with Path("out", str(number)).open("wb") as file:
            file.write(memoryview(content)[:size])
            file.flush()
            os.fsync(file.fileno())
    return time.perf_counter() - start_s


def batch() -> bool:
    for number in range(8):
        write_frame(f"frames/{number}.tif", SIZES["full"], number)
    ratios = []
    for _ in range(3):
        if (timing := show(f"{CONVERT} frames", "eight full frames")) is None:
            return False
        writing_s = only_writing_s(output_sizes())
        ratios.append(timing.wall_s / writing_s)
        print(f"{writing_s:6.2f} s for only writing: ratio {ratios[-1]:.2f}", flush=True)
    print(f"Median ratio, start-up included: {statistics.median(ratios):.2f}")
    return statistics.median(ratios) <= MAX_BATCH_RATIO


def large() -> bool:
    write_frame("large.tif", LARGE)
    timing = show(f"{CONVERT} large.tif --products dolp")
    for options in ("--products dolp --format hdf5", "--format hdf5", "--bin 4"):
        show(f"{CONVERT} large.tif {options}")
    return timing is not None and not timing.peak_mb > MAX_LARGE_MB


def formats() -> bool:
    for name, size in SIZES.items():
        write_frame(f"{name}.tif", size)
        for format in NUMBERS:
            if show(f"{CONVERT} {name}.tif --format {format}", f"{name}: {format}"):
                export = max(Path("out").iterdir(), key=lambda path: path.suffix == ".json")
                show(f"verify {export}", f"{name}: {format}, verified", fresh=False)
        for options in ("--format figure", "--format mp4", *VARIANTS):
            show(f"{CONVERT} {name}.tif {options}", f"{name}: {options}")
    return True


def commands() -> bool:
    for command in ("--version", "devices", "calibrate list", "meta simulate -o out"):
        show(command)
    for name, (width, height) in SIZES.items():
        write_frame(f"{name}.tif", (width, height))
        region = f"--region 0,0,{width},{height}"
        for command in (
            f"convert {READING} {name}.tif -o out",
            f"measure {READING} {name}.tif --roi all=0,0,{width},{height}",
            f"record --camera sim --frames 4 {region} -o {name}-run.tif",
            f"verify {name}-run.tif",
            f"measure-views {name}-run.tif -o {name}-views.npz",
            f"record --camera sim-empty --frames 4 {region} -o {name}-empty.tif",
            f"measure-reference {name}-empty.tif -o {name}-empty.npz",
            f"measure-rotation {name}-run.tif --reference {name}-run.tif --roi 8,8,64,64",
            f"measure-birefringence {name}-run.tif --reference {name}-empty.npz --handedness right --roi 8,8,64,64",
            f"capture --simulate --scenes 1 --size {width}x{height} -o {name}-scenes",
            f"verify {name}-scenes",
            f"evaluate {name}-scenes --method wiener",
            f"export-dataset {name}-scenes -o out --format mosaics",
            f"train {name}-scenes -o {name}-model.npz --patches 1000 --rounds 1",
        ):
            show(command)
    return True


def main(part: str = "batch", place: str | None = None) -> int:
    before = Path.cwd()
    with tempfile.TemporaryDirectory(dir=place) as folder:
        os.chdir(folder)
        try:
            # The first run may compile kernels.
            write_frame("first.tif", SIZES["full"])
            run(f"{CONVERT} first.tif --products dolp")
            return int(not {each.__name__: each for each in (batch, large, formats, commands)}[part]())
        finally:
            os.chdir(before)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
