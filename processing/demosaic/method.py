"""What a demosaicing method is, and which ones exist. Polarlab's own are the modules of `methods/`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from polarlab.processing.core.registry import Entry, Registry

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Array, Floats
    from polarlab.processing.core.layout import Layout
    from polarlab.processing.demosaic.model import Model
    from polarlab.processing.demosaic.plain.blocks import Definition
    from polarlab.processing.demosaic.tiles import Solver
    from polarlab.processing.demosaic.tuned.admm import AdmmSettings


@dataclass(frozen=True, kw_only=True)
class GpuPath:
    """How a method runs on a GPU."""

    definition: Callable[[MethodSetup, bool], Definition]
    """The method in plain array operations, given whether there is noise to remove."""
    trial: str
    """The method whose trial of a GPU decides for this one."""
    bytes_per_pixel: int
    is_continuous: bool = True
    """False if rounding can tip a choice, so that some values differ from the CPU's by more than rounding."""
    refusal: Callable[[MethodSetup], str | None] = lambda _: None
    """Why these settings cannot run there, if they cannot."""


@dataclass(frozen=True, kw_only=True)
class AutoUse:
    """When the live view's Auto takes a method for a stream, if it keeps up."""

    rank: float
    """Lower ranks are preferred."""
    max_step_px: float
    """Its detail shows while fewer pixels of the frame than this fall on one of the screen, along each axis."""


@dataclass(frozen=True, kw_only=True)
class Method(Entry):
    """It needs either a `function` or a `solver`."""

    help: str = ""
    """A few words that follow its name in a command's help."""
    function: Callable[[Floats, Layout], Array] | None = None
    """From (H, W) samples, with black at 0 and white at 1, to (H, W, 4, C) channels at 0°, 45°, 90° and 135°.

    It is called from several threads, on tiles that overlap by `reach_px`.
    """
    solver: Callable[[MethodSetup], Solver] | None = None
    reach_px: int | Callable[[MethodSetup], int]
    """No sample further off enters a pixel. The mask marks up to this far around a clipped one."""
    fade_stops: float = 0.1
    """The stops of dimming in which a clipped sample's harm crosses the reach. Infinite if it fades as a filter's."""
    keeps_samples_for: tuple[int, ...] = ()
    """The sensors, by their number of colours, whose samples come back unchanged unless noise is removed."""
    uses_model: bool = False
    lacking: Callable[[Model], str | None] = lambda _: None
    """What a model would need in order to run it, if anything."""
    denoises: bool = False
    """Its solver removes `Mosaic.noise`, and is followed by the step that gives back faint polarization."""
    takes_presets: bool = False
    """It reads `MethodSetup.admm`."""
    gpu: GpuPath | None = None
    auto: AutoUse | None = None
    scored_by_default: bool = False
    """It is ticked at first where the window evaluates methods."""

    def __post_init__(self) -> None:
        if (self.function is None) == (self.solver is None) or (self.function and self.denoises):
            raise TypeError("a Method needs either a function or a solver, and a solver if it denoises")
        if self.denoises and not self.uses_model:
            raise TypeError("a Method that denoises needs uses_model, to give back faint polarization")
        if self.fade_stops <= 0 or (not callable(self.reach_px) and self.reach_px < 0):
            raise ValueError("a Method needs a positive fade_stops, and a reach_px of 0 or more")


@dataclass(frozen=True)
class MethodSetup:
    """What decides a method's result, on whichever device it runs."""

    method: str
    layout: Layout
    given_model: Model | None
    admm: AdmmSettings
    keep_faint: bool

    @property
    def model(self) -> Model:
        assert self.given_model is not None, "only a Method with uses_model gets a model"
        return self.given_model

    @property
    def gpu(self) -> GpuPath:
        gpu = METHODS[self.method].gpu
        assert gpu is not None
        return gpu

    @property
    def reach_px(self) -> int:
        reach_px = METHODS[self.method].reach_px
        return reach_px(self) if callable(reach_px) else reach_px


METHODS = Registry(Method, "method", "polarlab.processing.demosaic.methods", "polarlab.methods")
LEARNED_METHODS = METHODS.where(lambda method: method.uses_model)
DENOISING_METHODS = METHODS.where(lambda method: method.denoises)
BEST_METHOD = "neural"
