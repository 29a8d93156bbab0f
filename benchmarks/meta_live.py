"""The frame rate of the live 4f view: RGB scenes of 256×256, with noise, decoding, scores and pictures.

The target is 15 frames a second on two cores. Run it on a quiet machine: python benchmarks/meta_live.py
"""

import argparse
import sys
import threading
import time

from polarlab.app.gui.workspaces.meta.pictures import sheet_of
from polarlab.app.workflows.meta.live import SimulationRequest
from polarlab.app.workflows.meta.live_worker import MetaWorker
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.metaoptics.design_file import load_design

DESIGNS = ("stage1-rgb-trained", "ordinary-light-rgb")
TARGET_HZ = 15
WARM_UP_FRAMES = 3


def measure(request, frames):
    """The wall and CPU seconds of a frame, through the worker that the window uses."""
    ready = threading.Semaphore(0)
    worker = MetaWorker(sheet_of, ready.release)

    def take(count):
        for _ in range(count):
            if not ready.acquire(timeout=120):
                sys.exit("The worker gave no frame.")
            if fault := worker.take().fault:
                sys.exit(fault)
        return time.perf_counter(), time.process_time()

    try:
        worker.ask(request)
        start, end = take(WARM_UP_FRAMES), take(frames)
    finally:
        worker.close()
    return [(after - before) / frames for before, after in zip(start, end, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", nargs="+", default=DESIGNS)
    parser.add_argument("--size", type=int, help="for a design that can be scaled")
    parser.add_argument("--frames", type=int, default=100)
    options = parser.parse_args()
    rates_hz = []
    for name in options.design:
        wall_s, cpu_s = measure(SimulationRequest(load_design(name), sensor_px=options.size), options.frames)
        print(f"{name} on {available_cores()} cores: {1 / wall_s:.1f} frames a second (target {TARGET_HZ})")
        print(f"Each frame takes {1000 * wall_s:.0f} ms, and {1000 * cpu_s:.0f} ms of CPU time")
        rates_hz.append(1 / wall_s)
    return 0 if min(rates_hz) >= TARGET_HZ else 1


if __name__ == "__main__":
    sys.exit(main())
