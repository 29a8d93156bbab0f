"""One frame of the live 4f view: a scene is imaged, decoded and scored."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from polarlab.app.workflows.meta.live_scenes import FileScene, SceneKind, StreamFrame, moving_scene
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.scoring import (
    DesignScores,
    SensorNoise,
    baseline_scores,
    expose,
    quick_scores,
    score,
)
from polarlab.processing.metaoptics.system import Coherence, System


@dataclass(frozen=True, eq=False)
class SimulationRequest:
    design: Design
    scene: SceneKind = SceneKind.SIMULATED
    file: FileScene | None = None
    scene_number: int = 0
    sensor_px: int | None = None
    """For a design that can be scaled. By default, and for the others, it is the design's own."""
    light: Coherence | None = None
    noise: SensorNoise | None = None
    """For both, None is what the design assumes."""
    paused: bool = False
    colour: int = 0
    """The wavelength to show. It, and what follows, only shape the pictures."""
    error_top: float = 0.25
    shows_optics: bool = False


@dataclass(frozen=True, eq=False)
class SimulatedExposure:
    design: Design
    system: System
    light: Coherence
    knows_s3: bool
    scene: Floats
    truth: Floats
    estimate: Floats
    """These three are (wavelengths, 4, side, side)."""
    image: Floats
    throughput: float
    scores: DesignScores
    baseline: DesignScores
    """Of the true S0 with zero polarization. While the scene moves, SSIM is too slow, and is NaN in both."""


class LiveSimulation:
    """Keeps what lasts from frame to frame. One thread uses it."""

    def __init__(self) -> None:
        self._tick = 0
        self._frame: StreamFrame | None = None
        self._scene_of = lru_cache(maxsize=1)(lambda source, side, colours: source.scene(side, colours))
        self._system = lru_cache(maxsize=2)(Design.system)

    def step(self, request: SimulationRequest, frame: StreamFrame | None = None) -> SimulatedExposure:
        """`frame` is the stream's newest."""
        design = request.design
        system = self._system(design, request.sensor_px if design.is_scalable else None)
        is_held = request.paused or request.scene is SceneKind.FILE
        self._tick += not is_held
        if not is_held or self._frame is None or request.scene is not SceneKind.STREAM:
            self._frame = frame
        scene, knows_s3 = self._scene(request)
        light = request.light or design.recipe.light
        with scipy.fft.set_workers(available_cores()):
            taken = expose(design, system, scene[None], light, noise=request.noise, seed=self._tick)
        truth, estimate = taken.truth[0], taken.estimate[0]
        scores = (score(estimate, truth), baseline_scores(truth)) if is_held else quick_scores(estimate, truth)
        return SimulatedExposure(
            design, system, light, knows_s3, scene, truth, estimate, taken.coded[0], taken.throughput, *scores
        )

    def _scene(self, request: SimulationRequest) -> tuple[Floats, bool]:
        side, colours = request.design.scene_px(request.sensor_px), len(request.design.recipe.wavelengths_um)
        if request.scene is SceneKind.SIMULATED:
            return np.ascontiguousarray(moving_scene(request.scene_number, self._tick, side, colours)), True
        if request.scene is SceneKind.FILE and request.file:
            return self._scene_of(request.file, side, colours), request.file.knows_s3
        if (frame := self._frame) is None:
            raise InputError("There is no stream. Choose a camera or files in the Live workspace.")
        return self._scene_of(frame, side, colours), False
