"""One frame of the live 4f view: a scene is imaged, decoded and scored."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from polarlab.app.workflows.meta.live_scenes import FileScene, SceneKind, StreamFrame, moving_scene
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.metaoptics.design import Design, ImagingSystem
from polarlab.processing.metaoptics.figure import Scales
from polarlab.processing.metaoptics.scoring import (
    DesignScores,
    Exposure,
    SensorNoise,
    baseline_scores,
    expose,
    quick_scores,
    score,
)
from polarlab.processing.metaoptics.system import Coherence

MOVING_METHOD = "wiener"
"""It keeps up with a stream, and leaves a quarter of the false polarization that interpolation does."""
_MAX_FRAMES_AT_ONCE = 2
_Taken = tuple[Floats, bool, Exposure]
"""The scene, whether its S3 is known, and its exposure."""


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
    bandwidth_nm: float | None = None
    """For a grating. By default it is the one that the design needs."""
    paused: bool = False
    field_px: int | None = None
    """The side of the square that is taken from the middle of a frame or file. None takes as much as there is."""
    colour: int = 0
    """The wavelength to show. It, and what follows, only shape the pictures."""
    polarized_top: float | None = None
    error_top: float | None = None
    """For both, None follows the scene."""
    shows_optics: bool = False


@dataclass(frozen=True, eq=False)
class SimulatedExposure:
    design: Design
    system: ImagingSystem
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
    scales: Scales
    is_held: bool
    method: str | None
    """What demosaiced the scene, where that is not the method of an export."""


class LiveSimulation:
    """Keeps what lasts from frame to frame. One thread uses it."""

    def __init__(self) -> None:
        self._tick = 0
        self._frame: StreamFrame | None = None
        self._request: SimulationRequest | None = None
        self._pool = ThreadPoolExecutor(_MAX_FRAMES_AT_ONCE, "metasurface-frame")
        self._ahead: deque[Future[_Taken]] = deque()
        self._scales: Scales | None = None
        self._scaled_for: object = None
        self._scene_of = lru_cache(maxsize=1)(lambda source, *how: source.scene(*how))
        self._in_light = lru_cache(maxsize=1)(Design.in_light)
        self._system = lru_cache(maxsize=2)(Design.system)

    def step(self, request: SimulationRequest, frame: StreamFrame | None = None) -> SimulatedExposure:
        """`frame` is the stream's newest."""
        design = request.design
        if design.grating and request.bandwidth_nm not in (None, design.recipe.bandwidth_nm):
            design = self._in_light(design, request.bandwidth_nm)
        system = self._system(design, request.sensor_px if design.is_scalable else None)
        if not request.paused or self._frame is None or request.scene is not SceneKind.STREAM:
            self._frame = frame
        stream = self._frame if request.scene is SceneKind.STREAM else None
        is_held = request.paused or not (request.scene is SceneKind.SIMULATED or (stream and stream.is_moving))
        self._tick += not is_held
        method = MOVING_METHOD if stream and not is_held and isinstance(stream.frame, RawFrame) else None
        light = request.light or design.recipe.light

        def take(tick: int, workers: int) -> _Taken:
            scene, knows_s3 = self._scene(request, tick, method)
            with scipy.fft.set_workers(workers):
                return scene, knows_s3, expose(design, system, scene[None], light, noise=request.noise, seed=tick)

        # The first frame of a request fills the caches that the others share.
        if request is self._request and request.scene is SceneKind.SIMULATED and not is_held:
            scene, knows_s3, taken = self._take_ahead(take)
        else:
            self._ahead.clear()
            scene, knows_s3, taken = take(self._tick, available_cores())
        self._request = request
        truth, estimate, image = taken.truth[0], taken.estimate[0], taken.coded[0]
        scores = (score(estimate, truth), baseline_scores(truth)) if is_held else quick_scores(estimate, truth)
        colour = min(request.colour, len(truth) - 1)
        # Scales outlast a change of design or noise, so that what it does can be seen.
        subject = request.scene, request.file, request.scene_number, request.field_px, light, colour
        held = self._scales if subject == self._scaled_for else None
        shown = slice(colour, colour + 1)
        self._scales, self._scaled_for = Scales.fitted(scene, image, truth[shown], estimate[shown], held), subject
        values = scene, truth, estimate, image, taken.throughput
        return SimulatedExposure(design, system, light, knows_s3, *values, *scores, self._scales, is_held, method)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _take_ahead(self, take: Callable[[int, int], _Taken]) -> _Taken:
        """A frame is many small steps that do not share cores well, so whole frames overlap instead."""
        while len(self._ahead) < min(available_cores(), _MAX_FRAMES_AT_ONCE):
            self._ahead.append(self._pool.submit(take, self._tick + len(self._ahead), 1))
        return self._ahead.popleft().result()

    def _scene(self, request: SimulationRequest, tick: int, method: str | None) -> tuple[Floats, bool]:
        side, colours = request.design.scene_px(request.sensor_px), len(request.design.recipe.wavelengths_um)
        if request.scene is SceneKind.SIMULATED:
            return np.ascontiguousarray(moving_scene(request.scene_number, tick, side, colours)), True
        if request.scene is SceneKind.FILE and request.file:
            return self._scene_of(request.file, side, colours, request.field_px, method), request.file.knows_s3
        if (frame := self._frame) is None:
            raise InputError("There is no stream. Choose a camera or files in the Live workspace.")
        return self._scene_of(frame, side, colours, request.field_px, method), False
