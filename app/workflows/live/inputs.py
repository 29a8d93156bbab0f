"""All that the views are made from, and which methods that calls for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter

from polarlab.app.workflows.live.auto import Demand, ladder
from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.model import model_behind
from polarlab.app.workflows.live.playlist import PlayedItem
from polarlab.app.workflows.live.solved import Solved, SolveSettings, unsolved, work_of
from polarlab.app.workflows.live.view import AUTO, LOUPE_METHOD, QUICK, View
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS, best_method
from polarlab.processing.demosaic.reduced import shrink_for
from polarlab.processing.figures.views import Side
from polarlab.processing.files.opened import Item
from polarlab.processing.gpu.choice import default_device, is_gpu_in_use
from polarlab.processing.images.items import polarized_mosaic

_RECENT_S = 0.1


@dataclass(frozen=True, eq=False)
class Picture:
    """A frame with a region that every side has solved. It may lag the stream, or a pan."""

    frame: RawFrame
    serial: int
    shown: PlayedItem | None
    region: Region
    solved: Mapping[Side, Solved]
    """A side that is not here is Quick."""
    made_s: float = field(default_factory=perf_counter)

    @property
    def is_recent(self) -> bool:
        """On a stream, the next one is then likely to come as soon."""
        return perf_counter() - self.made_s < _RECENT_S

    def covers(self, region: Region) -> bool:
        return all(solved.covers(region) for solved in self.solved.values())


def recipes_of(solved: Mapping[Side, Solved]) -> dict[Side, SolveSettings]:
    return {side: each.recipe for side, each in solved.items()}


@dataclass(frozen=True, eq=False)
class Inputs:
    frame: Item | None = None
    serial: int = 0
    """Counts the frames that were offered for display, which a camera's own ids do not."""
    shown: PlayedItem | None = None
    held: bool = False
    """The frame is paused or still."""
    view: View = field(default_factory=View)
    calibrator: Calibrator = field(default_factory=Calibrator)
    solved: Mapping[Side, Solved] = field(default_factory=dict)
    """Where the work on `frame` goes, for each side that needs a method. `planned` keeps it up to date."""
    magnified: Solved | None = None
    """The same for the loupe."""
    picture: Picture | None = None
    refinements: int = 0
    """Counts the pieces that were added to a held frame beyond its picture."""

    def has_left(self, frame: Item | None) -> bool:
        """Whether another frame is held, so that nothing of this one may be shown."""
        return self.held and frame is not self.frame

    @property
    def visible(self) -> Region:
        return self.view.region_in(self.frame) if self.frame else Region(0, 0, 0, 0)

    @property
    def probes_loupe(self) -> bool:
        """Whether the picture under the probe is the loupe's."""
        view = self.view
        if not (view.probe_in_loupe and view.probe and view.loupe and self.frame):
            return False
        return view.loupe.region_in(self.frame).contains(Region(*view.probe, 1, 1))

    @property
    def step_px(self) -> float:
        """Pixels of the frame to one of the largest demosaiced tile, or 0 without one."""
        region = self.visible
        widths = [tile.size_for(region)[0] for tile in self.view.tiles if region.area and tile.is_demosaiced]
        return region.width / max(widths) if widths else 0.0

    def shrink(self, method: str) -> int:
        """By how much the GPU may reduce the main view before it is fetched.

        A held frame, the two sides of a difference, and a steadied or merged frame's uneven noise need every pixel.
        """
        frame, gpu = polarized_mosaic(self.frame), METHODS[method].gpu if method != QUICK else None
        if gpu is None or frame is None or frame.steadied or frame.merged or self.held or self.view.compare:
            return 1
        return shrink_for(self.step_px) if is_gpu_in_use(default_device(), gpu.trial) else 1

    def recipe(self, method: str, shrink: int = 1) -> SolveSettings | None:
        """None where Quick is wanted, or must stand in because the chosen model is unread or does not serve."""
        if method == QUICK or (model_behind(method, self.view.model) and not self._has_model):
            return None
        record, model = METHODS[method], model_behind(method, self.view.model)
        noise, device = self.view.noise if record.denoises else None, default_device() if record.gpu else None
        return SolveSettings(method, model, noise, device, self.calibrator, shrink)

    def demand(self, rate_hz: float) -> Demand | None:
        """What Auto has to meet, if it is at work on a stream."""
        frame, view, region = polarized_mosaic(self.frame), self.view, self.visible
        if frame is None or self.held or view.method != AUTO or not (step_px := self.step_px) or not self._has_model:
            return None
        methods = ladder(view.model.read() if view.model else None)
        halved = frozenset(name for name in methods if self.shrink(name) == 2)
        conditions = frame.layout.colours, view.model, default_device(), halved
        return Demand(methods, conditions, work_of(region), step_px, rate_hz, halved)

    def planned(self, streamed: str) -> "Inputs":
        """With what the view now calls for, given Auto's method for a stream. What still serves is kept."""
        if (frame := polarized_mosaic(self.frame)) is None:
            return replace(self, solved={}, magnified=None, picture=None)
        view, picture = self.view, self.picture
        at_hand = (self.magnified, *self.solved.values(), *(picture.solved.values() if picture else ()))
        kept = {each.recipe: each for each in at_hand if each and each.frame is frame}

        def solved_by(method: str, shrink: int = 1) -> Solved | None:
            recipe = self.recipe(method, shrink)
            return kept.setdefault(recipe, unsolved(frame, recipe)) if recipe else None

        default = best_method(view.model.read() if view.model and self._has_model else None)
        methods = {}
        # Beside raw samples, the probe still reads a held frame's numbers.
        if any(self.held or tile.is_demosaiced for tile in view.tiles):
            methods[Side.FIRST] = view.method if view.method != AUTO else default if self.held else streamed
            if view.compare and any(tile.side is not Side.FIRST for tile in view.tiles):
                methods[Side.SECOND] = view.compare
        solved = {side: each for side, method in methods.items() if (each := solved_by(method, self.shrink(method)))}
        in_loupe = view.method if view.method not in (AUTO, QUICK) else default if self.held else LOUPE_METHOD
        new = replace(self, solved=solved, magnified=solved_by(in_loupe) if view.loupe else None)
        return new if picture is None or new.may_show(picture.frame, picture.solved) else replace(new, picture=None)

    def may_show(self, frame: Item | None, solved: Mapping[Side, Solved]) -> bool:
        """Under Auto, one method's picture stays until the next one's is ready, so that Quick never flashes between.

        So does one that was reduced for another zoom.
        """
        made, wanted = (
            {side: replace(each.recipe, shrink=1) for side, each in sides.items()} for sides in (solved, self.solved)
        )
        first = made.get(Side.FIRST)
        if self.view.method == AUTO and first and Side.FIRST in wanted and first == self.recipe(first.method):
            made[Side.FIRST] = wanted[Side.FIRST]
        return made == wanted and not self.has_left(frame)

    @property
    def _has_model(self) -> bool:
        """This never reads a file, since the window's thread asks too. The preview does."""
        model, frame = self.view.model, polarized_mosaic(self.frame)
        return model is None or (model.is_read and frame is not None and model.serves(frame.layout))
