"""What calibration gains on a sensor with known faults, and what it costs a frame."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.flawed_sensor import FlawedSensor, edge_errors, errors


def main() -> None:
    for layout in ("imx250myr", "imx250mzr"):
        sensor = FlawedSensor(layout, (256, 272))
        for by_hand in (True, False):
            calibration = sensor.calibration(by_hand=by_hand)
            scenes = [(dolp, aop) for dolp in (0.1, 0.5, 1.0) for aop in (7, 52, 98, 171)]
            before = np.array([errors(sensor.frame(0.7, *scene), *scene) for scene in scenes])
            after = np.array([errors(calibration.apply(sensor.frame(0.7, *scene)), *scene) for scene in scenes])
            print(layout, "by hand" if by_hand else "known angles")
            print("  worst region DoLP, AoP°:", before.max(0)[:2].round(4), "->", after.max(0)[:2].round(4))
            print("  least fall of per-pixel RMS DoLP, AoP:", (before / after).min(0)[2:].round(1))
        for dolp in (0, 0.8):
            worst = np.max([edge_errors(sensor, calibration, slope, dolp) for slope in (0, 0.3, 1)], axis=0)
            print(f"  RMS sample error at edges, DoLP {dolp}: {worst[0]:.5f} -> {worst[1]:.5f}")

        maps = {name: np.tile(getattr(calibration, name), (8, 9)) for name in calibration.info.map_types}
        whole = replace(calibration, info=calibration.info.model_copy(update={"width": 2448, "height": 2048}), **maps)
        frame = sensor.frame(0.7, 0.5, 20)
        frame = replace(frame, pixels=np.tile(frame.pixels.astype(np.uint16), (8, 9)))
        times = []
        for _ in range(16):
            began = time.thread_time()
            whole.apply(frame)
            times.append(1e3 * (time.thread_time() - began))
        print(f"  2448×2048 on one core: median {np.median(times):.1f} ms, first frame {times[0]:.0f} ms")


if __name__ == "__main__":
    main()
