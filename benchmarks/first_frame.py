"""The time from starting Polarlab to the first frame of the simulated camera on screen.

The first start compiles kernels, and is reported apart. Name a command to time another install, such as a bundle:

    xvfb-run -s "-screen 0 1366x768x24" python benchmarks/first_frame.py [COMMAND...]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

FIRST_FRAME = "The first frame is on screen."
TARGET_S = 3.0
DEADLINE_S = 300.0


def start(command, home, linger_s):
    """Wall and processor seconds until the log reports a painted frame."""
    log = home / "logs" / "polarlab.log"
    log.unlink(missing_ok=True)
    settings = {"POLARLAB_HOME": str(home), "POLARLAB_SIMULATOR_PRODUCERS_ONLY": "1", "POLARLAB_SERIAL_PORTS": "none"}
    started_s = time.perf_counter()
    with psutil.Popen(command, env=os.environ | settings, stdin=subprocess.DEVNULL) as process:
        try:
            while not (log.exists() and FIRST_FRAME in log.read_text("utf-8", "replace")):
                if process.poll() is not None or time.perf_counter() - started_s > DEADLINE_S:
                    sys.exit("No frame was shown.")
                time.sleep(0.01)
            wall_s = time.perf_counter() - started_s
            processor_s = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
            time.sleep(linger_s)
        finally:
            if process.poll() is None:
                for each in (*process.children(recursive=True), process):
                    each.terminate()
    return wall_s, processor_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", nargs="*", default=[sys.executable, "-P", "-m", "polarlab.app"])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        print(f"First start: {start(arguments.command, Path(home), linger_s=5)[0]:.2f} s", flush=True)
        wall_s, processor_s = zip(
            *(start(arguments.command, Path(home), 0) for _ in range(arguments.runs)), strict=True
        )
    print(
        f"Later starts: median {statistics.median(wall_s):.2f} s, from {min(wall_s):.2f} to {max(wall_s):.2f} s "
        f"(target {TARGET_S:.0f} s), with {statistics.median(processor_s):.2f} s of processor time"
    )


if __name__ == "__main__":
    main()
