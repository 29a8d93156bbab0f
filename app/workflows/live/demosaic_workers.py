"""The slow work of the live view, in its order of precedence: what is visible, the loupe, and a held frame's rest."""

import math
import time
from dataclasses import replace
from threading import Event
from typing import Any

from polarlab.app.workflows.live.auto import SpeedTrial
from polarlab.app.workflows.live.inputs import Inputs, Picture, recipes_of
from polarlab.app.workflows.live.open_source import OpenSource, ViewWorker
from polarlab.app.workflows.live.preview_worker import probe_parts
from polarlab.app.workflows.live.renderer import TileRenderer
from polarlab.app.workflows.live.solved import Solved, unsolved, work_of
from polarlab.app.workflows.live.view import LoupeRequest, TileRequest
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import available_cores, split_into_tiles
from polarlab.processing.figures.views import Side
from polarlab.processing.images.items import layout_of, polarized_mosaic
from polarlab.processing.products import ProductChoice

# A held frame is refined in pieces of this size for each pair of cores: large enough that margins cost little, and
# small enough that a pan or a zoom soon gets its turn.
_PIECE_WIDTH, _PIECE_HEIGHT = 832, 1024

# The cores that the camera and the window are taken to need, and the share of one that the loupe gets in any case.
_RESERVED_CORES, _MIN_LOUPE_SHARE = 0.7, 0.05

_TRIAL_SIDE, _TRIAL_RUNS = 160, 3
# The share of a trial's time that goes to the method in use, if that never pauses. Taking its place wins this back.
_YIELDED_SHARE = 0.3


def _threads(source: OpenSource) -> int | None:
    return 1 if source.spares_processor else None


def _piece_width() -> int:
    return _PIECE_WIDTH * math.ceil(available_cores() / 2)


def _frame_s(source: OpenSource, job: Inputs, solving_s: float) -> float:
    """A camera's frame is painted while the next is solved, but playback reads the next only after that."""
    return solving_s + source.painting_s if job.shown else max(solving_s, source.painting_s)


class VisibleWorker(ViewWorker[Picture]):
    """Solves what is on screen, while the preview paints the frame before."""

    def __init__(self, source: OpenSource) -> None:
        super().__init__(source, "Demosaicing")

    def settings_in(self, inputs: Inputs) -> object:
        return (recipes_of(inputs.solved), inputs.visible, inputs.held) if inputs.solved else None

    def frames_in(self, inputs: Inputs) -> object:
        return (inputs.frame, inputs.refinements) if inputs.solved else None

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        # A newer frame or a pan is no reason to stop, or a slow method would never finish. Zooming far in is.
        is_too_large = work_of(job.visible) > max(4 * work_of(now.visible), _PIECE_WIDTH**2)
        is_unwanted = not now.may_show(job.frame, job.solved) or (now.held and job.solved != now.solved)
        return bool(job.solved) and (is_unwanted or is_too_large or self._is_overdue(now))

    def follow(self, now: Inputs) -> None:
        if self.running and now.picture and now.picture.frame is not now.frame and self._is_overdue(now):
            self.source.inputs = replace(now, picture=None)
        super().follow(now)

    def _is_overdue(self, now: Inputs) -> bool:
        """A second method was named, so it is waited for."""
        return Side.SECOND not in now.solved and self.running_s > self.source.auto.patience_s

    def show(self, picture: Picture | None) -> None:
        if picture or (self.fault and self.source.inputs.picture):
            self.source.change_inputs(picture=picture)

    def work(self, job: Inputs, cancel: Event) -> Picture | None:
        frame, region = polarized_mosaic(job.frame), job.visible
        if frame is None or not job.solved:
            return None
        missing = sum(piece.area for solved in job.solved.values() for piece in solved.missing(region))
        if job.held and missing > len(job.solved) * _piece_width() * _PIECE_HEIGHT:
            return None  # It is refined piece by piece, like the rest.
        for side, solved in job.solved.items():
            is_timed, began_s = side is Side.FIRST and solved.missing(region) == [region], time.perf_counter()
            try:
                solved.solve(region, _threads(self.source), cancel, held=job.held)
            finally:
                seconds = time.perf_counter() - began_s
                if is_timed and (not cancel.is_set() or seconds > self.source.auto.patience_s):
                    self._note(job, solved.recipe.method, seconds)
        return Picture(frame, job.serial, job.shown, region, job.solved)

    def _note(self, job: Inputs, method: str, seconds: float) -> None:
        source = self.source
        with source.store.changed:
            if source.auto.demand and (demand := job.demand(source.stream_hz)):
                source.auto.note_frame(method, demand, _frame_s(source, job, seconds))


