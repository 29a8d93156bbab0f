"""A scene that no one exposure can hold: from a glint of sun to deep shade, 90 dB below it."""

import numpy as np

from polarlab.drivers.simulated.optics import linear_light
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.core.region import Region

SUNLIT = "sunlit"
"""A simulated capture shows it for a scene with this name or tag."""

BRIGHTEST_S0 = 250.0
SPAN_DB = 90.0
STEP_DOLPS = (0.8, 0.1, 0.45, 0.0, 0.6, 0.3)
STEP_AOPS_DEG = (20.0, 75.0, 130.0, 0.0, 160.0, 50.0)
"""Of the steps in the upper half, from the brightest, on the left."""
RAMP_DOLP, RAMP_AOP_DEG = 0.5, 110.0
"""Of the lower half, which fades smoothly over the same span. Any seam between exposures shows there."""


def step_region(index: int, width: int, height: int) -> Region:
    """The middle of a step."""
    across = width / len(STEP_DOLPS)
    return Region(round((index + 0.25) * across), height // 8, round(across / 2), height // 4)


def sunlit(width: int, height: int) -> Scene:
    """White in every part, and sharp: a lens's glare is left out, since it would belong to the truth."""
    across = np.clip((np.arange(-1, width + 1) + 0.5) / width, 0, 1)
    step = np.minimum((across * len(STEP_DOLPS)).astype(int), len(STEP_DOLPS) - 1)
    steps = linear_light(np.array(STEP_AOPS_DEG)[step], np.array(STEP_DOLPS)[step])
    steps = steps * 10 ** (-SPAN_DB / 20 * step / (len(STEP_DOLPS) - 1))
    ramp = np.outer(linear_light(RAMP_AOP_DEG, RAMP_DOLP), 10 ** (-SPAN_DB / 20 * across))
    upper = np.arange(-1, height + 1)[:, None] < height // 2
    shapes = np.where(upper, steps[:, None], ramp[:, None])
    return Scene.of_shapes(shapes, BRIGHTEST_S0 * np.repeat(np.eye(3)[..., None], 3, 2))
