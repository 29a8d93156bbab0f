"""One frame of the Measure workspace: what is asked of it, and the answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polarlab.app.workflows.live.state import LiveState
from polarlab.drivers.catalogue.simulated import EXPERIMENTS
from polarlab.processing.applications.reference import Reference
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments import Experiment, Origin, RegionResult, Result
from polarlab.processing.experiments.experiment import raw_frame
from polarlab.processing.experiments.steadiness import UNSTEADY, unsteadiness
from polarlab.processing.files.opened import Item
from polarlab.processing.images.items import layout_of
from polarlab.processing.measuring import Line, Profile, Shape, line_profile, measure_parts


@dataclass(frozen=True)
class FieldOfView:
    """A camera or the files that are open, and the crop. In any other, the same pixels show something else."""

    width: int
    height: int
    sensor_offset: tuple[int, int]
    reflected: bool
    serial_number: str
    source: str = ""
    """A camera's id, or a file's path followed by how many more play with it."""

    @staticmethod
    def of(frame: Item, source: str = "") -> "FieldOfView":
        if not isinstance(frame, RawFrame):
            return FieldOfView(frame.width, frame.height, (0, 0), False, "", source)
        return FieldOfView(frame.width, frame.height, frame.sensor_offset, frame.reflected, frame.serial_number, source)

    @staticmethod
    def shown_in(state: LiveState, before: "FieldOfView | None" = None) -> "FieldOfView | None":
        """`before` still holds between frames, and for the last frame of a camera that has been closed."""
        if state.frame is None:
            return before
        if state.playback and (paths := state.playback.paths):
            more = f" and {len(paths) - 1} more to {paths[-1].name}" * (len(paths) > 1)
            return FieldOfView.of(state.frame, f"{paths[0].absolute()}{more}")
        if state.source is None:
            return FieldOfView.of(state.frame, before.source if before else "")
        # One simulated camera sees all the experiments in turn, as a real one would.
        return FieldOfView.of(state.frame, "sim-experiments" if state.source.id in EXPERIMENTS else state.source.id)

    def is_that_of(self, item: Item) -> bool:
        """A list of files may hold other cameras and crops, on which the regions were not drawn."""
        if isinstance(item, RawFrame):
            return FieldOfView.of(item, self.source) == self
        return (item.width, item.height) == (self.width, self.height)

    @property
    def name(self) -> str:
        return Path(self.source).name or "another source"


@dataclass(frozen=True, eq=False)
class MeasureRequest:
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    drawn_on: FieldOfView | None = None
    """If it is given, the regions and the experiment are applied to no other frames."""
    experiment: Experiment = field(default_factory=Experiment)
    averaged_frames: int = 1
    pixel_size_um: float | None = None

    def applies_to(self, field_of_view: FieldOfView | None) -> bool:
        return self.drawn_on in (None, field_of_view)

    def measure(self, origin: Origin, item: Item) -> Result:
        return self.experiment.measure(
            item, self.shapes, pixel_size_um=self.pixel_size_um, last_frame=origin.last_frame, keep_going=True
        )


@dataclass(eq=False)
class MeasureAnswer:
    request: MeasureRequest
    frame: Item | None = None
    """As it was measured: averaged and calibrated."""
    origin: Origin = field(default_factory=Origin)
    field_of_view: FieldOfView | None = None
    run: int = 0
    """It rises whenever a frame does not follow the one before, from the same source."""
    time_s: float = 0.0
    statement: str = ""
    result: Result | None = None
    profiles: dict[int, Profile] = field(default_factory=dict)
    """Of the lines, by their places among the regions."""
    cautions: list[str] = field(default_factory=list)
    mean: RawFrame | None = None
    """For the experiment's maps: `frame`, if it is a mean of frames that all show one scene."""

    @property
    def averaged_frames(self) -> int:
        return len(self.origin.frames)

    @property
    def calibration(self) -> str | None:
        """The name of the one that corrected `frame`."""
        return self.frame.calibration if isinstance(self.frame, RawFrame) else None

    @property
    def readings(self) -> list[RegionResult]:
        """One a region."""
        return list(self.result.regions.values()) if self.result else []

    def caution(self, *texts: str) -> None:
        self.cautions = list(dict.fromkeys([*self.cautions, *texts]))

    def fill(self, frame: Item) -> None:
        """What cannot be measured is left out, and `cautions` says why."""
        request = self.request
        if not layout_of(frame).is_polarized:
            raise InputError("A plain sensor measures no polarization. Choose a polarization camera or its files.")
        if not request.applies_to(self.field_of_view):
            request = MeasureRequest()
        self.result = result = request.measure(self.origin, frame)
        self.caution(*result.warnings)
        if request.experiment.products and isinstance(frame, RawFrame) and (last := self.origin.last_frame):
            if np.any(unsteadiness(*(measure_parts(each, frame.bounds) for each in (frame, last))).where):
                self.caution("The scene changed among the averaged frames, so maps show the last one alone.")
            else:
                self.mean = frame
        for index, reading in enumerate(self.readings):
            if isinstance(reading.shape, Line):
                # The reading has already said what is wrong with its line.
                with suppress(InputError):
                    self.profiles[index] = line_profile(result.source, reading.shape, request.pixel_size_um)


def reference_from(answer: MeasureAnswer | None) -> Reference:
    if answer is None or answer.frame is None:
        raise InputError("A reference needs a raw frame. Choose a camera, a recording or a raw file.")
    if any(UNSTEADY in marks for reading in answer.readings for marks in reading.marks):
        raise InputError("The mean still holds frames of another scene. Wait until it is steady, and press again.")
    return Reference(raw_frame(answer.frame))
