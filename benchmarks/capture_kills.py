"""Kill `polarlab capture --simulate` at random moments, resume it, and check every scene that it had reported.

    python benchmarks/capture_kills.py [--kills 100] [--kinds hdr stokes mueller]

The kills are shared evenly among the kinds. Every fourth run is a retake.
Runs are forked from this process once it is warm, so Linux is needed.
"""

import argparse
import io
import math
import multiprocessing
import os
import random
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing.connection import Connection
from pathlib import Path

import cv2

from polarlab.app.cli.main import main as polarlab
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.plan import Plan

SCENES = 6


def capture(arguments: list[str], results: Path, started: Connection) -> None:
    with results.open("w") as sys.stdout, Path(os.devnull).open("w") as sys.stderr:
        started.send(True)
        sys.exit(polarlab(arguments))


def capture_arguments(folder: Path) -> list[str]:
    return ["capture", str(folder.parent / "plan.toml"), "--simulate", "--size", "96x72", "-o", str(folder)]


def run(folder: Path, options: list[str], kill_after_s: float | None) -> tuple[bool, list[str], float]:
    """Whether it was killed, the scenes that it reported, and the time that it ran."""
    context, results = multiprocessing.get_context("fork"), folder.with_suffix(".txt")
    arguments = [*capture_arguments(folder), *options]
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=capture, args=(arguments, results, sender))
    process.start()
    assert receiver.poll(120), "The capture did not start."
    began_s = time.monotonic()
    process.join(kill_after_s or 120)
    process.kill()
    process.join()
    killed = process.exitcode != 0
    assert process.exitcode in ((0, -9) if kill_after_s else (0,)), f"The capture ended with {process.exitcode}."
    return killed, [Path(line).name for line in results.read_text().splitlines()], time.monotonic() - began_s


def whole_scenes(folder: Path) -> dict[str, object]:
    """With the calibration's reference, if the kind has one."""
    scenes = list(map((dataset := Dataset(folder)).scene, dataset.stored_names)) if is_dataset(folder) else []
    assert not (problems := [problem for scene in scenes for problem in scene.problems()]), problems
    return {scene.name: scene.record for scene in scenes}


def kill_runs(kind: str, wanted: int, scratch: Path, rng: random.Random) -> None:
    plan = Plan.of({"kind": kind, "scenes": SCENES})
    plan.save(scratch / "plan.toml")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert not polarlab([*capture_arguments(scratch / "warm"), "--scenes", "1"])
    longest_s, whole = run(scratch / "timing", [], None)[2], len(plan.stored_names)
    kills = while_writing = datasets = 0
    while kills < wanted:
        datasets += 1
        folder, known = scratch / f"set-{datasets}", {}
        while kills < wanted and len(known) < whole:
            retaken = rng.choice(sorted(known)) if known and rng.random() < 0.25 else None
            options = ["--resume", *(["--retake", retaken] if retaken else [])]
            killed, reported, _ = run(folder, options, rng.uniform(0.001, 0.5 * longest_s))
            kills += killed
            while_writing += any(folder.glob(".staged-*"))
            now = whole_scenes(folder)
            assert {*known, *reported} <= set(now), "An accepted scene was lost."
            assert all(now[name] == record for name, record in known.items() if name != retaken), "One changed."
            known = now
        run(folder, ["--resume"], None)
        now = whole_scenes(folder)
        assert len(now) == whole
        assert known.items() <= now.items()
        assert not any(folder.glob(".staged-*"))
    print(f"{kind}: {kills} kills in {datasets} datasets, {while_writing} during a save: no scene lost or damaged.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--kinds", nargs="+", default=["rig"], choices=["rig", "mosaic", "hdr", "stokes", "mueller"])
    arguments, rng = parser.parse_args(), random.Random(0)
    cv2.setNumThreads(0)  # Its threads would not survive a fork.
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["POLARLAB_HOME"] = scratch
            kill_runs(kind, math.ceil(arguments.kills / len(arguments.kinds)), Path(scratch), rng)


if __name__ == "__main__":
    main()
