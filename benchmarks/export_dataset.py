"""Time and peak memory of `polarlab export-dataset`, for one full-size scene and for many tiny ones, on Linux.

python benchmarks/export_dataset.py [FOLDER]

The inputs are kept in FOLDER if one is named, so that two versions can be given the same ones.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import imagecodecs
import numpy as np

TINY_COUNTS, TINY_SIDE = (200, 2000), 32
# Unlike `ru_maxrss`, this peak is not inherited from the parent.
CHILD = """
import re, sys
from polarlab.app.cli.main import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def run(*arguments: object) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and megabytes at the peak."""
    start_s, used_s = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output([sys.executable, "-c", CHILD, *map(str, arguments)], stderr=subprocess.DEVNULL)
    used_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used_s
    return time.perf_counter() - start_s, used_s, int(printed.split()[-1]) * 1024 / 1e6


def tiny_scenes(folder: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    for number in range(0 if folder.exists() else count):
        (scene := folder / f"scene{number}").mkdir(parents=True)
        content = bytes(imagecodecs.png_encode(random.integers(20, 230, (TINY_SIDE, TINY_SIDE, 3), np.uint8)))
        for angle in (0, 45, 90, 135):
            (scene / f"{angle}.png").write_bytes(content)
    return folder


def export(dataset: Path, kind: str) -> str:
    with tempfile.TemporaryDirectory(dir=dataset.parent) as output:
        clock_s, used_s, peak_mb = run("export-dataset", dataset, "-o", output, "--format", kind, "--include-flagged")
        size_mb = sum(path.stat().st_size for path in Path(output).rglob("*")) / 1e6
    return f"{kind}: {clock_s:.1f} s ({used_s:.1f} s of processor), peak {peak_mb:.0f} MB, {size_mb:.0f} MB written"


def main(folder: Path) -> None:
    if not (full := folder / "full").exists():
        run("capture", "--simulate", "--size", "2448x2048", "--scenes", 1, "-o", full)
    export(tiny_scenes(folder / "tiny-1", 1), "tokyo")  # Compiling the kernels would raise the first figure.
    for kind in ("tokyo", "kaust", "mosaics"):
        print(f"One 2448×2048 scene, {export(full, kind)}", flush=True)
    for count in TINY_COUNTS:
        dataset = tiny_scenes(folder / f"tiny-{count}", count)
        print(f"{count} scenes of {TINY_SIDE}×{TINY_SIDE}, {export(dataset, 'tokyo')}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