class LoupeWorker(ViewWorker[dict[str, Any]]):
    """Every result comes from one frame alone, so nothing that moves leaves a ghost."""

    def __init__(self, source: OpenSource, preview: ViewWorker[Any], visible: VisibleWorker) -> None:
        super().__init__(source, "The loupe", after=(visible,))
        self._preview, self._visible = preview, visible

    def settings_in(self, inputs: Inputs) -> object:
        if (view := inputs.view).loupe is None:
            return None
        recipe, probe = inputs.magnified and inputs.magnified.recipe, inputs.probes_loupe and view.probe
        return view.loupe, view.display, recipe, inputs.calibrator, inputs.held, probe

    def frames_in(self, inputs: Inputs) -> object:
        return inputs.view.loupe and inputs.frame

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        # A loupe that is being dragged is left to finish: cancelling at each move would never show anything.
        kinds = [
            (each.view.loupe and each.view.loupe.product, each.magnified and each.magnified.recipe, each.probes_loupe)
            for each in (job, now)
        ]
        return kinds[0] != kinds[1] or job.calibrator is not now.calibrator or now.has_left(job.frame)

    def show(self, parts: dict[str, Any] | None) -> None:
        if parts:
            self.source.rates.loupe.tick()
        elif self.source.inputs.probes_loupe:
            parts = {"loupe": None, "probe": None, "probe_model": None}
        self.source.publish(**(parts or {"loupe": None}))

    def work(self, job: Inputs, cancel: Event) -> dict[str, Any] | None:
        frame, request = job.frame, job.view.loupe
        if frame is None or request is None:
            return None
        region = request.region_in(frame)
        product = request.product if request.product.exists_for(layout_of(frame)) else ProductChoice("s0")
        tile, solved = TileRequest(product, region.width, region.height), {}
        if polarized_mosaic(frame) and (tile.is_demosaiced or job.probes_loupe):
            if job.magnified is None:
                return None  # The model does not serve, and the preview reports why.
            solved[Side.FIRST] = self._solve(job, job.magnified, region, cancel)
            frame = solved[Side.FIRST].frame
        renderer = TileRenderer(frame, region, solved, job.calibrator)
        parts = {"loupe": renderer.render(replace(job.view, tiles=(tile,)))[0]}
        return parts | probe_parts(renderer, replace(job.view, probe_side=Side.FIRST)) if job.probes_loupe else parts

    def _solve(self, job: Inputs, solved: Solved, region: Region, cancel: Event) -> Solved:
        if job.held:
            solved.solve(region, _threads(self.source), cancel, held=True)
            return solved
        for shown in job.picture.solved.values() if job.picture else ():
            if shown.recipe == solved.recipe and shown.covers(region):
                return shown
        # Apart from the main view's pieces, which it would keep waiting.
        solved = Solved(solved.frame, solved.recipe)
        solved.solve(region, 1, cancel, held=False)
        return solved

    def rest(self, worked_s: float) -> None:
        """On a stream it takes only the time that the main view leaves, unless the operator is changing it."""
        super().rest(worked_s)
        cores, settings = available_cores(), self._settings
        spare = cores * (1 - self._visible.busy_share) - self._preview.busy_share - _RESERVED_CORES
        share = min(max(spare, _MIN_LOUPE_SHARE), 1.0)
        self.source.idle(worked_s * (1 / share - 1), lambda: not self.source.inputs.held and self._settings == settings)


