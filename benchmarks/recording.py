"""Recording 2448×2048 8-bit frames at 75 a second, with the real window's preview on, beside the disk's own speed.

The camera is in a process of its own, as a real one is. It hands out fresh copies of prepared frames, and loses those
not fetched before as many buffers as the driver asks for overflow.
Run it on a quiet machine, on a desktop or with: xvfb-run -s "-screen 0 1366x768x24" python benchmarks/recording.py
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import prepared_camera
from prepared_camera import HEIGHT, RATE_HZ, WIDTH

from polarlab.app.gui.main import run_events, running, start_application, wait_until_filled
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.workflows.live.sources import Source
from polarlab.drivers.camera import CameraInfo
from polarlab.drivers.genicam.hosting import process
from polarlab.drivers.genicam.hosting.camera import HostedCamera
from polarlab.drivers.genicam.sighting import CameraIdentity
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.files.recording.reader import Recording


def open_prepared():
    process.CHILD_ARGUMENTS = (prepared_camera.__file__,)
    return HostedCamera(Path("prepared"), CameraIdentity("Prepared", ""), CameraInfo("", "Prepared", IMX250MYR, 0, 0))


def disk_bytes_per_s(folder, frames):
    """Plain writes of as many bytes as the recording has, until they are on the disk."""
    path, block = folder / "plain.bin", os.urandom(WIDTH * HEIGHT)
    began_s = time.perf_counter()
    with path.open("wb") as file:
        for _ in range(frames):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    elapsed_s = time.perf_counter() - began_s
    path.unlink()
    return frames * len(block) / elapsed_s


def measure(window, folder, duration_s):
    due = round(duration_s * RATE_HZ)
    disk = disk_bytes_per_s(folder, due)
    live = window.workspace(LiveWorkspace)
    window.resize(1366, 768)
    window.show()
    window.services.session.open(Source("prepared", "Prepared frames", open_prepared, simulated=True))
    wait_until_filled(window)

    bar, previews = live.record_bar, set()
    bar.limit_box.setCurrentIndex(bar.limit_box.findData("duration"))
    bar.duration_box.setValue(duration_s)
    began_s = time.perf_counter()
    bar.record_action.trigger()
    if (recorder := bar.recorder) is None:
        raise window.banner.error
    while not recorder.status().done:
        run_events(0.02)
        if recorder.accepting:
            previews.add(live.state.frame.frame_id)
    elapsed_s, status = time.perf_counter() - began_s, recorder.status()
    if status.failure:
        sys.exit(status.failure)
    with Recording(recorder.path) as recording:
        stored = sum(frame.pixels.nbytes == WIDTH * HEIGHT for frame in recording)
    speed, unexplained = stored * WIDTH * HEIGHT / elapsed_s, due - stored - status.losses.total
    print(f"Due: {due} frames of {WIDTH}×{HEIGHT} in {duration_s:g} s ({RATE_HZ * WIDTH * HEIGHT / 1e6:.0f} MB/s)")
    print(f"Stored and read back: {stored}. Lost: {str(status.losses) or 'none'}. Unexplained: {unexplained}")
    print(f"Recorded at {speed / 1e6:.0f} MB/s, the last sync included: {speed / disk:.0%} of the disk's speed")
    print(f"The disk alone: {disk / 1e6:.0f} MB/s")
    print(f"Preview: {len(previews) / duration_s:.1f} frames/s")
    print("Target: nothing lost, or 80% of the disk's speed with every loss explained")
    return unexplained == 0 and (status.losses.total == 0 or speed >= 0.8 * disk)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--folder", type=Path, help="On the disk to measure; it needs 0.4 GB for each second.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as home:
        os.environ["POLARLAB_HOME"] = home
        start_application()
        window = MainWindow(remember=False)
        try:
            with running(window):
                return 0 if measure(window, Path(home), options.seconds) else 1
        finally:
            window.shut_down()


if __name__ == "__main__":
    sys.exit(main())
