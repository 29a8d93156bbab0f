"""How well an automatic bracket measures a simulated scene that spans 90 dB, and what merging costs.

python benchmarks/hdr.py

Fails unless each step's DoLP is within 0.01, measured and demosaiced, and the ramp shows no seam of that size.
"""

import sys
import time

import numpy as np

from polarlab import demosaic, measure, merge
from polarlab.app.workflows.live.saving.bracketing import take_bracket
from polarlab.drivers.simulated import sunlit
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR

WIDTH, HEIGHT, BAND_PX = 768, 256, 8
MAX_DOLP_ERROR = 0.01
# A shutter's timing and a lamp's flicker put the stated exposures this far off.
STATED_ERROR = 0.04


def main() -> int:
    worst = 0.0
    print("Worst error of DoLP   steps, measured  demosaiced  ramp  frames  merge, CPU s/MP")
    for layout in IMX250MYR, IMX250MZR:
        camera = SimulatedCamera(layout=layout, width=WIDTH, height=HEIGHT, scene=sunlit.sunlit(WIDTH, HEIGHT))
        frames = take_bracket(camera)
        camera.close()
        stated_s = [(frame.exposure_s or 0) * (1 + STATED_ERROR * (i % 2)) for i, frame in enumerate(frames)]
        started_s = time.process_time()
        merged = merge(frames, stated_s)
        cost_s = (time.process_time() - started_s) / merged.pixels.size * 1e6
        image, measured, demosaiced = demosaic(merged), 0.0, 0.0
        for index, dolp in enumerate(sunlit.STEP_DOLPS):
            region = sunlit.step_region(index, WIDTH, HEIGHT)
            found = measure(merged, region)
            measured = max(measured, np.inf if found.marks.any() else np.abs(found.dolp - dolp).max())
            s0, s1, s2 = (each[region.slices].mean((0, 1)) for each in (image.s0, image.s1, image.s2))
            demosaiced = max(demosaiced, np.abs(np.hypot(s1, s2) / s0 - dolp).max())
        ramp = image.dolp[5 * HEIGHT // 8 :].mean(0).reshape(-1, BAND_PX, image.colours).mean(1)
        seam = np.abs(ramp - sunlit.RAMP_DOLP).max()
        print(f"{layout!s:22}{measured:15.4f}{demosaiced:12.4f}{seam:8.4f}{len(frames):6}{cost_s:12.2f}")
        worst = max(worst, measured, demosaiced, seam)
    return int(worst > MAX_DOLP_ERROR)


if __name__ == "__main__":
    sys.exit(main())
