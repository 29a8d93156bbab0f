"""A grating camera on a bench, drawn without the product's optics: squares, Gaussian blur, and a sensor of any pose."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from polarlab.processing.core.frames import RawFrame
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design

STATES = {
    "H": (1, 1, 0, 0),
    "V": (1, -1, 0, 0),
    "D": (1, 0, 1, 0),
    "A": (1, 0, -1, 0),
    "R": (1, 0, 0, 1),
    "L": (1, 0, 0, -1),
}
LAMPS = {"H": 1.3, "V": 0.7, "D": 1.1, "A": 0.8, "R": 1.2, "L": 0.9}
_FINE = 4


@dataclass
class Bench:
    design: Design
    turn_deg: float = 1.3
    scale: float = 1.04
    shift_px: tuple = (7.3, -4.6)
    border_px: int = 50
    black: float = 64
    blur_px: float = 0.35
    bandwidth_nm: float = 0.0
    error: float = 0.12
    """Of the matrices as made, as a share of an image's throughput."""
    stray: float = 0.3
    """The brightness of the neighbouring orders, which a larger sensor sees too."""
    vignetting: float = 0.1
    seed: int = 0
    rng: np.random.Generator = field(init=False)

    def __post_init__(self):
        self.rng, self.geometry = np.random.default_rng(self.seed), self.design.grating.geometry
        designed = self.design.grating.matrices(0)
        self.matrices = designed + self.error * designed[..., :1] * self.rng.uniform(-1, 1, designed.shape)
        length = np.linalg.norm(self.matrices[..., 1:], axis=2, keepdims=True)
        self.matrices[..., 1:] *= np.minimum(self.matrices[..., :1] / length, 1)
        self.gain = 0.3 / designed[..., 0].max()

    def light(self, scene):
        """Of four Stokes values, or of (colours, 4, stop, stop) that are constant across each pixel."""
        geometry, scene = self.geometry, np.asarray(scene, np.float32)
        side, colours, pad = geometry.stop_px, len(self.matrices), 12
        scene = np.broadcast_to(scene[:, None, None] if scene.ndim == 1 else scene, (colours, 4, side, side))
        turn = cv2.getRotationMatrix2D((0, 0), self.turn_deg, self.scale)[:, :2]
        size = np.rint(np.abs(turn) @ geometry.sensor_shape[::-1]).astype(int) + 2 * self.border_px
        sensor, ramp = np.zeros(size[::-1], np.float32), np.linspace(-1, 1, side, dtype=np.float32)
        for colour, step in enumerate(geometry.steps_px):
            rows = dict(zip(geometry.orders, self.matrices[colour], strict=True))
            extra = [(0, 0), (1, 1), (1, 2)] if colours == 1 else [(2, 1), (-3, 1)]
            for index, order in enumerate([*rows, *extra]):
                row = rows.get(order, self.stray * self.matrices[colour, index % 4])
                image = np.tensordot(np.float32(row), scene[colour], 1) * (1 + self.vignetting * (index % 3 - 1) * ramp)
                fine = np.pad(image, pad).repeat(_FINE, 0).repeat(_FINE, 1)
                smear = step * order * self.bandwidth_nm / 2.355 / (1000 * geometry.wavelengths_um[colour])
                down, across = np.hypot(smear, self.blur_px) * _FINE
                fine = cv2.GaussianBlur(fine, (0, 0), sigmaX=across, sigmaY=down)
                middle = (
                    geometry.zero_order_px + step * order + (geometry.scene_px - np.array(geometry.sensor_shape)) / 2
                )
                middle = turn @ middle[::-1] + (size - 1) / 2 + self.shift_px
                reach = int(np.abs(turn).sum(1)[0] * (side / 2 + pad)) + 1
                low, high = np.clip([middle.astype(int) - reach, middle.astype(int) + reach], 0, size)
                if (high > low).all():
                    offset = _FINE * (middle - low + 0.5) - 0.5 - turn.sum(1) * (len(fine) - 1) / 2
                    seen = cv2.warpAffine(fine, np.c_[turn, offset], (_FINE * (high - low)).tolist())
                    sensor[low[1] : high[1], low[0] : high[0]] += cv2.resize(
                        seen, (high - low).tolist(), interpolation=cv2.INTER_AREA
                    )
        return self.gain * sensor

    def counts(self, light):
        noisy = light + np.sqrt(np.maximum(light, 0) / 40_000 + 0.001**2) * self.rng.standard_normal(light.shape)
        return np.rint(self.black + 4000 * noisy).clip(0, 4095).astype(np.uint16)

    def frame(self, scene):
        """It does not state its black level."""
        return as_frame(self.counts(self.light(scene)))

    def six(self, states=STATES):
        return {name: self.frame(LAMPS[name] * np.array(state)) for name, state in states.items()}


def small_design(name="ordinary-light", scene_px=64):
    """A shipped supercell behind shorter lenses."""
    design = load_design(name)
    recipe = design.recipe.model_copy(update={"sensor_px": scene_px})
    return replace(design, recipe=recipe, grating=replace(design.grating, geometry=recipe.geometry))


def as_frame(counts):
    return RawFrame.from_array(counts, "mono", white_level=4095)
