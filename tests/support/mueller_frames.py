"""Frames of a Mueller polarimeter, made with polanalyser's matrices and none of ours."""

import numpy as np
import polanalyser as pa

from polarlab import RawFrame
from polarlab.processing.core.layout import Layout

GEARED = [(5.0 * step, 25.0 * step % 180) for step in range(36)]
IDEAL = {"light_deg": (90,) * 3, "camera_deg": (90,) * 3, "axes_deg": (0, 0)}
IMPERFECT = {"light_deg": (80, 88, 100), "camera_deg": (100, 93, 81), "axes_deg": (2, -2)}


def plate(retardance_deg, axis_deg):
    return pa.retarder(np.radians(retardance_deg), np.radians(axis_deg))


def diattenuator(strength, axis_deg):
    root = np.sqrt(1 - strength**2)
    along = np.array([[1, strength, 0, 0], [strength, 1, 0, 0], [0, 0, root, 0], [0, 0, 0, root]])
    return pa.rotateMueller(along, np.radians(axis_deg)) / (1 + strength)


MIXED = np.diag([1, 0.8, 0.7, 0.6]) @ plate(50, 25) @ diattenuator(0.3, 70)


def field(matrix, height=32, width=32):
    return np.tile(matrix, (height, width, 1, 1)).astype(float)


def sweep(sample, layout="mono", pairs=GEARED, *, plates=IDEAL, light=0.8, analyser_deg=0, seed=None):
    """`sample` is (H, W, 4, 4), or a function of the frame's number. A seed adds a 12-bit sensor's noise."""
    layout, rng, frames = Layout.parse(layout), np.random.default_rng(seed), []
    for number, (first, second) in enumerate(pairs):
        matrices = sample(number) if callable(sample) else sample
        shape = matrices.shape[:2]
        angles = layout.angle_indices(*shape) if layout.is_polarized else np.zeros(shape, int)
        incoming = np.array([plate(each, first + plates["axes_deg"][0]) @ [1, 1, 0, 0] for each in plates["light_deg"]])
        passed = np.array([pa.polarizer(np.radians(45 * each + analyser_deg))[0] for each in range(4)])
        sensed = np.array([passed @ plate(each, second + plates["axes_deg"][1]) for each in plates["camera_deg"]])
        colours = layout.colour_indices(*shape)
        values = light * np.einsum("yxi,yxij,yxj->yx", sensed[colours, angles], matrices, incoming[colours])
        if seed is None:
            frames.append(RawFrame(np.minimum(values, 1).astype(np.float32), layout, 1.0))
        else:
            electrons = rng.poisson(np.maximum(values, 0) * 10_500) + rng.normal(0, 2.4, shape)
            counts = np.rint(electrons * 4095 / 10_500).clip(0, 4095).astype(np.uint16)
            frames.append(RawFrame(counts, layout, 4095.0))
    return frames


def errors(image, truth):
    """(H, W, C): of the worst normalized element."""
    truth = truth[:, :, None] if truth.ndim == 4 else truth
    normalized = image.mueller / np.maximum(image.mueller[..., :1, :1], 1e-9)
    return np.abs(normalized - truth / truth[..., :1, :1]).max(axis=(-2, -1))
