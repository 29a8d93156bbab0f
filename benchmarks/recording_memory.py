"""Peak memory for 10 and for 1,000 frames, in `polarlab record` and in playback through the live views.

Each case runs in a process of its own. It needs Linux or macOS.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTS = (10, 1000)
REGION = "0,0,640,512"


def record(path, frames):
    from polarlab.app.cli.main import main

    settings = ["--region", REGION, "--pixel-format", "BayerRG8", "--frame-rate", "75", "--exposure-ms", "4"]
    if main(["record", "--camera", "sim", *settings, "--frames", str(frames), "-o", path, "--overwrite"]):
        sys.exit(1)


def playback(path, frames):
    """Every frame is painted in turn, as it is while playing."""
    from polarlab.app.workflows.live.playlist import Playlist
    from polarlab.app.workflows.live.session import LiveSession
    from polarlab.app.workflows.live.view import TileRequest, View
    from polarlab.processing.products import ProductChoice

    with LiveSession() as session:
        session.set_view(View(tuple(TileRequest(ProductChoice(each), 200, 160) for each in ("s0", "dolp"))))
        session.play(Playlist.of_paths([Path(path)]))
        session.change_playback(speed=1e-6)
        session.resume()
        for position in range(frames):
            session.seek(position)
            session.wait_until(lambda state, at=position: state.tiles and state.shown.position == at, 300)


def peak_mb(case, path, frames):
    command = [sys.executable, __file__, "--case", case, str(path), str(frames)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs=3, help=argparse.SUPPRESS)
    if case := parser.parse_args().case:
        {"record": record, "playback": playback}[case[0]](case[1], int(case[2]))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
        return 0
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for case in ("record", "playback"):
            peak_mb(case, Path(folder) / "warm.tif", 2)  # Compiling kernels takes memory, but only once.
            few, many = (peak_mb(case, Path(folder) / f"{count}.tif", count) for count in COUNTS)
            ratios.append(many / few)
            print(f"{case}: {few:.0f} MB for {COUNTS[0]} frames, {many:.0f} MB for {COUNTS[1]}: {many / few:.3f}×")
    print("Target: 0.9× to 1.1×")
    return 0 if all(abs(ratio - 1) <= 0.1 for ratio in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