class RestWorker(ViewWorker[bool]):
    """Adds one piece at a time to a held frame, nearest to the view first."""

    def __init__(self, source: OpenSource, visible: VisibleWorker, loupe: LoupeWorker) -> None:
        super().__init__(source, "Demosaicing", after=(visible, loupe))
        self._visible = visible

    def settings_in(self, inputs: Inputs) -> object:
        return inputs.solved if inputs.held and inputs.solved else None

    def frames_in(self, inputs: Inputs) -> object:
        return inputs.refinements

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        return self.settings_in(job) != self.settings_in(now)

    def show(self, has_added: bool | None) -> None:
        if has_added:
            self.source.change_inputs(refinements=self.source.inputs.refinements + 1)
        elif self.source.state.progress is not None:
            self.source.publish(progress=None, progress_method=None)

    def work(self, job: Inputs, cancel: Event) -> bool:
        if job.frame is None or not job.held or self._visible.fault:
            return False
        bounds, visible = job.frame.bounds, job.visible
        # Grown, since the split drops what is left over from whole blocks.
        tiles = split_into_tiles(bounds.grown(2), _piece_width(), _PIECE_HEIGHT)
        pieces = [tile.intersection(bounds) for tile in tiles]
        stores = list(dict.fromkeys(job.solved.values()))
        left = [(solved, piece) for solved in stores for piece in pieces if not solved.covers(piece)]
        if not left:
            return False
        solved, piece = min(
            left, key=lambda each: (each[0].covers(each[1].intersection(visible)), each[1].union(visible).area)
        )

        def report(fraction: float) -> None:
            done = 1 - (len(left) - fraction) / (len(stores) * len(pieces))
            self.source.publish(progress=done, progress_method=solved.recipe.method)

        report(0.0)
        solved.solve(piece, _threads(self.source), cancel, held=True, progress=report)
        return True


class TrialWorker(ViewWorker[tuple[SpeedTrial, int, float]]):
    """Times the methods that Auto is not using. Nothing that it makes is shown."""

    def __init__(self, source: OpenSource, visible: VisibleWorker) -> None:
        super().__init__(source, "Demosaicing")
        self._visible = visible
        self._trial: SpeedTrial | None = None

    def settings_in(self, inputs: Inputs) -> object:
        return None

    def frames_in(self, inputs: Inputs) -> object:
        return None

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        return self.source.auto.demand is None

    @property
    def is_settled(self) -> bool:
        return self.source.auto.is_decided

    def follow(self, now: Inputs) -> None:
        if self.running or self.waiting:
            if self.is_outdated(now, now):
                self.cancel()
        elif self.source.state.tiles and (trial := self.source.auto.next_trial()):
            self._trial = trial
            self.submit(now)

    def show(self, result: tuple[SpeedTrial, int, float] | None) -> None:
        assert self._trial is not None
        self.source.auto.note_trial(*(result or (self._trial, 1, math.inf)))

    def work(self, job: Inputs, cancel: Event) -> tuple[SpeedTrial, int, float]:
        """The best of a few runs, since the first may compile."""
        trial, frame, region = self._trial, polarized_mosaic(job.frame), job.visible
        assert trial is not None
        assert frame is not None
        recipe = job.recipe(trial.method, job.shrink(trial.method))
        assert recipe is not None
        if not trial.is_full and region.area > _TRIAL_SIDE**2:
            middle = region.x + region.width // 2, region.y + region.height // 2
            region = LoupeRequest(ProductChoice("s0"), middle, _TRIAL_SIDE).region_in(frame)
        times_s = []
        for _ in range(_TRIAL_RUNS):
            began_s = time.perf_counter()
            unsolved(frame, recipe).solve(region, None, cancel, held=False)
            times_s.append(time.perf_counter() - began_s)
        seconds = min(times_s) * (1 - _YIELDED_SHARE * self._visible.busy_share)
        return trial, work_of(region), _frame_s(self.source, job, seconds) if region == job.visible else seconds
